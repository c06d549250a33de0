"""Dual variables that make a good certificate for a point of Newton's method.

The obvious ones, minus the loss's gradient, leave a gap of |gradient|^2 / (2 * l2), which grows
with the scale of the columns. So they are moved by their own Newton step. That cancels the gradient
and leaves a gap that does not depend on scale. Nothing here needs to be exact: `certify` checks it.
"""

from dataclasses import dataclass

import numpy as np

from ..typing import Floats
from .certificate import EPSILON
from .curvature import Hessian, NewtonSystems
from .problem import Problem
from .smoothing import Point


@dataclass
class Correction:
    """Solves a point's Newton system as exactly as a gap within `goal` needs."""

    problem: Problem
    point: Point
    hessian: Hessian
    systems: NewtonSystems
    goal: float
    slack: Floats  # the error in each line of the gradient that costs nothing

    def __post_init__(self) -> None:
        # To shrink dual variables that lie on a bound costs in first order.
        mass = np.abs(self.problem.weigh(self.point.dual)).sum()
        self.imbalance = self.problem.tol / 8 * mass

    def finished(self, step: Floats) -> Floats:
        """Finish the last solution, which may have been a rough one."""
        return step if self.systems.was_exact else step + self._solve(self.systems.residual)

    def redone(self, step: Floats) -> Floats:
        """Solve the system again, after a change to the hessian."""
        if self.systems.was_exact:
            return self._solve(self.point.descent)
        return step + self._rest(step)

    def dual(self, step: Floats) -> Floats:
        """Return the dual variables after a step, kept within their domain."""
        hessian = self.hessian
        sampled = self.point.dual[hessian.rows]
        low, high = self.problem.loss.dual_bounds(self.problem.y[hessian.rows])
        for tries_left in range(3 if self.systems.was_exact else 1, -1, -1):
            change = hessian.dual_change(step)
            if not self.problem.is_penalised:  # the gradient must cancel to the last bits
                change += hessian.dual_change(self._rest(step))
            room = np.where(change > 0, high - sampled, sampled - low) + 4 * EPSILON
            strain = np.abs(change) / room
            if not strain.max(initial=0) > 1:
                break
            strain = strain.max(axis=1, keepdims=True)
            change /= np.maximum(strain, 1)
            if tries_left:  # rows near the edge of their domain leave the work to the others
                hessian.scale_rows(1 / np.maximum(4 * strain, 1) ** 2)
                step = self.redone(step)
        moved = self.point.dual.copy()
        moved[hessian.rows] = np.clip(sampled + change, low, high)
        return moved

    def _rest(self, step: Floats) -> Floats:
        return self._solve(self.point.descent - self.hessian.times(step))

    def _solve(self, target: Floats) -> Floats:
        return self.systems.solve(self.hessian, target, self._is_enough)

    def _is_enough(self, residual: Floats) -> bool:
        excess = np.maximum(np.abs(residual) - self.slack, 0)
        is_small = np.vdot(excess, excess) <= self.problem.l2 * self.goal / 2
        return bool(is_small and excess[-1].max() <= self.imbalance)
