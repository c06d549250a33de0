"""Heads that state their uncertainty, and correct it on rows that the model did not train on.

A model's residuals on its own rows are too small, so the spread that it learns is too narrow.
Two corrections follow. A slope and a shift for each output mend the spread itself. Conformity
scores then say how far intervals must reach, whether or not the distribution is the right one
(split conformal prediction: Lei et al., 2018; Romano, Patterson and Candes, 2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import mannwhitneyu
from sklearn.utils.validation import column_or_1d

from ..parameters import Flag, check_parameters
from ..record import Record
from ..typing import Floats, Target
from .base import CompiledHead, as_columns
from .statistics import effective_rows, weighted_mean

USUAL_COVERAGE = 0.9
LEAST_ROWS = 5  # from which a correction is better than none
SEEN_BELOW = 0.01  # the p-value at which rows fit too well to be new


@dataclass(frozen=True, eq=False)
class HeldOut(Record):
    """Encoded targets, the raw scores of a model that had not learnt from them, and weights."""

    targets: Floats
    raw: Floats
    weights: Floats | None

    @classmethod
    def join(cls, parts: Sequence[Self], most: int | None = None) -> Self:
        """Put parts end to end, and keep the last `most` rows."""
        rows = slice(None if most is None else -most, None)
        weights = None
        if any(part.weights is not None for part in parts):
            each = [np.ones(len(p.raw)) if p.weights is None else p.weights for p in parts]
            weights = np.concatenate([values[rows] for values in each])[rows]
        targets = np.concatenate([part.targets[rows] for part in parts])[rows]
        return cls(targets, np.concatenate([part.raw[rows] for part in parts])[rows], weights)


@dataclass(frozen=True, eq=False)
class Conformity(Record):
    """One column's sorted scores, and the chance that a new row's score is at most each."""

    scores: Floats
    levels: Floats

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None) -> Self:
        """Rank the scores. Under equal weights, the k-th of n has the level k / (n + 1)."""
        order = np.argsort(scores, kind="stable")
        shares = np.ones(len(scores)) if weights is None else weights[order]
        shares = shares / shares.sum()
        new_row = 1 / effective_rows(len(scores), weights)
        return cls(scores[order], (shares.cumsum() + (new_row - shares) / 2) / (1 + new_row))

    def reach(self, coverage: float) -> float:
        """Return the score that this share of new rows stay within.

        Beyond what the rows can show, the largest score grows as a normal deviate would.
        """
        growth = max(normal_reach(coverage) / normal_reach(self.levels[-1]), 1.0)
        return growth * float(np.interp(coverage, self.levels, self.scores))


def normal_reach(coverage: float) -> float:
    """Return the half-width of a standard normal's central interval."""
    return -float(ndtri((1 - coverage) / 2))


class CalibratedHead(CompiledHead):
    """The base of the quantile and distribution heads.

    Attributes
    ----------
    slopes_, shifts_ : ndarray of shape (n_outputs,)
        Every prediction starts from ``raw * slopes_ + shifts_``.
    conformity_ : tuple
        The held-out scores of each column of y. It is empty until the head is calibrated.
    """

    calibrate: bool = True
    has_intervals: ClassVar[bool] = True
    positive_only: ClassVar[bool] = False

    slopes_: Floats
    shifts_: Floats
    conformity_: tuple[Conformity, ...]

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn the number of outputs, and start without a correction."""
        check_parameters(self, {"calibrate": Flag()})
        super().fit(y, weights)
        if not self.has_several_columns and np.shape(y)[1:] == (1,):
            column_or_1d(y, warn=True)  # as scikit-learn's estimators of one target do
        self._forget_calibration()
        return self

    @property
    def calibrates(self) -> bool:
        """Whether the engine must pass held-out raw scores to `learn_held_out`."""
        return bool(self.calibrate)

    @property
    def has_several_columns(self) -> bool:
        """Whether y must have more than one column."""
        return False

    def learn_held_out(self, targets: Floats, raw: Floats, weights: Floats | None) -> None:
        """Replace the correction by one learnt from these rows."""
        self._forget_calibration()
        if weights is not None:
            rows = weights > 0
            targets, raw, weights = targets[rows], raw[rows], weights[rows] / weights.max()
        if len(raw) < LEAST_ROWS:
            return
        self.slopes_, self.shifts_ = self._correction(targets, raw, weights)
        if self.has_intervals:
            scores = as_columns(self._conformity_scores(targets, self.calibrated(raw)))
            self.conformity_ = tuple(Conformity.of(column, weights) for column in scores.T)

    def seem_unseen(self, targets: Floats, raw: Floats) -> bool:
        """Tell whether the model does no better on these rows than on those that calibrated it."""
        if not self.conformity_:
            return False
        scores = as_columns(self._conformity_scores(targets, self.calibrated(raw))).ravel()
        held_out = np.concatenate([column.scores for column in self.conformity_])
        test = mannwhitneyu(scores, held_out, alternative="less", method="asymptotic")
        return bool(test.pvalue > SEEN_BELOW)

    def calibrated(self, raw: Floats) -> Floats:
        """Return the corrected raw scores, with shape (n_rows, n_outputs)."""
        return as_columns(raw) * self.slopes_ + self.shifts_

    def interval(self, raw: Floats, coverage: float, trials: Floats | int = 1) -> Floats:
        """Return the two ends of each row's interval, along a last axis."""
        reach = [column.reach(coverage) for column in self.conformity_]
        ends = self._ends(self.calibrated(raw), np.array(reach or self._nominal(coverage)), trials)
        return np.stack(ends, axis=-1)

    def _forget_calibration(self) -> None:
        self.slopes_, self.shifts_ = np.ones(self.n_outputs_), np.zeros(self.n_outputs_)
        self.conformity_ = ()

    def _interval_metrics(
        self, y: Floats, raw: Floats, weights: Floats | None, trials: Floats | int = 1
    ) -> dict[str, float]:
        low, high = np.moveaxis(self.interval(raw, USUAL_COVERAGE, trials), -1, 0)
        return {
            "coverage": float(np.mean(weighted_mean((low <= y) & (y <= high), weights))),
            "interval_width": float(np.mean(weighted_mean(high - low, weights))),
        }

    # What a subclass defines. `scores` are corrected raw scores.

    def errors(self, targets: Floats, raw: Floats, weights: Floats | None) -> dict[str, float]:
        """Return "rmse", "mae" and "r2" of the best single prediction."""
        raise NotImplementedError

    def _correction(
        self, targets: Floats, raw: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the slopes and shifts that suit held-out rows."""
        raise NotImplementedError

    def _conformity_scores(self, targets: Floats, scores: Floats) -> Floats:
        """Return the least reach at which each target lies in its interval."""
        raise NotImplementedError

    def _ends(self, scores: Floats, reach: Floats, trials: Floats | int) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends of the intervals of this reach."""
        raise NotImplementedError

    def _nominal(self, coverage: float) -> float:
        """Return the reach that would give this coverage if the model were right."""
        return normal_reach(coverage)
