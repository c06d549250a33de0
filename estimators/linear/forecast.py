"""When the ascent should draw up a certificate, and when it should give up."""

import math
from typing import NamedTuple

import numpy as np

from ..typing import Floats, Mask
from .curvature import LARGEST_BLOCK
from .problem import TINY, Problem, Solution

PATIENCE = 100  # epochs that cost about as much as a whole solution by Newton's method
SHARDED_PATIENCE = 12  # the same on a cluster, where round trips are what costs
RESTART_EPOCHS = 4  # that cost as much as a certificate and a new start with fewer outputs
HOPELESS = 1e4  # a relative gap that only columns of wildly different scales produce


class Gaps(NamedTuple):
    """Estimates of the parts of the gap, relative to the objective, for each problem."""

    rows: Floats
    columns: Floats
    intercept: Floats


class Forecast:
    """Predicts the relative gap from the estimates that come free with each epoch.

    A certificate costs most of an epoch, so one is drawn up only when it is likely to succeed.
    """

    def __init__(self, problem: Problem, n_problems: int) -> None:
        self.problem = problem
        # Newton's method takes outputs one at a time, and is slow at corners among many columns.
        is_sharded = problem.n_shards > 1
        is_hard = problem.has_corner and (problem.X.n_columns > LARGEST_BLOCK or is_sharded)
        patience = 10 * PATIENCE if is_hard else SHARDED_PATIENCE if is_sharded else PATIENCE
        self.patience = patience * math.sqrt(n_problems)
        self.history: list[float] = []  # the mean gap during each epoch
        self.work = [0.0]  # whole epochs' worth, after each epoch
        self.rows = self.rate = 1.0  # the rows' part of the gap, and its latest change
        self.least_rows, self.n_certificates = math.inf, 0
        self.gaps = self.correction = np.ones(n_problems)

    def record(self, gaps: Gaps, work: float) -> None:
        rows, pull = float(gaps.rows.mean()), gaps.columns + gaps.intercept
        self.rows, self.rate = rows, min(1.0, rows / (self.rows + TINY))
        self.least_rows = min(self.least_rows, rows)
        self.history.append(rows + float(pull.mean()) + TINY)
        self.work.append(self.work[-1] + max(work, 0.1))
        # Rows were measured before their steps. Without l2, the pull counts in first order.
        self.gaps = gaps.rows * self.rate + (pull if self.problem.l2 else np.sqrt(pull))

    def mean_gap(self) -> float:
        return float((self.correction * self.gaps).mean())

    def is_due(self) -> bool:
        """Tell whether a certificate would probably be accepted."""
        return self._is_enough(self.correction * self.gaps <= self.problem.tol)

    def accepts(self, found: Solution) -> bool:
        """Learn how the estimates err, and tell whether enough outputs are solved to stop."""
        self.n_certificates += 1
        self.correction = found.gap / (found.objective * self.gaps + TINY)
        return self._is_enough(found.converged)

    def is_far_off(self) -> bool:
        """Tell whether certificates keep finding a gap that the estimates know nothing of."""
        gaps = self.correction * self.gaps
        return self.n_certificates > 1 and any((self.correction > 10) & (gaps > self.problem.tol))

    def _is_enough(self, is_solved: Mask) -> bool:
        """Go on without the solved outputs only if that saves more than starting again costs."""
        n_left = len(is_solved) - np.count_nonzero(is_solved)
        if not n_left or len(is_solved) <= 8 or 2 * n_left > len(is_solved):
            return not n_left
        worst = float((self.correction * self.gaps).max())
        return worst * self.rate**RESTART_EPOCHS > self.problem.tol

    def has_grown(self) -> bool:
        return len(self.history) > 2 and self.rows > 2 * self.least_rows

    def is_slow(self) -> bool:
        """Tell whether, at the recent rate, more epochs remain than Newton's method would cost."""
        work, window = self.work[-1], len(self.history) // 2
        if not window:
            return False
        if min(self.history) > HOPELESS or work > 3 * self.patience:
            return True
        if work < self.patience / 6:
            return False
        pace = math.log(self.history[-1 - window] / self.history[-1])
        pace /= work - self.work[-1 - window]
        excess = self.mean_gap() / max(self.problem.tol, 1e-15)
        return not math.log(max(excess, 1)) <= pace * self.patience
