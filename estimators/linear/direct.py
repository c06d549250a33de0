"""Newton's method with the exact hessian, for smooth problems that are small or narrow.

One pass gives the loss, its gradient and its hessian, so a step has next to nothing to manage. At
the first sign of trouble it stops, and `newton.py` goes on from where it got.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dpotrs

from .._core.linear import expand
from .._core.losses import Logistic, Softmax, SquaredError, Tweedie
from ..typing import Floats
from .certificate import EPSILON, certify
from .coarse import coarsened, is_within_sampling_error
from .correction import Correction
from .curvature import LEAST_EFFORT, Hessian, NewtonSystems, cholesky
from .line import Line, best_length
from .problem import TINY, Problem, Solution, Watcher
from .rows import Rows

FEW_LINES = 32  # of weights, up to which a row's part of the hessian costs less than a pass
FEW_SQUARED_LINES = 96  # the same for the squared error, which takes a single step
MOST_LINES = 256  # of all outputs together
LITTLE_WORK = 3e7  # multiply-adds in a step, that cost less than the Python of `newton.py`
MOST_STEPS = 25
LEAST_LENGTH = 1e-3  # of a step; less is a sign that it needs damping


def suits_direct(problem: Problem) -> bool:
    is_smooth = isinstance(problem.loss, Logistic | Softmax | SquaredError | Tweedie)
    if not is_smooth or problem.l1 or not problem.l2:
        return False
    X, n_lines = problem.X, problem.X.n_columns + 1
    size = n_lines * problem.n_outputs
    if size <= MOST_LINES and (X.n_rows + size) * size**2 <= LITTLE_WORK:
        return True
    few = FEW_SQUARED_LINES if isinstance(problem.loss, SquaredError) else FEW_LINES
    return size <= few and (not X.is_sparse or 8 * X.n_entries > X.n_rows * size)


def descend(problem: Problem, start: Solution, watcher: Watcher) -> tuple[Solution, bool]:
    """Return the final solution and True, or else a start for another solver."""
    point, history = _first_point(problem, start), start.history
    goal = max(problem.tol, 16 * EPSILON)
    while point.plan() and len(history) < MOST_STEPS:
        share = point.decrement / (abs(point.value) + TINY)
        history += (min(share, 1.0),)
        watcher.step(history[-1], point.planned_weights)
        is_last = len(history) == problem.max_iter or watcher.wants_stop()
        missed = _missed(problem, history)
        if is_last or share * missed <= goal:
            found = point.certify(watcher)
            if is_last or found.converged:
                found.history, found.effort = history, start.effort
                return found, True
            if share < goal / 100 or not missed:  # rounding, which no further step would mend
                break
        if (moved := point.moved()) is None:
            break
        point = moved
    if not history:
        return start, False
    return replace(start, weights=point.weights, history=history, is_cold=False), False


def _missed(problem: Problem, history: tuple[float, ...]) -> float:
    """Predict the share of the last decrement by which the quadratic model errs."""
    if isinstance(problem.loss, SquaredError):
        return 0.0
    rate = history[-1] / (history[-2] + TINY) if len(history) > 1 else 0.0
    return min(max(100 * history[-1], rate), 1.0)


def _first_point(problem: Problem, start: Solution) -> "_Point":
    weights = start.weights
    if problem.is_coupled:
        weights = weights - weights.mean(axis=1, keepdims=True)  # as every step will be
    takes_steps = start.is_cold and not isinstance(problem.loss, SquaredError)
    if not takes_steps or (sample := coarsened(problem)) is None:
        return _Point(problem, weights)
    coarse = _Point(sample, weights)
    first_value = coarse.value * problem.total_weight / sample.total_weight
    for _ in range(MOST_STEPS):
        if not coarse.plan():
            break
        if is_within_sampling_error(sample, coarse.decrement, coarse.value):
            point = _Point(problem, coarse.planned_weights())
            if point.value < 1.1 * first_value:  # or else the sample has missed something
                return point
            break
        if (moved := coarse.moved()) is None:
            break
        coarse = moved
    return _Point(problem, weights)


class _Expansion:
    """What a shard keeps of a point. `sums` are the loss, minus its gradient, and its hessian."""

    def __init__(self, rows: Rows, weights: Floats) -> None:
        self.raw, self.dual, self.curvature = planes = np.empty((3, *rows.y.shape))
        data = rows.X, rows.loss, rows.y, rows.row_weights, rows.offset
        self.sums = expand(*data, weights, planes)


class _Point:
    """Some weights, and the Newton step from them."""

    def __init__(self, problem: Problem, weights: Floats) -> None:
        self.problem, self.weights = problem, weights
        self.cells = problem.each(_Expansion, weights)
        loss, pull, self.hessian = problem.total(self.cells.sums)
        slopes = problem.l2 * weights
        slopes[-1] = 0
        self.value = loss + float(np.vdot(slopes, weights)) / 2
        self.descent = problem.freeze(pull - slopes)

    def plan(self) -> bool:
        """Find the step and the decrease that it promises, and tell whether they make sense."""
        problem, hessian, width = self.problem, self.hessian, self.weights.shape[1]
        diagonal = hessian.diagonal().copy()
        diagonal[:-width] += problem.l2
        for line in problem.frozen:
            lines = slice(line * width, (line + 1) * width)
            hessian[lines], hessian[:, lines], diagonal[lines] = 0, 0, 1
        step = dpotrs(cholesky(hessian, diagonal), self.descent.ravel())[0].reshape(-1, width)
        if problem.is_coupled:  # adding the same to every class changes no probability
            step -= step.sum(axis=1, keepdims=True) / width
        self.step, self.decrement = step, float(np.vdot(step, self.descent)) / 2
        return 0 <= self.decrement < np.inf and self.value < np.inf

    def planned_weights(self) -> Floats:
        weights: Floats = self.weights + self.step
        return weights

    def moved(self) -> "_Point | None":
        """Take as much of the step as helps, or return None if little does."""
        problem, step = self.problem, self.step
        trial = _Point(problem, self.planned_weights())
        if self.value - trial.value >= 0.25 * self.decrement:
            return trial
        line = problem.each(Line, None, self.cells.raw, trial.cells.raw)

        def slope(length: float) -> float:
            penalty = problem.l2 * float(np.vdot((self.weights + length * step)[:-1], step[:-1]))
            return problem.total(line.slope(length)) + penalty

        length = best_length(slope, self.decrement, -float(np.vdot(trial.descent, step)))
        trial = _Point(problem, self.weights + length * step)
        return trial if length > LEAST_LENGTH and trial.value < self.value else None

    def certify(self, watcher: Watcher) -> Solution:
        """Bound the error of the weights after the step."""
        problem, cells = self.problem, self.cells
        diagonal = np.zeros(self.weights.shape)
        diagonal[:-1] = problem.l2
        hessian = Hessian(problem, cells.curvature, cells.dual, np.inf, diagonal)
        systems = NewtonSystems(watcher, LEAST_EFFORT)
        systems.was_exact, goal = True, problem.tol * self.value
        correction = Correction(problem, cells.dual, self.descent, hessian, systems, goal, 0.0)
        return certify(problem, self.planned_weights(), correction.dual(self.step))
