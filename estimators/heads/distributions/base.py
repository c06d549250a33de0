"""What all distribution heads share."""

from typing import ClassVar, Self

import numpy as np

from ..._core.losses import Likelihood, Loss
from ...typing import Floats, Mask, Target
from ..base import as_columns, drop_single_axis
from ..calibration import CalibratedHead
from ..metrics import regression_metrics
from ..statistics import weighted_mean
from .batch import Batch
from .search import best_constant, best_correction
from .tails import deviates, ends_at

SHAPE_RANGE = 15.0  # of the log of a parameter without a unit, either way from zero
SCALE_RANGE = 25.0  # of a log scale, either way from that of the first y


class DistributionHead(CalibratedHead):
    """The base of heads whose raw scores are the parameters of a distribution.

    The first outputs place the distribution, and the offset is added to them. Those in `spreads`
    are logarithms that say how wide it is.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    takes_trials: ClassVar[bool] = False
    _loss: ClassVar[type[Likelihood]]
    _has_link: ClassVar[bool] = True  # False if the first outputs are in the unit of y
    _columns: ClassVar[tuple[int, int | None]] = (1, 1)  # of y: the fewest, and the most

    n_columns_: int
    start_: Floats  # raw scores from the moments of the first y

    def __init__(self, *, calibrate: bool = True) -> None:
        self.calibrate = calibrate

    # What a distribution defines. `y` is 2-D, and `scores` are corrected raw scores.

    @property
    def spreads(self) -> slice:
        """The outputs that say how wide the distribution is."""
        return slice(1, 2)

    def _encode(self, y: Floats) -> Floats:
        """Check the support, and return the cells of the compiled loss: one per output."""
        raise NotImplementedError

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        """Return finite raw scores near the best constant, even for a single row."""
        raise NotImplementedError

    def _mean(self, scores: Floats) -> Floats:
        raise NotImplementedError

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        raise NotImplementedError

    def _decode(self, targets: Floats) -> tuple[Floats, Floats | int]:
        """Return the observations, and the number of trials in each."""
        return drop_single_axis(targets[:, : self.n_columns_]), 1

    def _limits(self) -> tuple[Floats, Floats]:
        """Return the range of each output. Only spreads have one, which follows the unit of y."""
        lowest, highest = np.full((2, self.n_outputs_), [[-np.inf], [np.inf]])
        unit, reach = (
            (0.0, SHAPE_RANGE) if self._has_link else (self.start_[self.spreads], SCALE_RANGE)
        )
        lowest[self.spreads], highest[self.spreads] = unit - reach, unit + reach
        return lowest, highest

    # What follows from that.

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn the number of columns and the scale of y."""
        self.n_columns_ = self._read(y).shape[1]
        self.start_ = self._start(self.targets(y), weights)
        return super().fit(y, weights)

    def encode(self, y: Target) -> Floats:
        """Check that y lies in the support, and lay it out for the compiled loss."""
        values = self._read(y)
        if values.shape[1] != self.n_columns_:
            raise ValueError(f"y has {values.shape[1]} columns, but had {self.n_columns_} at fit.")
        return self._encode(values)

    def predict(self, raw: Floats) -> Floats:
        """Return the mean, per trial if there are trials."""
        return self._mean(self.calibrated(raw))

    def distribution(self, raw: Floats, trials: Floats | int = 1) -> Batch:
        """Return the distributions of all the rows as one object."""
        return self._batch(self.calibrated(raw), trials)

    def metrics(self, y: Floats, raw: Floats, weights: Floats | None = None) -> dict[str, float]:
        """Return the negative log likelihood, the errors of the mean, and how 90% intervals do."""
        targets = as_columns(y)
        observed, trials = self._decode(targets)
        loss = self.mean_loss(targets, self.calibrated(raw), weights)
        metrics = {"loss": loss, "nll": loss, **self.errors(targets, raw, weights)}
        if self.has_intervals:
            metrics |= self._interval_metrics(observed, raw, weights, trials)
        return metrics

    def errors(self, targets: Floats, raw: Floats, weights: Floats | None) -> dict[str, float]:
        """Return "rmse", "mae" and "r2" of `predict`. A row without trials has no shares."""
        observed, trials = self._decode(targets)
        if np.ndim(trials) and not np.all(trials):
            weights = np.greater(trials, 0) * (1.0 if weights is None else weights)
        shares = (observed.T / np.maximum(trials, 1)).T
        return regression_metrics(shares, self.predict(raw), weights)

    @property
    def has_several_columns(self) -> bool:
        """Whether y must have more than one column."""
        return self._columns[0] > 1

    @property
    def offset_mask(self) -> Floats:
        """Ones for the outputs that place the distribution."""
        return np.where(np.arange(self.n_outputs_) < self.spreads.start, 1.0, 0.0)

    @property
    def side_outputs(self) -> range:
        """The outputs that the mean does not depend on."""
        return range(self.spreads.start, self.n_outputs_)

    def _read(self, y: Target) -> Floats:
        values, (fewest, most) = as_columns(super().encode(y)), self._columns
        if values.ndim > 2 or not fewest <= values.shape[1] <= (most or np.inf):
            wanted = {1: "one column", 2: "two columns", None: f"{fewest} columns or more"}[most]
            raise ValueError(
                f"{type(self).__name__} needs y with {wanted}, got shape {values.shape}."
            )
        return values

    def _require(self, y: Floats, is_inside: Mask, support: str) -> None:
        """Refuse y unless `is_inside` holds in every row, or in every cell."""
        if not is_inside.all():
            row = np.argwhere(~is_inside)[0, 0]
            raise ValueError(
                f"{type(self).__name__} needs {support}, but row {row} has "
                f"{drop_single_axis(y)[row]}."
            )

    def _require_counts(self, y: Floats) -> None:
        self._require(y, (y >= 0) & (y == np.floor(y)), "counts: whole numbers with y >= 0")

    def _core_loss(self) -> Loss:
        return self._loss(*self._limits(), self._has_link)

    def _core_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        start, base = self._start(targets, weights), np.zeros_like(targets)
        if offset is not None:
            base += offset[:, np.newaxis] * self.offset_mask
            start -= weighted_mean(base, weights)
        return best_constant(self._core_loss(), targets, weights, base, start, self._limits())

    def _correction(
        self, targets: Floats, raw: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats]:
        return best_correction(self, targets, weights, raw, self.spreads, self._limits())

    def _conformity_scores(self, targets: Floats, scores: Floats) -> Floats:
        observed, trials = self._decode(targets)
        return deviates(self._batch(scores, trials).marginals, observed)

    def _ends(self, scores: Floats, reach: Floats, trials: Floats | int) -> tuple[Floats, Floats]:
        return ends_at(self._batch(scores, trials).marginals, reach)


def positive(scores: Floats) -> Floats:
    """Return a parameter without a unit, within the range that the compiled losses keep to."""
    return np.exp(np.clip(scores, -20, 20))


def padded(y: Floats, n_outputs: int) -> Floats:
    """Return y followed by columns of zeros."""
    cells = np.zeros((len(y), n_outputs))
    cells[:, : y.shape[1]] = y
    return cells
