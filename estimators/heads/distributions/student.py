"""Student's t distribution."""

import numpy as np
from scipy import stats

from ..._core.losses.continuous import StudentT
from ...typing import Floats
from ..statistics import log_deviation, weighted_quantile
from .base import DistributionHead, padded, positive
from .batch import Batch, Univariate

EXCESS_RANGE = -5.0, 4.0  # of log(df - 1); at the top, the tails are as good as normal


class StudentTHead(DistributionHead):
    """Real numbers with heavy tails. The raw scores are the centre, log(scale) and log(df - 1).

    With more than one degree of freedom, the mean always exists.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    _loss = StudentT
    _has_link = False

    @property
    def spreads(self) -> slice:
        """The scale and the degrees of freedom."""
        return slice(1, 3)

    def _encode(self, y: Floats) -> Floats:
        return padded(y, 3)

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        y = targets[:, 0]
        centre = weighted_quantile(y, weights, 0.5)
        distance = weighted_quantile(np.abs(y - centre), weights, 0.5)
        return np.array([centre, np.log(distance) if distance else log_deviation(y, weights), 1.0])

    def _limits(self) -> tuple[Floats, Floats]:
        lowest, highest = super()._limits()
        lowest[2], highest[2] = EXCESS_RANGE
        return lowest, highest

    def _mean(self, scores: Floats) -> Floats:
        return scores[:, 0].copy()

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        centre, df = scores[:, 0], 1 + positive(scores[:, 2])
        return Univariate(stats.t, centre, df=df, loc=centre, scale=np.exp(scores[:, 1]))
