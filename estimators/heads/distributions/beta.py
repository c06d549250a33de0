"""The beta distribution."""

import numpy as np
from scipy import stats
from scipy.special import logit

from ..._core.losses.shares import Beta
from ...typing import Floats
from ..links import sigmoid
from ..statistics import weighted_mean
from .base import DistributionHead, positive
from .batch import Batch, Univariate


class BetaHead(DistributionHead):
    """Proportions inside (0, 1). The raw scores are the logit of the mean and log(a + b).

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    positive_only = True
    _loss = Beta

    def _encode(self, y: Floats) -> Floats:
        self._require(y, (y > 0) & (y < 1), "0 < y < 1")
        return np.hstack([y, 1 - y])

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        mean = weighted_mean(targets[:, 0], weights)
        return np.array([logit(mean), -np.log(min(mean, 1 - mean))])

    def _mean(self, scores: Floats) -> Floats:
        return sigmoid(scores[:, 0])

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        total = positive(scores[:, 1])
        a, b = total * sigmoid(scores[:, 0]), total * sigmoid(-scores[:, 0])
        rise, fall = np.maximum(a - 1, 0), np.maximum(b - 1, 0)
        return Univariate(stats.beta, rise / np.where(rise + fall, rise + fall, np.nan), a=a, b=b)
