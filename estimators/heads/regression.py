"""Heads for one or several columns of numbers."""

from typing import Self

import numpy as np
from scipy.special import logsumexp

from .._core.losses import AbsoluteError, Huber, Loss, Pinball, SquaredError, Tweedie
from ..inputs.sampling import spread_sample
from ..parameters import Choice, Number, check_parameters
from ..typing import Floats, Target
from .base import CompiledHead, as_columns
from .metrics import regression_metrics
from .statistics import prior_weight, weighted_mean, weighted_quantile, weighted_sum

TWEEDIE_POWERS = {"poisson": 1.0, "gamma": 2.0}
RULES = {
    "loss": Choice("squared_error", "absolute_error", "huber", "quantile", *TWEEDIE_POWERS),
    "quantile": Number(0, 1, open_low=True, open_high=True, also=(None,)),
    "huber_delta": Number(0, None, open_low=True, also=("auto",)),
}
# Huber's constant for 95% efficiency under normal noise, over that noise's median deviation.
DELTA_PER_DEVIATION = 1.345 / 0.6745


class NumericHead(CompiledHead):
    """What regression heads share. Those with a Tweedie power have a log link."""

    @property
    def has_log_link(self) -> bool:
        """Whether predictions are exp(raw), so that y cannot be negative."""
        return self._power() is not None

    def encode(self, y: Target) -> Floats:
        """Check that y is finite and within the loss's domain."""
        values, power = super().encode(y), self._power()
        if power is not None:
            outside = np.atleast_1d(values <= 0 if power >= 2 else values < 0)
            if outside.any():
                raise ValueError(
                    f"{self._loss_name()} needs y {'>' if power >= 2 else '>='} 0, but row "
                    f"{np.argwhere(outside)[0, 0]} has {values[outside][0]}. "
                    "loss='squared_error' takes any number."
                )
        return values

    def predict(self, raw: Floats) -> Floats:
        """Apply the inverse link."""
        return np.exp(raw) if self.has_log_link else raw

    def mean_loss(self, targets: Floats, raw: Floats, weights: Floats | None) -> float:
        """Return the mean loss over rows and columns."""
        return super().mean_loss(targets, raw, weights) / int(targets.shape[1])

    def metrics(self, y: Floats, raw: Floats, weights: Floats | None = None) -> dict[str, float]:
        """Return "loss", "rmse", "mae" and "r2", each averaged over the columns."""
        errors = regression_metrics(as_columns(y), as_columns(self.predict(raw)), weights)
        return super().metrics(y, raw, weights) | errors

    def _core_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        if (power := self._power()) is not None:
            return _log_mean(targets, weights, offset, power)
        residuals = targets if offset is None else targets - offset[:, np.newaxis]
        loss = self._core_loss()
        if isinstance(loss, Pinball):
            return np.array([weighted_quantile(r, weights, loss.quantile) for r in residuals.T])
        means: Floats = weighted_mean(residuals, weights)
        if isinstance(loss, Huber):
            pairs = zip(residuals.T, means, strict=True)
            return np.array([self._refine_column(r, weights, None, mean) for r, mean in pairs])
        return means

    def _power(self) -> float | None:
        raise NotImplementedError

    def _loss_name(self) -> str:
        raise NotImplementedError


class RegressionHead(NumericHead):
    """One or several columns of numbers.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"}
        The squared error is halved. The last two are half the deviance, with a log link.
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts, strictly between 0 and 1.
    huber_delta : float or "auto", default="auto"
        The residual at which ``loss="huber"`` turns from quadratic to linear. "auto" is 1.345
        standard deviations of y, estimated from its median absolute deviation.

    Attributes
    ----------
    huber_delta_ : float
        The value in use, for ``loss="huber"``.
    """

    loss: str = "squared_error"  # for a subclass whose constructor has other parameters
    quantile: float | None = 0.5
    huber_delta: float | str = "auto"

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = 0.5,
        huber_delta: float | str = "auto",
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.huber_delta = huber_delta

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn the number of columns, and the scale of y if the loss needs it."""
        check_parameters(self, RULES)
        if self.loss == "quantile" and self.quantile is None:
            raise ValueError("loss='quantile' needs the parameter 'quantile', such as 0.9.")
        if self.loss == "huber":
            given = self.huber_delta
            self.huber_delta_ = (
                _robust_delta(self.targets(y), weights) if isinstance(given, str) else float(given)
            )
        return super().fit(y, weights)

    def _core_loss(self) -> Loss:
        if (power := self._power()) is not None:
            return Tweedie(power)
        if self.loss == "huber":
            return Huber(
                self.huber_delta_ if isinstance(self.huber_delta, str) else self.huber_delta
            )
        if self.loss == "quantile" and self.quantile is not None:
            return Pinball(self.quantile)
        return {"squared_error": SquaredError, "absolute_error": AbsoluteError}[self.loss]()

    def _power(self) -> float | None:
        return TWEEDIE_POWERS.get(self.loss)

    def _loss_name(self) -> str:
        return f"loss={self.loss!r}"


class TweedieHead(NumericHead):
    """Amounts whose variance grows as a power of their mean, which is exp(raw).

    Parameters
    ----------
    power : float, default=1.5
        At least 1. Power 1 is the Poisson loss and power 2 the Gamma loss. Between them y may
        hold exact zeros, as insurance claims do; from 2 on it must be positive.
    """

    power: float = 1.5

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn the number of columns."""
        check_parameters(self, {"power": Number(1, None)})
        return super().fit(y, weights)

    def _core_loss(self) -> Loss:
        return Tweedie(self.power)

    def _power(self) -> float:
        return self.power

    def _loss_name(self) -> str:
        return f"The Tweedie loss of power {self.power}"


def _log_mean(
    targets: Floats, weights: Floats | None, offset: Floats | None, power: float
) -> Floats:
    """Solve the Tweedie score equation for a constant, in logarithms so that nothing overflows."""
    if offset is None:
        shift, row_weights = 0.0, weights
        log_exposure = np.log(len(targets) if weights is None else weights.sum())
    else:
        exponents = (1 - power) * offset
        shift = exponents.max()
        row_weights = np.exp(exponents - shift) * (1.0 if weights is None else weights)
        log_exposure = logsumexp((2 - power) * offset, b=weights)
    totals = weighted_sum(targets, row_weights)
    log_totals: Floats = np.log(np.where(totals > 0, totals, prior_weight(weights)))
    return log_totals + float(shift - log_exposure)


def _robust_delta(targets: Floats, weights: Floats | None) -> float:
    """Judge by the sample of rows that a distributed fit sees too."""
    rows = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
    rows = rows[spread_sample(len(rows))]
    targets, weights = targets[rows], None if weights is None else weights[rows]
    deviations = []
    for y in targets.T:
        distances = np.abs(y - weighted_quantile(y, weights, 0.5))
        # The median distance is zero when most of y is one value.
        deviation = weighted_quantile(distances, weights, 0.5) or weighted_mean(distances, weights)
        deviations.append(deviation)
    return DELTA_PER_DEVIATION * float(np.mean(deviations)) or 1.0
