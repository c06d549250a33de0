"""Divide the outputs into groups, and give each group to the solver that suits it."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from .._core.losses import Softmax, SquaredError
from ..threads import single_threaded_blas
from ..typing import Integers
from .ascent import ascend
from .curvature import LEAST_EFFORT
from .newton import minimise
from .problem import Problem, Solution, Tick

GROUP_SIZE = 32  # outputs in one sweep: as many as stay in registers
FEW_COLUMNS = 256  # up to here, an exact hessian costs no more than a few epochs


def solve(problem: Problem, start: Solution, tick: Tick) -> Solution:
    """Improve `start` until each output's gap is within `tol`, or `max_iter` is reached.

    Raises
    ------
    NotFiniteError
        If X holds NaN or infinity, or numbers whose squares overflow.
    """
    # Trial steps may overflow, and are then rejected.
    with single_threaded_blas(), np.errstate(all="ignore"):
        if len(start.gap) == 1:
            return _solve_group(problem, start, tick)
        return _solve_groups(problem, start, tick)


def _solve_groups(problem: Problem, start: Solution, tick: Tick) -> Solution:
    """Solve independent outputs. Threads share out the groups, if there are enough of them."""
    groups = _groups(problem, start)
    n_workers = min(problem.X.n_threads, len(groups))
    _ = problem.energy  # once for all groups
    problem = problem.with_threads(problem.X.n_threads // n_workers)
    result = Solution.start(problem, np.empty_like(start.weights), np.empty_like(problem.y))
    has_ended, lock = threading.Event(), threading.Lock()

    def tick_or_quit(gap: float) -> None:
        if has_ended.is_set():
            raise CancelledError
        with lock:
            tick(gap)

    def solve_group(group: Integers) -> None:
        with np.errstate(all="ignore"):
            found = _solve_group(problem.outputs(group), start.outputs(group), tick_or_quit)
        with lock:
            result.update(group, found)

    with ThreadPoolExecutor(n_workers) as pool:
        try:
            list((pool.map if n_workers > 1 else map)(solve_group, groups))
        finally:
            has_ended.set()
    return result


def _groups(problem: Problem, start: Solution) -> list[Integers]:
    """Group the outputs by intercept: labels of like frequency converge alike."""
    outputs = np.argsort(-start.weights[-1], kind="stable")
    n_threads = problem.X.n_threads
    n_groups = n_threads * -(-len(outputs) // (GROUP_SIZE * n_threads))
    size = 8 * -(-len(outputs) // (8 * n_groups))  # whole vectors
    return [outputs[first : first + size] for first in range(0, len(outputs), size)]


def _solve_group(problem: Problem, start: Solution, tick: Tick) -> Solution:
    found = start
    if start.effort is None and _suits_ascent(problem):
        found = ascend(problem, start, tick)
        if found.converged.all() or found.n_iter == problem.max_iter:
            return found
        if found.effort is not None and not np.any(found.gap < found.objective / 2):
            found = replace(start, history=found.history, effort=found.effort)  # it got nowhere
    elif start.effort is None:
        found = replace(start, effort=LEAST_EFFORT)
    if len(found.gap) == 1 and found.effort is not None:
        return _minimise_known(problem, found, tick)
    # The ascent goes on with the unsolved outputs together, and Newton's method with each alone.
    unsolved = np.flatnonzero(~found.converged)
    parts = [unsolved] if found.effort is None else unsolved[:, np.newaxis]
    starts = [found.outputs(part) for part in parts]
    if found.dual is None:
        found = replace(found, dual=np.zeros_like(problem.y))
    for part, part_start in zip(parts, starts, strict=True):
        found.update(part, _solve_group(problem.outputs(part), part_start, tick))
    return found


def _suits_ascent(problem: Problem) -> bool:
    """Tell whether to try the ascent first. A wrong guess costs a few epochs."""
    X, n_outputs = problem.X, problem.y.shape[1]
    if not problem.l2 and (problem.has_corner or not problem.l1):
        return False  # its dual variables would never be exact enough for a certificate
    if X.n_columns > FEW_COLUMNS:  # but on tall dense rows one output takes only a few passes
        suits = X.is_sparse or n_outputs > 1 or X.n_rows < 4 * X.n_columns
    else:  # only to share a sweep among many outputs
        suits = n_outputs > 4 and not isinstance(problem.loss, Softmax | SquaredError)
    if not suits or problem.mean_length < 1000:
        return suits
    energy = problem.energy[:-1]  # a preconditioner takes a few unscaled columns in its stride
    return bool(energy.max() < 0.1 * energy.sum())


def _minimise_known(problem: Problem, start: Solution, tick: Tick) -> Solution:
    """Run Newton's method on the rows whose target is known."""
    is_unknown = np.isnan(problem.y[:, 0])
    if not is_unknown.any():
        return minimise(problem, start, tick)
    rows = np.flatnonzero(~is_unknown)
    start = replace(start, dual=None if start.dual is None else start.dual[rows])
    found = minimise(problem.rows(rows), start, tick)
    dual = np.zeros_like(problem.y)
    dual[rows] = found.dual
    return replace(found, dual=dual)
