"""The Dirichlet distribution."""

import numpy as np
from scipy import stats
from scipy.special import digamma, gammaln, xlogy

from ..._core.losses import shares
from ...typing import Array, Floats
from ..links import softmax
from ..statistics import weighted_mean
from .base import DistributionHead, padded, positive
from .batch import Batch

ROUNDING = 1e-3  # by which shares may miss a sum of 1, as when they were written to four places
LEAST_SHARE = np.exp(-200)  # as in the compiled losses


class SharesHead(DistributionHead):
    """A logit for each column of y, then the log of the total concentration."""

    positive_only = True
    _columns = (2, None)

    @property
    def spreads(self) -> slice:
        """The total concentration."""
        return slice(self.n_columns_, self.n_columns_ + 1)

    def _mean(self, scores: Floats) -> Floats:
        return softmax(scores[:, :-1])

    def _concentrations(self, scores: Floats) -> Floats:
        return np.maximum(self._mean(scores), LEAST_SHARE) * positive(scores[:, -1:])


class DirichletHead(SharesHead):
    """Columns of positive shares that sum to 1.

    The raw scores are a logit for each column, then the log of the total concentration.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    _loss = shares.Dirichlet

    def _encode(self, y: Floats) -> Floats:
        totals = y.sum(axis=1, keepdims=True)
        is_inside = (y > 0) & (np.abs(totals - 1) <= ROUNDING)
        self._require(y, is_inside, "positive shares that sum to 1")
        return padded(y / totals, y.shape[1] + 1)

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        return np.log([*weighted_mean(targets[:, :-1], weights), self.n_columns_])

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        return Dirichlet(self._concentrations(scores))


class Dirichlet(Batch):
    """A Dirichlet distribution for each row of `alpha`. SciPy's takes only one."""

    def __init__(self, alpha: Floats) -> None:
        self.alpha, self.total = alpha, alpha.sum(axis=1, keepdims=True)
        super().__init__(stats.beta(alpha, others(alpha)), {"alpha": alpha})

    def logpdf(self, x: Floats) -> Floats:
        """Return the log density of shares, which lie along the last axis."""
        x = np.asarray(x, dtype=np.float64)
        is_outside = (x < 0).any(axis=-1) | (np.abs(x.sum(axis=-1) - 1) > ROUNDING)
        density = xlogy(self.alpha - 1, np.abs(x)).sum(axis=-1) - log_beta(self.alpha)
        return np.where(is_outside, -np.inf, density)

    def pdf(self, x: Floats) -> Floats:
        """Return the density."""
        return np.exp(self.logpdf(x))

    def mode(self) -> Floats:
        """Return the most likely shares, or NaN unless every concentration is above 1."""
        excess = np.where(self.alpha > 1, self.alpha - 1, np.nan)
        return np.asarray(excess / excess.sum(axis=1, keepdims=True))

    def entropy(self) -> Floats:
        """Return the differential entropies."""
        mean_logs = digamma(self.alpha) - digamma(self.total)
        return np.asarray(log_beta(self.alpha) - ((self.alpha - 1) * mean_logs).sum(axis=1))

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return draw_shares(self.alpha, shape, generator)


def log_beta(alpha: Floats) -> Floats:
    """Return the log of the multivariate beta function, along the last axis."""
    return np.asarray(gammaln(alpha).sum(axis=-1) - gammaln(np.sum(alpha, axis=-1)))


def others(alpha: Floats) -> Floats:
    """Return the concentration of all the other parts, which rounding must not bring to zero."""
    return np.asarray(np.maximum(alpha.sum(axis=1, keepdims=True) - alpha, 1e-16 * alpha))


def draw_shares(alpha: Floats, shape: tuple[int, ...], generator: np.random.Generator) -> Floats:
    """Normalise gamma variables, in logarithms: those of small shape underflow."""
    size = (*shape, alpha.shape[1])
    logs = np.log(generator.gamma(alpha + 1, size=size)) - generator.exponential(size=size) / alpha
    return softmax(logs.reshape(-1, size[-1])).reshape(size)
