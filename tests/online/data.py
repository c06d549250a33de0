"""Small problems for the online tests."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from headwood.heads import Head


def problem(n_rows=300, n_columns=20, density=0.3, seed=0):
    """Return dense X with many zeros, its true scores, classes, and a noisy real target."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, n_columns))
    X *= generator.random(X.shape) < density
    scores = X @ np.random.default_rng(0).normal(size=n_columns) + 0.5
    classes = (generator.random(n_rows) < expit(scores)).astype(int)
    return X, scores, classes, scores + generator.normal(size=n_rows)


def widened(X, n_columns):
    """Return X as the first columns of a wide sparse matrix."""
    X = csr_array(X)
    return csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], n_columns))


class Squared(Head):
    """The built-in squared error, in NumPy."""

    def pointwise_loss(self, y, raw):
        return (raw - y) ** 2 / 2

    def gradient_hessian(self, y, raw):
        return raw - y, np.ones_like(raw)
