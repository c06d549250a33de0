"""The design in the form that samplers take: float64, centred, with the prior a standard normal.

Its layout depends on how many entries are zero and not on the container, so the draws do not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from ..inputs.design import Design
from ..typing import Floats, Integers, Mask

DENSE_SHARE = 0.25  # of entries that are not zero, from which BLAS beats the sparse loop
COLUMN_EFFECT = 2.5  # prior deviation of the raw score that one column of X may cause
TOTAL_EFFECT = 5.0  # and that all may cause together: any more overfits a wide X
POOLED_FROM = 30  # levels, which are enough to show how far levels differ
BLOCK_WORK = 1 << 28  # products in one NumPy call, so that Ctrl-C need not wait


@dataclass(frozen=True, eq=False)
class Standard:
    """X as `(X[:, columns] - shifts) * scales`, followed by ones if there is an intercept."""

    X: Design
    columns: Integers
    shifts: Floats
    scales: Floats
    has_intercept: bool

    def to_user(self, points: Floats) -> tuple[Floats, Floats]:
        """Turn points of shape (..., column, output) into coefficients and intercepts."""
        coef = points[..., : len(self.columns), :].swapaxes(-1, -2) * self.scales
        if not self.has_intercept:
            return coef, np.zeros(coef.shape[:-1])
        return coef, points[..., -1, :] - coef @ self.shifts

    def from_user(self, coef: Floats, intercept: Floats) -> Floats:
        """Turn coefficients of shape (output, column) and their intercepts into a point."""
        point = (coef / self.scales).T
        return np.vstack([point, intercept + coef @ self.shifts]) if self.has_intercept else point

    def narrowed(self, factors: Floats) -> "Standard":
        """Return the same with the prior deviation of each column of `X` times a factor."""
        scales = self.scales * factors[: len(self.columns)]
        return replace(self, X=scale_columns(self.X, factors), scales=scales)


class Prior(NamedTuple):
    """Each coefficient's deviation, which `is_relative` ones give per deviation of their column."""

    scales: Floats
    is_relative: Mask
    pooled: tuple[Integers, ...] = ()  # groups of coefficients, whose deviation the data may lower


def auto_prior(is_level: Mask, features: Integers, n_features: int) -> Prior:
    """Give each feature the same effect. A level's is absolute, so that a rare one shrinks too."""
    effect = min(COLUMN_EFFECT, TOTAL_EFFECT / max(n_features, 1) ** 0.5)
    large = np.flatnonzero(np.bincount(features) >= POOLED_FROM)
    pooled = tuple(np.flatnonzero(features == feature) for feature in large)
    return Prior(np.full(len(is_level), effect), ~is_level, pooled)


def standardise(
    design: Design, columns: Integers, weights: Floats, prior: Prior, has_intercept: bool
) -> Standard:
    """Standardise some columns of the design, under a prior for just those."""
    X, shares = _canonical(design, columns), weights / weights.sum()
    shifts = np.zeros(len(columns))
    if has_intercept:
        X, shifts = _centre(X, shares)
    spreads = _spreads(X, shares, has_intercept)
    spreads = np.where(spreads > 0, spreads, np.abs(shifts))  # a constant has only its size
    prior_scales = prior.scales / np.where(prior.is_relative & (spreads > 0), spreads, 1.0)
    ones = np.ones((X.shape[0], int(has_intercept)))
    if isinstance(X, np.ndarray):
        X = np.hstack([X, ones])
        X[:, : len(columns)] *= prior_scales
    else:
        X.data *= prior_scales[X.indices]
        X = sparse.csr_array(sparse.hstack([X, sparse.csr_array(ones)], format="csr"))
    return Standard(X, columns, shifts, prior_scales, has_intercept)


def row_blocks(n_rows: int, work_per_row: int, most: int = 1 << 14) -> Iterator[slice]:
    """Divide rows into blocks of bounded work and size."""
    step = min(max(1, BLOCK_WORK // max(1, work_per_row)), most)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def gram(X: Design, factors: Floats) -> Floats:
    """Return `X.T @ diag(factors) @ X`, for factors that are not negative."""
    n_rows, n_columns = X.shape
    total, roots = np.zeros((n_columns, n_columns)), np.sqrt(factors)[:, np.newaxis]
    for rows in row_blocks(n_rows, (X.size // n_rows) ** 2):
        block = X[rows] * roots[rows]
        total += dense(block.T @ block)
    return total


def scale_columns(X: Design, factors: Floats) -> Design:
    if isinstance(X, np.ndarray):
        return np.asarray(X * factors)
    return sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), shape=X.shape)


def dense(X: Any) -> Floats:
    return X if isinstance(X, np.ndarray) else X.toarray()


def _canonical(design: Design, columns: Integers) -> Design:
    """Return a float64 copy of some columns."""
    X = design.take(columns, axis=1) if isinstance(design, np.ndarray) else design[:, columns]
    count = np.count_nonzero(X if isinstance(X, np.ndarray) else X.data)
    if count >= DENSE_SHARE * X.shape[0] * X.shape[1]:
        return np.ascontiguousarray(dense(X), dtype=np.float64)
    compressed = sparse.csr_array(X).astype(np.float64)
    compressed.eliminate_zeros()
    compressed.sort_indices()
    return cast(Design, compressed)


def _centre(X: Design, shares: Floats) -> tuple[Design, Floats]:
    """Centre the columns, but for sparse ones, whose mean is small beside their deviation."""
    first = dense(X[:1])[0].copy()
    if isinstance(X, np.ndarray):
        X -= first  # which leaves a constant column exactly zero
        means = shares @ X
        X -= means
        return X, first + means
    is_full = np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] / 2
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    X = X - ones @ sparse.csr_array([first * is_full])
    means = (shares @ X) * is_full
    return sparse.csr_array(X - ones @ sparse.csr_array([means])), first * is_full + means


def _spreads(X: Any, shares: Floats, is_about_mean: bool) -> Floats:
    """Return each column's deviation, or its root mean square."""
    sizes = np.maximum(dense(abs(X).max(axis=0)).ravel(), 1e-300)
    X = X * (1 / sizes)  # whose squares neither overflow nor vanish
    variances = shares @ (X * X) - is_about_mean * (shares @ X) ** 2
    return np.asarray(sizes * np.sqrt(np.maximum(variances, 0)))
