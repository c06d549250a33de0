"""The multivariate normal distribution."""

import numpy as np
from scipy import stats

from ..._core.losses import continuous
from ...typing import Array, Floats
from ..statistics import log_deviation, weighted_mean
from .base import DistributionHead, padded
from .batch import Batch

MOST_COLUMNS = 50  # the outputs grow with the square
RIDGE = 1e-9  # of each variance, so that columns may be collinear


class MultivariateNormalHead(DistributionHead):
    """Columns with correlated normal noise, whose means and whole covariance depend on X.

    Each column's residual is a linear function of those before it, plus noise of its own. The
    raw scores are the d means, the d log deviations of that noise, then the d (d - 1) / 2 slopes.

    Parameters
    ----------
    calibrate : bool, default=True
        Whether to correct the spread and the intervals on held-out rows.
    """

    _loss = continuous.MultivariateNormal
    _has_link = False
    _columns = (2, None)

    @property
    def spreads(self) -> slice:
        """The deviations of each column's own noise."""
        return slice(self.n_columns_, 2 * self.n_columns_)

    def _encode(self, y: Floats) -> Floats:
        if (d := y.shape[1]) > MOST_COLUMNS:
            raise ValueError(f"{type(self).__name__} takes up to {MOST_COLUMNS} columns, got {d}.")
        return padded(y, d * (d + 3) // 2)

    def _start(self, targets: Floats, weights: Floats | None) -> Floats:
        y = targets[:, : self.n_columns_]
        means = weighted_mean(y, weights)
        scales = np.exp([log_deviation(column, weights) for column in y.T])
        z = (y - means) / scales
        correlation = np.array(
            [weighted_mean(z * column[:, np.newaxis], weights) for column in z.T]
        )
        if len(y) <= self.n_columns_:  # too few rows to tell
            correlation[:] = 0
        np.fill_diagonal(correlation, 1 + RIDGE)
        factor = np.linalg.cholesky(correlation)
        slopes = -np.linalg.inv(factor / np.diag(factor)) * scales[:, np.newaxis] / scales
        lower = np.tril_indices(self.n_columns_, -1)
        return np.concatenate([means, np.log(np.diag(factor) * scales), slopes[lower]])

    def _mean(self, scores: Floats) -> Floats:
        return scores[:, : self.n_columns_].copy()

    def _batch(self, scores: Floats, trials: Floats | int) -> Batch:
        d = self.n_columns_
        factor = np.exp(scores[:, self.spreads, np.newaxis]) * np.eye(d)
        for slope, j, k in zip(scores.T[2 * d :], *np.tril_indices(d, -1), strict=True):
            factor[:, j] += slope[:, np.newaxis] * factor[:, k]
        return MultivariateNormal(self._mean(scores), factor)


class MultivariateNormal(Batch):
    """A normal for each row, from the lower Cholesky factor of its covariance."""

    def __init__(self, mean: Floats, cholesky: Floats) -> None:
        self.centre, self.cholesky = mean, cholesky
        marginals = stats.norm(mean, np.linalg.norm(cholesky, axis=2))
        super().__init__(marginals, {"mean": mean, "cholesky": cholesky})

    def cov(self) -> Floats:
        """Return the covariance matrices, with shape (n_rows, n_columns, n_columns)."""
        return self.cholesky @ self.cholesky.mT

    def logpdf(self, x: Floats) -> Floats:
        """Return the log density of points, which lie along the last axis."""
        z = np.linalg.solve(self.cholesky, (np.asarray(x) - self.centre)[..., np.newaxis])
        return np.asarray((self.centre.shape[1] - (z**2).sum(axis=(-2, -1))) / 2 - self.entropy())

    def pdf(self, x: Floats) -> Floats:
        """Return the density."""
        return np.exp(self.logpdf(x))

    def mode(self) -> Floats:
        """Return the most likely points, which are the means."""
        return self.centre.copy()

    def entropy(self) -> Floats:
        """Return the differential entropies."""
        deviations = np.diagonal(self.cholesky, axis1=1, axis2=2)
        return np.asarray((np.log(deviations) + (1 + np.log(2 * np.pi)) / 2).sum(axis=1))

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        noise = generator.standard_normal((*shape, self.centre.shape[1], 1))
        return np.asarray(self.centre + (self.cholesky @ noise)[..., 0])
