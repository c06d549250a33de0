"""The binomial distribution."""

import numpy as np
from scipy import stats

from ..._core.losses.counts import COUNT_RADIX, Binomial
from ...typing import Floats
from ..links import sigmoid
from ..statistics import smoothed_mean
from .base import DistributionHead
from .batch import Batch, Counts


class BinomialHead(DistributionHead):
    """Two columns, of successes and of failures. The raw score is the logit of a success.

    `predict` is the chance of a success. `predict_dist` and `predict_interval` describe the number
    of successes in their `trials`.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the intervals on held-out rows.
    """

    takes_trials = True
    positive_only = True
    _loss = Binomial
    _columns = (2, 2)

    @property
    def spreads(self) -> slice:
        """None: the chance decides the spread."""
        return slice(1, 1)

    def _encode(self, y: Floats) -> Floats:
        self._require_counts(y)
        self._require(y, y < COUNT_RADIX, f"counts below {COUNT_RADIX:,.0f}")
        return (
            y[:, 1:] * COUNT_RADIX + y[:, :1]
        )  # one output has one cell, which holds both exactly

    def _decode(self, targets: Floats) -> tuple[Floats, Floats | int]:
        failures, successes = np.divmod(targets[:, 0], COUNT_RADIX)
        return successes, successes + failures

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        return np.diff(np.log(smoothed_mean(np.hstack(np.divmod(targets, COUNT_RADIX)), weights)))

    def _mean(self, scores: Floats) -> Floats:
        return sigmoid(scores[:, 0])

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        chance, n = self._mean(scores), np.asarray(trials, dtype=np.int64)
        return Counts(stats.binom, np.minimum(np.floor((n + 1) * chance), n), n=n, p=chance)
