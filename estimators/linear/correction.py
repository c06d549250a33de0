"""Dual variables that make a good certificate for a point of Newton's method.

The obvious ones, minus the loss's gradient, leave a gap of |gradient|^2 / (2 * l2), which grows
with the scale of the columns. So they are moved by their own Newton step. That cancels the gradient
and leaves a gap that does not depend on scale. Nothing here needs to be exact: `certify` checks it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.losses import SquaredError
from ..typing import Floats
from .certificate import EPSILON
from .curvature import Hessian, NewtonSystems
from .problem import Problem
from .rows import Rows
from .sample import Sample


@dataclass
class Correction:
    """Solves a point's Newton system as exactly as a gap within `goal` needs."""

    problem: Problem
    start: Floats  # the dual variables at the point
    descent: Floats
    hessian: Hessian
    systems: NewtonSystems
    goal: float
    slack: Floats | float  # the error in each line of the gradient that costs nothing

    def finished(self, step: Floats) -> Floats:
        """Finish the last solution, which may have been a rough one."""
        return step if self.systems.was_exact else step + self._solve(self.systems.residual)

    def redone(self, step: Floats) -> Floats:
        """Solve the system again, after a change to the hessian."""
        if self.systems.was_exact:
            return self._solve(self.descent)
        return step + self._rest(step)

    def dual(self, step: Floats) -> Floats:
        """Return the dual variables after a step, kept within their domain."""
        problem = self.problem
        move = problem.each(_Move, self.hessian.sample, self.start)
        for tries_left in range(3 if self.systems.was_exact else 1, -1, -1):
            # Without a penalty, the gradient must cancel to the last bits.
            rest = None if problem.is_penalised else self._rest(step)
            if not problem.total(move.strains(step, rest)):
                break
            move.shorten(steps_aside=tries_left > 0)
            if tries_left:
                step = self.redone(step)
        return move.result()

    def _rest(self, step: Floats) -> Floats:
        return self._solve(self.descent - self.hessian.times(step))

    def _solve(self, target: Floats) -> Floats:
        return self.systems.solve(self.hessian, target, self._is_enough)

    def _is_enough(self, residual: Floats) -> bool:
        excess = np.maximum(np.abs(residual) - self.slack, 0)
        is_small = np.vdot(excess, excess) <= self.problem.l2 * self.goal / 2
        return bool(is_small and excess[-1].max() <= self._imbalance)

    @cached_property
    def _imbalance(self) -> float:
        """What the intercept may keep: to shrink variables on a bound costs in first order."""
        return self.problem.tol / 8 * self.problem.total(self.problem.each(_mass, self.start))


class _Move:
    """A change in the dual variables of a shard's sampled rows."""

    def __init__(self, rows: Rows, sample: Sample, dual: Floats) -> None:
        self.sample, self.dual, self.start = sample, dual, dual[sample.drawn]
        self.low, self.high = rows.loss.dual_bounds(rows.y[sample.drawn])
        self.is_free = isinstance(rows.loss, SquaredError)

    def strains(self, step: Floats, rest: Floats | None) -> bool:
        """Follow a step in the weights, and tell whether that leaves the domain."""
        self.change = self.sample.dual_change(step)
        if rest is not None:
            self.change += self.sample.dual_change(rest)
        return self._follow()

    def shorten(self, steps_aside: bool) -> None:
        """Keep to the domain. Rows near its edge may leave the next step to the others."""
        room = np.where(self.change > 0, self.high - self.start, self.start - self.low)
        strain = (np.abs(self.change) / (room + 4 * EPSILON)).max(axis=1, keepdims=True)
        self.change /= np.maximum(strain, 1)
        self._follow()
        if steps_aside:
            self.sample.scale_rows(1 / np.maximum(4 * strain, 1) ** 2)

    def result(self) -> Floats:
        if isinstance(self.sample.drawn, slice):
            return self.end
        moved = self.dual.copy()
        moved[self.sample.drawn] = self.end
        return moved

    def _follow(self) -> bool:
        """Make the change, clipped to the domain, and tell whether that cut more than rounding."""
        self.end = free = self.start + self.change
        if self.is_free:
            return False
        self.end = np.minimum(np.maximum(free, self.low), self.high)
        free -= self.end
        return bool(np.abs(free, out=free).max(initial=0) > 4 * EPSILON)


def _mass(rows: Rows, dual: Floats) -> float:
    return float(np.abs(rows.weigh(dual)).sum())
