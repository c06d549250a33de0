"""Newton's method, for tall, badly scaled or weakly penalised problems.

It minimises the smooth stand-in of `smoothing.py` with the sampled hessians of `curvature.py`, and
stops on the same duality gap as the ascent, with the dual variables of `correction.py`.
"""

from dataclasses import replace

import numpy as np

from .._core.losses import SquaredError
from .._core.losses.regression import ResidualLoss
from ..typing import Floats
from .certificate import EPSILON, certify, rounding_noise
from .coarse import coarsened, is_within_sampling_error
from .correction import Correction
from .curvature import LEAST_EFFORT, Hessian, NewtonSystems
from .line import Line, best_length
from .problem import TINY, Problem, Solution, Watcher, check_finite
from .smoothing import Point, Smoothed, typical_residual

ROWS_PER_COLUMN = 200  # in a hessian's sample: each step then cuts the error about as many times
FEW_LINES = 20  # of weights, up to which one exact step for the squared error costs less than that
LEAST_DAMPING = 1e-15
NARROW_BAND = 1e-3  # of the typical residual: a quadratic band that hardly any row falls in
MOST_IDLE = 20  # certificates in a row that bring nothing: rounding has the last word


def minimise(problem: Problem, start: Solution, watcher: Watcher) -> Solution:
    """Solve a problem with one output, or with coupled ones, whose cells are all known."""
    if (sharp := _sharpened(problem, start)) is not None:
        near = minimise(sharp, start, watcher)
        assert near.dual is not None
        noise = rounding_noise(problem, near.dual)
        found = certify(problem, near.weights, near.dual.copy(), noise)
        start = replace(found, history=near.history, effort=near.effort)
        if start.converged or start.n_iter >= problem.max_iter or watcher.wants_stop():
            return start
    search = _Search(problem, start, watcher)
    best, n_idle, history = start, 0, start.history
    for n_iter in range(start.n_iter + 1, problem.max_iter + 1):
        search.plan()
        history += (search.relative_gap(),)
        watcher.step(history[-1], lambda: search.point.weights + search.step)
        is_last = n_iter == problem.max_iter or watcher.wants_stop()
        is_due = is_last or search.may_be_done()
        if is_due:
            found = search.certify()
            found = found if found.converged else _best_of(problem, best, found)
            is_lower = found.objective < best.objective - search.goal / 10
            best, n_idle = found, 0 if is_lower or found.gap < 0.9 * best.gap else n_idle + 1
            if best.converged or n_idle == MOST_IDLE or is_last:
                break
        search.advance(is_due)
    return replace(best, history=history, effort=search.systems.effort)


def _sharpened(problem: Problem, start: Solution) -> Problem | None:
    """Return the problem with a corner in place of a narrow Huber band, if it has one.

    Outside the band there is no curvature to steer by, while a barrier has some everywhere. The
    two losses have the same dual domain, and nearly the same optimum.
    """
    loss = problem.loss
    if not isinstance(loss, ResidualLoss) or problem.has_corner or loss.high == np.inf:
        return None
    if loss.width * loss.high >= NARROW_BAND * typical_residual(problem, start.weights[-1]):
        return None
    return problem.cornered()


def _best_of(problem: Problem, old: Solution, new: Solution) -> Solution:
    """Join the lower objective of two solutions to the higher bound."""
    best = old if old.objective < new.objective else new
    gap = np.fmin(*(one.gap + (best.objective - one.objective) for one in (old, new)))
    return replace(best, gap=np.maximum(gap, 0), converged=gap <= problem.tol * best.objective)


