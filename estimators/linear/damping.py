"""How strongly the ascent holds each weight to the centre.

Plain ascent crawls when a row's squared length, over l2, dwarfs the inverse curvature of its loss.
Damping a column in proportion to the loss's curvature along it shortens the rows. That curvature
falls as classes separate, so it is surveyed again during the run. The intercept, which has no
penalty, is always damped.
"""

from functools import cached_property

import numpy as np

from .._core.linear import column_energy
from ..typing import Floats
from .forecast import Gaps
from .problem import TINY, Damping, Problem
from .rows import Rows

STIFFNESS = 2.0  # a row's squared length times its curvature, above which damping starts
SLOW_RATE, SLOW_WIDE_RATE = 0.4, 0.8  # or the share of the gap that an undamped epoch leaves
FIRST_LEVEL, MOST_LEVEL = 0.4, 12.8
CEILING = 30  # on a column's curvature, as a multiple of that of a whole row
INTERCEPT_SHARES = 0.02, 1.0  # the least, which is also the first, and the most
SHARDED_INTERCEPT = 0.1  # of its curvature: shards push on it for long without seeing each other
SURVEYS = (4, 12, 36, 108, 324)  # the epochs that record each row's curvature
KEPT_CURVATURE = 0.05  # of the last survey, since rows that are flat now may not stay so


class Damper:
    """Keeps the damping suited to the curvature, and to the part of the gap that lags.

    Parameters
    ----------
    curvatures : ndarray of shape (n_outputs,)
        A first guess at the curvature of each output's loss.
    """

    def __init__(self, problem: Problem, curvatures: Floats, earlier: Damping | None) -> None:
        self.problem, self.curvatures = problem, curvatures
        self.total = float(curvatures.mean()) * problem.total_weight  # over all rows
        self.surveyed: Floats | None = None  # along each column
        self.bends: Floats | None = None  # of each row
        self.damping = earlier or Damping(FIRST_LEVEL * self._is_stiff(), INTERCEPT_SHARES[0])

    def survey_for(self, epoch: int) -> Floats | None:
        """Return where an epoch should record the curvatures of the rows, if it should."""
        if not self.damping.level or self.problem.has_corner or epoch not in SURVEYS:
            return None
        if self.bends is None:
            self.bends = self.problem.each(Rows.zeros, 1)
        return self.bends

    def adapt(self, epoch: int, gaps: Gaps, rate: float) -> bool:
        """Learn from an epoch, and tell whether the damping has changed."""
        before = self.damping
        if epoch > 1:  # the first knows no rate
            self.damping = self._shifted(epoch, gaps, rate)
        if not before.level or (bends := self.survey_for(epoch)) is None:
            return self.damping != before
        columns, total = self.problem.total(self.problem.each(_sum_bends, bends))
        self.surveyed = self.problem.freeze(columns)[:, 0] + KEPT_CURVATURE * self._columns()
        self.total = total + KEPT_CURVATURE * self.total
        return True

    def strengths(self) -> Floats:
        """Return the damping of each column, and last of the intercept."""
        problem, n_rows = self.problem, self.problem.X.n_rows
        mean_weight = problem.total_weight / n_rows
        if self.damping.level:
            strengths = self._column_strengths()
            reaches = 1 / (strengths[:-1] + (problem.l2 + TINY))
            length = float(self._columns()[:-1] @ reaches) * mean_weight / (self.total + TINY)
        else:
            strengths, length = np.zeros(problem.X.n_columns + 1), self._plain_length()
        # A rare label's loss has little curvature, and its intercept must be held more loosely.
        length = max(length, 100 / (n_rows * self.curvatures.min()))
        strengths[-1] = mean_weight / (self.damping.intercept_share * length)
        if problem.n_shards > 1:
            strengths[-1] = max(strengths[-1], SHARDED_INTERCEPT * self.total)
        return strengths

    def _shifted(self, epoch: int, gaps: Gaps, rate: float) -> Damping:
        rows, columns, intercept = (float(part.sum()) for part in gaps)
        level, share = self.damping
        if not level:
            is_slow = rate > SLOW_RATE and (rate > SLOW_WIDE_RATE or not self._is_wide)
            level = FIRST_LEVEL * (rows > 10 * intercept and is_slow)
        elif columns > 10 * rows and epoch > SURVEYS[1] and epoch % 2:
            level /= 2
        elif rows > 2 * (columns + intercept) and rate > 0.6 and not self.problem.has_corner:
            level = min(2 * level, MOST_LEVEL)
        if intercept > (rows + columns) / 2:
            share = min(2 * share, INTERCEPT_SHARES[1])
        elif intercept < rows / 30:
            share = max(share / 2, INTERCEPT_SHARES[0])
        return Damping(level, share)

    def _is_stiff(self) -> bool:
        problem = self.problem
        if not problem.l2 or problem.n_shards > 1:
            return True
        if self._plain_length() * self.curvatures.mean() <= STIFFNESS:
            return False
        return not self._is_wide

    @cached_property
    def _is_wide(self) -> bool:
        """With far more columns in use than rows, rows hardly interact, however long they are."""
        problem, most = self.problem, 2 * self.problem.X.n_rows
        is_wide = problem.X.n_columns > most and not problem.l1
        return is_wide and int(np.count_nonzero(problem.energy)) > most

    def _plain_length(self) -> float:
        """Return the mean weighted squared length of a row, as the undamped problem measures it."""
        problem = self.problem
        return problem.mean_length * problem.total_weight / problem.X.n_rows / problem.l2

    def _columns(self) -> Floats:
        if self.surveyed is None:
            self.surveyed = self.problem.energy * self.curvatures.mean()
        return self.surveyed

    def _column_strengths(self) -> Floats:
        """Damp each column in proportion to its curvature, up to a ceiling.

        Even under the ceiling the heaviest columns add next to nothing to a row's length, and a
        stronger pull on them would dominate the gap.
        """
        columns = self._columns()
        per_row = float(columns[:-1].sum()) / self.problem.X.n_rows
        if self.problem.l1:  # rare columns stay at zero, and would only lengthen the rows
            columns = columns + 2 * per_row
        # The mean over outputs hides the one for which a column matters.
        level: float = self.damping.level * len(self.curvatures) ** 0.4
        return level * columns / (1 + columns / (CEILING * per_row + TINY))


def _sum_bends(rows: Rows, bends: Floats) -> tuple[Floats, float]:
    return column_energy(rows.X, bends), float(bends.sum())
