"""The negative binomial distribution."""

import numpy as np
from scipy import stats

from ..._core.losses.counts import NegativeBinomial
from ...typing import Floats
from ..statistics import smoothed_mean
from .base import DistributionHead, padded, positive
from .batch import Batch, Counts

MOST_SIZE = 100  # times the mean count, or 1: the variance is then within 1% of a Poisson's


class NegativeBinomialHead(DistributionHead):
    """Counts of variance mean + mean**2 / size. The raw scores are log(mean) and log(size).

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    positive_only = True
    _loss = NegativeBinomial

    def _encode(self, y: Floats) -> Floats:
        self._require_counts(y)
        return padded(y, 2)

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        return np.append(np.log(smoothed_mean(targets[:, :1], weights)), 0.0)

    def _limits(self) -> tuple[Floats, Floats]:
        lowest, highest = super()._limits()
        highest[1] = min(highest[1], np.log(MOST_SIZE) + max(self.start_[0], 0))
        return lowest, highest

    def _mean(self, scores: Floats) -> Floats:
        return np.exp(scores[:, 0])

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        mean, size = self._mean(scores), positive(scores[:, 1])
        mode = np.floor(np.maximum(size - 1, 0) * mean / size)
        return Counts(stats.nbinom, mode, n=size, p=size / (size + mean))
