"""The Poisson distribution."""

import numpy as np
from scipy import stats
from scipy.special import ndtri

from ..._core.losses.counts import Poisson
from ...typing import Floats
from ..statistics import smoothed_mean
from .base import DistributionHead
from .batch import Batch, Counts

HUGE_MEAN = 1e7  # beyond which SciPy's quantiles grow slow, and then turn to NaN


class _Poisson(type(stats.poisson)):  # type: ignore[misc]
    """SciPy's family, with the quantiles of a huge mean from the Cornish-Fisher expansion."""

    def _ppf(self, q: Floats, mu: Floats) -> Floats:
        exact = super()._ppf(q, np.where(mu > HUGE_MEAN, 1.0, mu))
        z = ndtri(q)
        return np.where(mu > HUGE_MEAN, np.ceil(mu + z * np.sqrt(mu) + (z**2 - 4) / 6), exact)


POISSON = _Poisson(name="poisson")


class PoissonHead(DistributionHead):
    """Counts whose variance is their mean. The raw score is the log mean.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the intervals on held-out rows.
    """

    positive_only = True
    _loss = Poisson

    @property
    def spreads(self) -> slice:
        """None: the mean decides the spread."""
        return slice(1, 1)

    def _encode(self, y: Floats) -> Floats:
        self._require_counts(y)
        return y

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        return np.log(smoothed_mean(targets, weights))

    def _mean(self, scores: Floats) -> Floats:
        return np.exp(scores[:, 0])

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        mean = self._mean(scores)
        return Counts(POISSON, np.floor(mean), mu=mean)
