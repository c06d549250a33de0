"""The normal distribution, of y or of its logarithm."""

import numpy as np
from scipy import stats

from ..._core.losses.continuous import Normal
from ...typing import Floats
from ..statistics import log_deviation, weighted_mean
from .base import DistributionHead, padded
from .batch import Batch, Univariate


class NormalHead(DistributionHead):
    """Real numbers with normal noise. The raw scores are the mean and the log deviation.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.

    Examples
    --------
    >>> from headwood import BoostedTreesRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(1, 5, (3000, 1))
    >>> y = rng.normal(10, X[:, 0] ** 2)
    >>> model = BoostedTreesRegressor(head=NormalHead(), random_state=0).fit(X, y)
    >>> narrow, wide = model.predict_dist([[1.5], [4.5]]).std()
    >>> bool(wide > 5 * narrow)
    True
    """

    _loss = Normal
    _has_link = False

    def _encode(self, y: Floats) -> Floats:
        return padded(y, 2)

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        y = targets[:, 0]
        return np.array([weighted_mean(y, weights), log_deviation(y, weights)])

    def _mean(self, scores: Floats) -> Floats:
        return scores[:, 0].copy()

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        mean = scores[:, 0]
        return Univariate(stats.norm, mean, loc=mean, scale=np.exp(scores[:, 1]))


class LogNormalHead(NormalHead):
    """Positive amounts. The raw scores are the mean and the log deviation of log(y).

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    positive_only = True

    @property
    def side_outputs(self) -> range:
        """None: the mean of y grows with the deviation of its logarithm."""
        return range(0)

    def _encode(self, y: Floats) -> Floats:
        self._require(y, y > 0, "y > 0")
        return np.log(y).repeat(2, axis=1)

    def _decode(self, targets: Floats) -> tuple[Floats, Floats | int]:
        return np.exp(targets[:, 0]), 1

    def _mean(self, scores: Floats) -> Floats:
        return np.exp(scores[:, 0] + np.exp(2 * scores[:, 1]) / 2)

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        centre, deviation = scores[:, 0], np.exp(scores[:, 1])
        mode = np.exp(centre - deviation**2)
        return Univariate(stats.lognorm, mode, s=deviation, scale=np.exp(centre))
