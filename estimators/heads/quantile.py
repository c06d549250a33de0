"""Several quantiles of one column, in one model."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._core.losses import Loss, Pinballs
from ..parameters import ParameterError
from ..typing import Floats, Target
from .base import as_columns
from .calibration import CalibratedHead, Conformity, normal_reach
from .metrics import regression_metrics
from .statistics import weighted_mean, weighted_quantile

MARGIN = 0.1  # of the mean half-width; more would even out the widths of quiet and noisy rows


class QuantileHead(CalibratedHead):
    """Quantiles that never cross. `predict` has a column for each.

    Parameters
    ----------
    quantiles : sequence of float, default=(0.05, 0.5, 0.95)
        Increasing, and strictly between 0 and 1. `predict_interval` stretches the outermost two.
    calibrate : bool, default=True
        Whether to correct the quantiles and intervals on held-out rows.

    Attributes
    ----------
    quantiles_ : ndarray
        The quantile of each column of `predict`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from headwood import BoostedTreesRegressor
    >>> X, y = make_friedman1(500, noise=1, random_state=0)
    >>> model = BoostedTreesRegressor(head=QuantileHead([0.1, 0.5, 0.9])).fit(X, y)
    >>> model.predict(X).shape, model.predict_interval(X, coverage=0.95).shape
    ((500, 3), (500, 2))
    """

    quantiles: Sequence[float] = (0.05, 0.5, 0.95)

    def __init__(
        self, quantiles: Sequence[float] = (0.05, 0.5, 0.95), *, calibrate: bool = True
    ) -> None:
        self.quantiles = quantiles
        self.calibrate = calibrate

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Check the quantiles."""
        given = np.atleast_1d(self.quantiles)
        if given.dtype.kind != "f" or given.ndim > 1 or not _is_ladder(given):
            raise ParameterError(
                "The parameter 'quantiles' of QuantileHead must be increasing numbers strictly "
                f"between 0 and 1, got {self.quantiles!r}."
            )
        self.quantiles_: Floats = given.astype(np.float64)
        self.margin_ = 0.0
        return super().fit(y, weights)

    def encode(self, y: Target) -> Floats:
        """Check that y is one finite column, and repeat it for each quantile."""
        values = as_columns(super().encode(y))
        if values.shape[1:] != (1,):
            raise ValueError(f"QuantileHead needs one column of y, got shape {values.shape}.")
        return values.repeat(len(self.quantiles_), axis=1)

    def predict(self, raw: Floats) -> Floats:
        """Sort each row's quantiles, which never raises their loss (Chernozhukov et al., 2010)."""
        return np.sort(self.calibrated(raw), axis=1)

    def errors(self, targets: Floats, raw: Floats, weights: Floats | None) -> dict[str, float]:
        """Return "rmse", "mae" and "r2" of the median, or of the nearest thing to it."""
        return regression_metrics(targets[:, 0], self._middle(self.predict(raw)), weights)

    def mean_loss(self, targets: Floats, raw: Floats, weights: Floats | None) -> float:
        """Return the mean pinball loss over rows and quantiles."""
        return super().mean_loss(targets, raw, weights) / len(self.quantiles_)

    def metrics(self, y: Floats, raw: Floats, weights: Floats | None = None) -> dict[str, float]:
        """Return "loss", the errors of the median, and how 90% intervals do."""
        targets = as_columns(y)
        return {
            "loss": self.mean_loss(targets, self.predict(raw), weights),
            **self.errors(targets, raw, weights),
            **self._interval_metrics(targets[:, 0], raw, weights),
        }

    def _core_loss(self) -> Loss:
        return Pinballs(self.quantiles_)

    def _core_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        residuals = targets[:, 0] if offset is None else targets[:, 0] - offset
        return np.array([weighted_quantile(residuals, weights, q) for q in self.quantiles_])

    def _correction(
        self, targets: Floats, raw: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats]:
        """Shift each quantile until the right share of the rows lies below it."""
        ranked = [Conformity.of(residuals, weights) for residuals in (targets - raw).T]
        pairs = zip(self.quantiles_, ranked, strict=True)
        shifts = np.array([np.interp(q, column.levels, column.scores) for q, column in pairs])
        half_width = weighted_mean(np.ptp(raw + shifts, axis=1), weights) / 2
        error = weighted_mean(np.abs(targets - raw - shifts), weights).mean()
        self.margin_ = MARGIN * float(half_width or error)
        return np.ones_like(shifts), shifts

    def _conformity_scores(self, targets: Floats, scores: Floats) -> Floats:
        middle, below, above = self._arms(scores)
        residuals = targets[:, 0] - middle
        arms = np.where(residuals < 0, below, above)
        return np.asarray(np.abs(residuals) / np.where(arms > 0, arms, np.inf))

    def _ends(self, scores: Floats, reach: Floats, trials: Floats | int) -> tuple[Floats, Floats]:
        middle, below, above = self._arms(scores)
        return middle - reach * below, middle + reach * above

    def _nominal(self, coverage: float) -> float:
        span = self.quantiles_[-1] - self.quantiles_[0]
        return normal_reach(coverage) / normal_reach(span) if span else 0.0

    def _arms(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the middle, and the lengths below and above it that an interval multiplies.

        Both include a margin, or a row whose quantiles coincide could never be covered.
        """
        ordered = np.sort(scores, axis=1)
        middle = self._middle(ordered)
        return middle, middle - ordered[:, 0] + self.margin_, ordered[:, -1] - middle + self.margin_

    def _middle(self, ordered: Floats) -> Floats:
        place = np.interp(0.5, self.quantiles_, np.arange(len(self.quantiles_)))
        low, high = ordered[:, int(place)], ordered[:, int(np.ceil(place))]
        return np.asarray(low + place % 1 * (high - low))


def _is_ladder(quantiles: Floats) -> bool:
    return bool(len(quantiles) and (np.diff(quantiles, prepend=0, append=1) > 0).all())
