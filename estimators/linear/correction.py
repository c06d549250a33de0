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
from .rows import Rows
from .sample import Sample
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
        mass = self.problem.total(self.problem.each(_mass, self.point.cells.dual))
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
        problem = self.problem
        move = problem.each(_Move, self.hessian.sample, self.point.cells.dual)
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
        return self._solve(self.point.descent - self.hessian.times(step))

    def _solve(self, target: Floats) -> Floats:
        return self.systems.solve(self.hessian, target, self._is_enough)

    def _is_enough(self, residual: Floats) -> bool:
        excess = np.maximum(np.abs(residual) - self.slack, 0)
        is_small = np.vdot(excess, excess) <= self.problem.l2 * self.goal / 2
        return bool(is_small and excess[-1].max() <= self.imbalance)


class _Move:
    """A change in the dual variables of a shard's sampled rows."""

    def __init__(self, rows: Rows, sample: Sample, dual: Floats) -> None:
        self.sample, self.dual, self.start = sample, dual, dual[sample.drawn]
        self.low, self.high = rows.loss.dual_bounds(rows.y[sample.drawn])

    def strains(self, step: Floats, rest: Floats | None) -> bool:
        """Follow a step in the weights, and tell whether that leaves the domain."""
        self.change = change = self.sample.dual_change(step)
        if rest is not None:
            change += self.sample.dual_change(rest)
        room = np.where(change > 0, self.high - self.start, self.start - self.low) + 4 * EPSILON
        self.strain = np.abs(change) / room
        return bool(self.strain.max(initial=0) > 1)

    def shorten(self, steps_aside: bool) -> None:
        """Keep to the domain. Rows near its edge may leave the next step to the others."""
        strain = self.strain.max(axis=1, keepdims=True)
        self.change /= np.maximum(strain, 1)
        if steps_aside:
            self.sample.scale_rows(1 / np.maximum(4 * strain, 1) ** 2)

    def result(self) -> Floats:
        moved = self.dual.copy()
        moved[self.sample.drawn] = np.clip(self.start + self.change, self.low, self.high)
        return moved


def _mass(rows: Rows, dual: Floats) -> float:
    return float(np.abs(rows.weigh(dual)).sum())
