"""A smooth stand-in for a problem with corners, so that Newton's method applies.

The corners of the hinge, the pinball loss and the L1 penalty are rounded by barriers, which are
lowered as the search closes in: an interior-point method (for L1, Koh, Kim and Boyd 2007). Dual
variables stay strictly inside their domain, as a certificate needs, and no direction is ever flat.

A barrier's curvature changes too fast for plain Newton steps. So its slopes are tracked as unknowns
of their own, and set the curvature (Chan, Golub and Mulet 1999).
"""

from dataclasses import dataclass

import numpy as np

from .._core.linear import Barrier, evaluate
from .._core.losses.regression import ResidualLoss
from ..typing import Floats
from .problem import Problem, Solution
from .rows import Rows

LOWERING = 0.1
LEAST_HEIGHT = 1e-150


@dataclass(slots=True)
class Point:
    """The stand-in, evaluated at some weights."""

    weights: Floats
    loss: float
    value: float  # with the penalty
    pull: Floats  # minus the gradient of the loss
    descent: Floats  # minus the gradient of the value
    cells: "Cells"


class Cells:
    """What a shard keeps of a point, from one pass over X.

    `sums` are the loss and minus its gradient, and `hessian` is of each cell's weighted loss.
    """

    def __init__(self, rows: Rows, barrier: Barrier | None, weights: Floats) -> None:
        self.raw, self.dual, self.hessian = planes = np.empty((3, *rows.y.shape))
        data = rows.y, rows.row_weights, rows.offset
        self.sums = evaluate(rows.X, barrier or rows.loss, *data, weights, planes)


def typical_residual(problem: Problem, intercepts: Floats) -> float:
    """Return how far the rows start from the corner of their loss."""
    if not isinstance(problem.loss, ResidualLoss):
        return 1.0
    total = problem.total(problem.each(_summed_residual, intercepts))
    return total / (problem.X.n_rows * problem.n_outputs) or 1.0


def _summed_residual(rows: Rows, intercepts: Floats) -> float:
    return float(np.abs(rows.y - intercepts - (0 if rows.offset is None else rows.offset)).sum())


def _linearise(rows: Rows, barrier: Barrier, cells: Cells, slopes: Floats) -> tuple[Floats, float]:
    return barrier.linearise(rows.y, cells.raw, rows.row_weights, slopes)


def _follow(rows: Rows, barrier: Barrier, start: Cells, end: Cells, slopes: Floats) -> None:
    barrier.follow(rows.y, start.raw, end.raw, slopes)


class Smoothed:
    """The stand-in. For a smooth problem, it is the problem itself."""

    def __init__(self, problem: Problem, start: Solution) -> None:
        self.problem = problem
        self.corner: Barrier | None = None  # in place of the loss
        self.l1: Barrier | None = None
        if problem.has_corner:
            low, high = map(np.asarray, problem.loss.dual_bounds(np.ones((1, 1))))
            height = typical_residual(problem, start.weights[-1]) * (high - low).item() / 2
            height = 0.3 * min(height, start.gap[0] / problem.total_weight) + LEAST_HEIGHT
            is_margin = not isinstance(problem.loss, ResidualLoss)
            self.corner = Barrier(low.item(), high.item(), is_margin, height)
            self.row_slopes = problem.each(Rows.zeros)

    def add_l1(self, point: Point, gap: float) -> None:
        """Bring in the L1 penalty, with a barrier that suits a point this far from the optimum."""
        height = 0.03 * min(gap, abs(point.value)) / point.weights.size + LEAST_HEIGHT
        self.l1 = Barrier(-self.problem.l1, self.problem.l1, False, height)
        self.zeros = np.zeros_like(point.weights[:-1])
        self.weight_slopes = -self._l1_gradient(point.weights) / self.problem.l1
        self._penalise(point)

    def at(self, weights: Floats) -> Point:
        """Evaluate the stand-in, in one pass over X."""
        problem = self.problem
        cells = problem.each(Cells, self.corner, weights)
        loss, pull = problem.total(cells.sums)
        return self._penalise(Point(weights, loss, loss, problem.freeze(pull), pull, cells))

    def penalty_gradient(self, weights: Floats) -> Floats:
        gradient = self.problem.l2 * weights
        gradient[-1] = 0
        if self.l1 is not None:
            gradient[:-1] += self._l1_gradient(weights)
        return gradient

    def linearise(self, point: Point) -> tuple[Floats, Floats, tuple[float, float]]:
        """Return the curvatures of the cells and of the penalty, and the gaps of rounding each."""
        problem, cells, loss_gap, l1_gap = self.problem, point.cells.hessian, 0.0, 0.0
        if self.corner is not None:
            rounded = problem.each(_linearise, self.corner, point.cells, self.row_slopes)
            cells, loss_gap = rounded[0], problem.total(rounded[1])
        diagonal = np.full_like(point.weights, problem.l2)
        diagonal[-1] = 0
        if self.l1 is not None:
            bend, l1_gap = self.l1.linearise(
                self.zeros, point.weights[:-1], None, self.weight_slopes
            )
            diagonal[:-1] += bend
        return cells, diagonal, (loss_gap, l1_gap)

    def follow(self, point: Point, trial: Point) -> None:
        """Take note of a whole Newton step."""
        if self.corner is not None:
            self.problem.each(_follow, self.corner, point.cells, trial.cells, self.row_slopes)
        if self.l1 is not None:
            self.l1.follow(self.zeros, point.weights[:-1], trial.weights[:-1], self.weight_slopes)

    def lower(self, point: Point, loss: bool, l1: bool) -> Point:
        """Lower the named barriers, and return the point as it then is."""
        if l1 and self.l1 is not None:
            self.l1.height = max(LOWERING * self.l1.height, LEAST_HEIGHT)
        if not loss or self.corner is None:
            return self._penalise(point)
        self.corner.height = max(LOWERING * self.corner.height, LEAST_HEIGHT)
        return self.at(point.weights)

    def slack(self, weights: Floats) -> Floats | float:
        """Return an error in each line of the gradient that costs a certificate next to nothing."""
        if self.l1 is None:
            return 0.0
        room = (1 + self.problem.tol) * self.problem.l1 - np.abs(self._l1_gradient(weights))
        return np.vstack([room, room.min(axis=0)]) / 4

    def sparsified(self, weights: Floats, curvature: Floats) -> Floats:
        """Zero each weight that would be best at zero, given the loss's curvature in its column."""
        if self.l1 is None:
            return weights
        pull = curvature[:-1] * weights[:-1] + self._l1_gradient(weights)
        sparse = weights.copy()
        sparse[:-1][np.abs(pull) <= self.problem.l1] = 0
        return sparse

    def _l1_gradient(self, weights: Floats) -> Floats:
        assert self.l1 is not None
        return self.l1.gradient_hessian(self.zeros, weights[:-1])[0]

    def _penalise(self, point: Point) -> Point:
        """Bring a point up to date with the penalty."""
        coef = point.weights[:-1]
        point.value = point.loss + self.problem.l2 / 2 * float(np.vdot(coef, coef))
        if self.l1 is not None:
            point.value += float(self.l1.pointwise(self.zeros, coef).sum())
        point.descent = point.pull - self.penalty_gradient(point.weights)
        return point
