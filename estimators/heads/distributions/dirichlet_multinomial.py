"""The Dirichlet-multinomial distribution."""

import numpy as np
from scipy import stats
from scipy.special import gammaln

from ..._core.losses import shares
from ...typing import Array, Floats
from ..statistics import smoothed_mean
from .batch import Batch
from .dirichlet import SharesHead, draw_shares, log_beta, others


class DirichletMultinomialHead(SharesHead):
    """Columns of counts, more varied than a multinomial's. `predict` gives their shares.

    The raw scores are a logit for each column, then the log of the total concentration.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the concentration on held-out rows.
    """

    takes_trials = True
    has_intervals = False
    _loss = shares.DirichletMultinomial

    def _encode(self, y: Floats) -> Floats:
        self._require_counts(y)
        return np.column_stack([y, y.sum(axis=1)])

    def _decode(self, targets: Floats) -> tuple[Floats, Floats | int]:
        return targets[:, :-1], targets[:, -1]

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        means = smoothed_mean(targets[:, :-1], weights)
        trials = float(means.sum())
        return np.log([*(means / trials), max(trials, self.n_columns_)])

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        n = np.broadcast_to(trials, len(scores)).astype(np.int64)
        return DirichletMultinomial(self._concentrations(scores), n)


class DirichletMultinomial(Batch):
    """The counts of `n` trials, whose chances are drawn from a Dirichlet for each row."""

    def __init__(self, alpha: Floats, n: Array) -> None:
        self.alpha, self.n = alpha, n
        marginals = stats.betabinom(n[:, np.newaxis], alpha, others(alpha))
        super().__init__(marginals, {"alpha": alpha, "n": n})

    def logpmf(self, x: Floats) -> Floats:
        """Return the log probability of counts, which lie along the last axis.

        Counts that do not add up to the trials are impossible; SciPy's would raise.
        """
        x = np.asarray(x, dtype=np.float64)
        counts = np.floor(np.abs(x))
        is_possible = (counts == x).all(axis=-1) & (x.sum(axis=-1) == self.n)
        ways = gammaln(self.n + 1) - gammaln(counts + 1).sum(axis=-1)
        mass = ways + log_beta(self.alpha + counts) - log_beta(self.alpha)
        return np.where(is_possible, mass, -np.inf)

    def pmf(self, x: Floats) -> Floats:
        """Return the probability."""
        return np.exp(self.logpmf(x))

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return generator.multinomial(self.n, draw_shares(self.alpha, shape, generator))
