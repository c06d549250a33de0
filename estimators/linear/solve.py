"""Divide the outputs into groups, and give each group to the solver that suits it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from .._core.losses import Logistic, Softmax, SquaredError
from ..threads import single_threaded_blas
from ..typing import Floats, Integers
from .ascent import ascend
from .curvature import LEAST_EFFORT
from .direct import descend, suits_direct
from .newton import minimise
from .problem import TINY, Problem, Solution, Watcher
from .rows import Rows
from .watching import Part, Whole

VECTOR = 16  # outputs in single precision
GROUP_SIZE = 4 * VECTOR  # in one sweep: as many as stay in registers
FEW_COLUMNS = 256  # up to here, an exact hessian costs no more than a few epochs
FEW_SHARDS = 4  # each shortens the ascent's steps, and none hinders Newton's method


def solve(
    problem: Problem, start: Solution, watcher: Watcher, outputs: Integers | None = None
) -> Solution:
    """Improve `start` until each output's gap is within `tol`, or `max_iter` is reached.

    With `outputs`, the others stay as they are. The arrays of `start` may be changed.

    Raises
    ------
    NotFiniteError
        If X holds NaN or infinity, or numbers whose squares overflow.
    """
    # Trial steps may overflow, and are then rejected.
    with single_threaded_blas(), np.errstate(all="ignore"):
        if outputs is None and len(start.gap) == 1:
            return _solve_group(problem, start, watcher)
        outputs = np.arange(len(start.gap)) if outputs is None else outputs
        return _solve_groups(problem, start, watcher, outputs)


def _solve_groups(
    problem: Problem, start: Solution, watcher: Watcher, outputs: Integers
) -> Solution:
    """Solve some outputs. Threads share out the groups, if there are enough of them."""
    groups = [outputs]  # a softmax cannot be taken apart
    if not problem.is_coupled:
        groups = _groups(outputs, start.weights[-1], problem.X.n_threads)
    n_workers = min(problem.X.n_threads, len(groups))
    if len(groups) > n_workers:
        _ = problem.energy  # once, rather than for each group in turn
    problem = problem.with_threads(problem.X.n_threads // n_workers)
    dual = problem.each(Rows.zeros) if problem.keeps_dual else None
    result = replace(start, dual=dual, is_cold=False, damping=None, effort=None)
    whole = Whole(watcher, result.weights, np.ones(start.weights.shape[1]))

    def solve_group(group: Integers) -> None:
        with np.errstate(all="ignore"):
            found = _solve_group(problem.outputs(group), start.outputs(group), Part(whole, group))
        with whole.lock:
            result.update(group, found)

    with ThreadPoolExecutor(n_workers) as pool:
        try:
            list((pool.map if n_workers > 1 else map)(solve_group, groups))
        finally:
            whole.has_ended = True
    return result


def _groups(outputs: Integers, intercepts: Floats, n_threads: int) -> list[Integers]:
    """Group the outputs by intercept: labels of like frequency converge alike."""
    outputs = outputs[np.argsort(-intercepts[outputs], kind="stable")]
    n_groups = n_threads * -(-len(outputs) // (GROUP_SIZE * n_threads))
    n_vectors = -(-len(outputs) // VECTOR)
    n_groups = min(n_groups, n_vectors)
    cuts = VECTOR * (n_vectors * np.arange(1, n_groups) // n_groups)
    return [np.sort(group) for group in np.split(outputs, cuts)]


def _solve_group(problem: Problem, start: Solution, watcher: Watcher) -> Solution:
    found = start
    if start.effort is None and _suits_ascent(problem):
        found = ascend(problem, start, watcher)
        if found.converged.all() or found.n_iter == problem.max_iter or watcher.wants_stop():
            return found
        if found.effort is not None and not np.any(found.gap < found.objective / 2):
            found = replace(start, history=found.history, effort=found.effort)  # it got nowhere
    elif start.effort is None:
        found = replace(start, effort=LEAST_EFFORT)
    if len(found.gap) == 1 and found.effort is not None:
        return _minimise_known(problem, found, watcher)
    return _solve_rest(problem, found, watcher)


def _solve_rest(problem: Problem, found: Solution, watcher: Watcher) -> Solution:
    """Go on with the unsolved outputs: together in the ascent, or each alone by Newton's method."""
    unsolved = np.flatnonzero(~found.converged)
    parts = [unsolved] if found.effort is None else unsolved[:, np.newaxis]
    starts = [found.outputs(part) for part in parts]
    if found.dual is None:
        found = replace(found, dual=problem.each(Rows.zeros))
    whole = Whole(watcher, found.weights, np.where(found.converged, problem.tol + TINY, 1.0))
    for part, start in zip(parts, starts, strict=True):
        found.update(part, _solve_group(problem.outputs(part), start, Part(whole, part)))
    return found


def _suits_ascent(problem: Problem) -> bool:
    """Tell whether to try the ascent first. A wrong guess costs a few epochs."""
    X, n_outputs = problem.X, problem.n_outputs
    if not problem.l2 and (problem.has_corner or not problem.l1):
        return False  # its dual variables would never be exact enough for a certificate
    is_alone = n_outputs == 1 or problem.is_coupled
    if problem.n_shards > FEW_SHARDS and is_alone and not problem.has_corner:
        return False
    if X.n_columns > FEW_COLUMNS:  # but on tall dense rows one output takes only a few passes
        tall = 400 if isinstance(problem.loss, Logistic) else 4
        suits = X.is_sparse or n_outputs > 1 or X.n_rows < tall * X.n_columns
    else:  # only to share a sweep among many outputs
        suits = n_outputs > 4 and not isinstance(problem.loss, Softmax | SquaredError)
    if not suits or problem.mean_length < 1000:
        return suits
    energy = problem.energy[:-1]  # a preconditioner takes a few unscaled columns in its stride
    return bool(energy.max() < 0.1 * energy.sum())


def _minimise_known(problem: Problem, start: Solution, watcher: Watcher) -> Solution:
    """Run Newton's method on the rows whose target is known."""
    if not problem.total(problem.each(_count_unknown)):
        return _minimise(problem, start, watcher)
    rows = problem.each(_known_rows)
    start = replace(start, dual=None if start.dual is None else start.dual[rows])
    found = _minimise(problem.rows(rows), start, watcher)
    dual = problem.each(Rows.zeros)
    dual[rows] = found.dual
    return replace(found, dual=dual)


def _minimise(problem: Problem, start: Solution, watcher: Watcher) -> Solution:
    if not start.history and suits_direct(problem):
        start, is_finished = descend(problem, start, watcher)
        if is_finished:
            return start
    return minimise(problem, start, watcher)


def _count_unknown(rows: Rows) -> int:
    return int(np.isnan(rows.y[:, 0]).sum())


def _known_rows(rows: Rows) -> Integers:
    return np.flatnonzero(~np.isnan(rows.y[:, 0]))