class _Search:
    """The current point, and the step that is planned from it."""

    def __init__(self, problem: Problem, start: Solution, watcher: Watcher) -> None:
        self.problem, self.watcher = problem, watcher
        self.smoothed = Smoothed(problem, start)
        self.systems = NewtonSystems(watcher, start.effort or LEAST_EFFORT)
        self.sample_size = float(max(ROWS_PER_COLUMN * len(start.weights), 2000))
        if isinstance(problem.loss, SquaredError) and len(start.weights) <= FEW_LINES:
            self.sample_size = np.inf
        self.damping = LEAST_DAMPING  # of Levenberg and Marquardt, relative to `scale`
        self.decrement = np.inf  # the decrease that the planned step promises
        self.biases = 0.0, 0.0  # the gaps that the barriers leave
        self.point, self.first_value = self._first_point(start)
        check_finite(self.point.descent)
        curvature = problem.total(self.point.cells.hessian.sum())
        curvature = curvature / start.weights.shape[1] / problem.total_weight
        # Roughly the loss's curvature along each column:
        self.scale = problem.energy[:, np.newaxis] * (curvature or 1.0)
        if problem.l1:
            self.smoothed.add_l1(self.point, start.gap[0])
        self.floor = 0.0 if problem.l2 else 1e-15 * abs(self.first_value)  # for a perfect fit

    def _first_point(self, start: Solution) -> tuple[Point, float]:
        """Return a point to start from, and roughly the value at the given start."""
        problem, weights = self.problem, start.weights
        if problem.is_coupled and not problem.l1 and not start.is_cold:
            weights = weights - weights.mean(axis=1, keepdims=True)  # as every step will be
        is_sampled = start.is_cold and self.sample_size < np.inf
        if is_sampled and (sample := coarsened(problem)) is not None:
            guess, first_value = self._solve_sample(sample, weights)
            point = self.smoothed.at(guess)
            if point.value < 1.1 * first_value:  # or else the sample has missed something
                return point, first_value
        point = self.smoothed.at(weights)
        return point, point.value

    def _solve_sample(self, sample: Problem, weights: Floats) -> tuple[Floats, float]:
        coarse = _Search(sample, Solution.cold(sample, weights[-1]), self.watcher)
        for _ in range(12):
            coarse.plan()
            if is_within_sampling_error(sample, coarse.decrement, coarse.point.value):
                break
            coarse.move()
        self.systems.effort = coarse.systems.effort
        share = sample.total_weight / self.problem.total_weight
        return coarse.point.weights + coarse.step, coarse.first_value / share

    @property
    def goal(self) -> float:
        return max(self.problem.tol, 16 * EPSILON) * abs(self.point.value) + self.floor

    def relative_gap(self) -> float:
        """Estimate how far the point is from the optimum, as a share of its value."""
        return min(1.0, abs(self.decrement + sum(self.biases)) / (abs(self.point.value) + TINY))

    def plan(self) -> None:
        """Find the Newton step, and the decrease that it promises."""
        point = self.point
        cells, diagonal, self.biases = self.smoothed.linearise(point)
        diagonal += self.damping * self.scale
        self.hessian = Hessian(self.problem, cells, point.cells.dual, self.sample_size, diagonal)
        self.step = self.systems.solve(self.hessian, point.descent)
        self.last_decrement = self.decrement
        self.decrement = float(np.vdot(self.step, point.descent)) / 2
        if self.decrement > 2 * self.last_decrement:  # the last solution missed something
            self.systems.tighten()

    def may_be_done(self) -> bool:
        """Predict whether the gap after the planned step is small enough."""
        if bias := sum(self.biases):
            # Until the point is well centred, a step would push dual variables out of bounds.
            is_centred = self.decrement <= 0.003 * max(bias, self.goal / 10)
            return is_centred and bias + self.decrement <= self.goal
        missed = 0.0  # the share of the decrement by which the quadratic model errs
        if not isinstance(self.problem.loss, SquaredError):
            missed = 100 * self.decrement / (abs(self.point.value) + TINY)
            if not self.systems.was_exact:  # a failure then costs more, so heed the last step too
                missed = max(missed, 10 * self.decrement / (self.last_decrement + TINY))
        # Sampled rows must move `boost` times as far as all rows would.
        return self.decrement * (self.hessian.boost - 1 + min(missed, 1)) <= self.goal

    def certify(self) -> Solution:
        """Bound the error of the weights after the planned step."""
        problem, point = self.problem, self.point
        noise = rounding_noise(problem, point.cells.dual)
        slack = noise / 2 + self.smoothed.slack(point.weights)
        correction = Correction(
            problem, point.cells.dual, point.descent, self.hessian, self.systems, self.goal, slack
        )
        if self.damping > LEAST_DAMPING:  # it would leave some of the gradient standing
            self.hessian.diagonal += (LEAST_DAMPING - self.damping) * self.scale
            step = correction.redone(self.step)
        else:
            step = self.step = correction.finished(self.step)
        weights = self.smoothed.sparsified(point.weights + self.step, self.scale)
        return certify(problem, weights, correction.dual(step), noise, self.floor)

    def advance(self, has_failed: bool) -> None:
        """Take the planned step, and lower the barriers once the stand-in is nearly solved."""
        length, bias = self.move(), sum(self.biases)
        if bias > self.goal / 2:
            is_time = self.decrement < (0.1 if length == 1 else 1e-3) * bias
        else:
            is_time = has_failed and self.decrement < 1e-5 * bias + EPSILON * self.point.value
        if is_time:
            self.point = self.smoothed.lower(self.point, *(b > bias / 4 for b in self.biases))
            self.decrement = np.inf

    def move(self) -> float:
        """Take as much of the planned step as helps, and learn from how well it went."""
        point, promised = self.point, self.decrement
        trial = self.smoothed.at(point.weights + self.step)
        gained = point.value - trial.value + 64 * EPSILON * abs(point.value)
        is_sampled = self.hessian.boost > 1
        if is_sampled and (not gained >= 0.75 * promised or promised > self.last_decrement / 3):
            self.sample_size *= 4 if gained >= -promised else 16
        length = 1.0 if gained >= 0.25 * promised else self._best_length(trial)
        self.smoothed.follow(point, trial)
        self.point = trial if length == 1 else self.smoothed.at(point.weights + length * self.step)
        if length > 0.5:
            self.damping = max(self.damping / 30, LEAST_DAMPING)
        elif length < 0.1 and not is_sampled and not sum(self.biases):
            # The step ran along a direction that only seems flat.
            reach = float(np.vdot(self.step, self.scale * self.step))
            self.damping += 0.2 * promised / length / (reach + TINY)
        return length

    def _best_length(self, trial: Point) -> float:
        problem, point, step = self.problem, self.point, self.step
        line = problem.each(Line, self.smoothed.corner, point.cells.raw, trial.cells.raw)

        def slope(length: float) -> float:
            penalty_gradient = self.smoothed.penalty_gradient(point.weights + length * step)
            return problem.total(line.slope(length)) + float(np.vdot(penalty_gradient, step))

        return best_length(slope, self.decrement, -float(np.vdot(trial.descent, step)))
