"""The gamma distribution."""

import numpy as np
from scipy import stats

from ..._core.losses.continuous import Gamma
from ...typing import Floats
from ..statistics import log_deviation, weighted_mean
from .base import DistributionHead, padded, positive
from .batch import Batch, Univariate


class GammaHead(DistributionHead):
    """Positive amounts. The raw scores are the log mean and the log shape.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    positive_only = True
    _loss = Gamma

    def _encode(self, y: Floats) -> Floats:
        self._require(y, y > 0, "y > 0")
        return padded(y, 2)

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        mean = weighted_mean(targets[:, 0], weights)
        return np.array([np.log(mean), -2 * log_deviation(targets[:, 0] / mean, weights)])

    def _mean(self, scores: Floats) -> Floats:
        return np.exp(scores[:, 0])

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        shape = positive(scores[:, 1])
        scale = self._mean(scores) / shape
        return Univariate(stats.gamma, np.maximum(shape - 1, 0) * scale, a=shape, scale=scale)
