"""A slow, plain booster in NumPy: the independent truth for the compiled one.

It tries every threshold on the raw values, in float64, with no bins, integers or subtraction.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np


@dataclass
class PlainGrower:
    max_leaf_nodes: int = 8
    max_depth: int | None = None
    min_samples_leaf: int = 10
    l2_regularization: float = 1.0
    l1_regularization: float = 0.0
    categorical_features: list | None = None

    def step(self, gradient, hessian):
        total = gradient.sum(axis=0)
        shrunk = np.sign(total) * np.maximum(np.abs(total) - self.l1_regularization, 0)
        return -shrunk / (hessian.sum(axis=0) + self.l2_regularization)

    def worth(self, gradient, hessian):
        squares = self.step(gradient, hessian) ** 2
        return (squares * (hessian.sum(axis=0) + self.l2_regularization)).sum() / 2

    def candidates(self, column, is_categorical):
        """Yield the mask of the rows that go right, for every possible split."""
        missing, values = np.isnan(column), np.unique(column[~np.isnan(column)])
        if is_categorical:
            sizes = range(1, len(values) + 1)
            masks = (np.isin(column, some) for k in sizes for some in combinations(values, k))
        else:
            masks = (column > value for value in values)
        for mask in masks:
            yield mask
            if missing.any():
                yield mask | missing

    def best_split(self, X, gradient, hessian, rows):
        g, h = gradient[rows], hessian[rows]
        whole, best = self.worth(g, h), (0.0, None, None)
        for feature, column in enumerate(X[rows].T):
            for right in self.candidates(column, feature in (self.categorical_features or ())):
                if min(right.sum(), (~right).sum()) >= self.min_samples_leaf:
                    gain = self.worth(g[right], h[right]) + self.worth(g[~right], h[~right]) - whole
                    if gain > best[0]:
                        best = gain, feature, right
        return best

    def grow(self, X, gradient, hessian):
        """Return each row's value, and the feature and gain of each split."""

        def leaf(rows, depth):
            if depth == self.max_depth:
                return 0.0, None, None, rows, depth
            return *self.best_split(X, gradient, hessian, rows), rows, depth

        leaves, splits = [leaf(np.arange(len(X)), 0)], []
        while len(leaves) < self.max_leaf_nodes and max(entry[0] for entry in leaves) > 0:
            best = int(np.argmax([entry[0] for entry in leaves]))
            gain, feature, right, rows, depth = leaves.pop(best)
            leaves += [leaf(rows[~right], depth + 1), leaf(rows[right], depth + 1)]
            splits.append((feature, gain))
        values = np.empty_like(gradient)
        for *_, rows, _ in leaves:
            values[rows] = self.step(gradient[rows], hessian[rows])
        return values, splits


def squared_error(y, raw):
    return raw - y, np.ones_like(raw)


def log_loss(y, raw):
    p = 1 / (1 + np.exp(-raw))
    return p - y, p * (1 - p)


def softmax_loss(y, raw):
    p = np.exp(raw) / np.exp(raw).sum(axis=1, keepdims=True)
    return p - y, p * (1 - p)


def poisson(y, raw):
    return np.exp(raw) - y, np.exp(raw)


def boost(grower, X, y, derivatives, baseline, rate, n_rounds, weights=None, shared=False):
    """Return the training rows' raw scores, and each feature's weighted gain."""
    y = y.reshape(len(y), -1)
    raw, gains = np.zeros(y.shape) + baseline, np.zeros(X.shape[1])
    weights = np.ones((len(y), 1)) if weights is None else weights[:, None]
    for _ in range(n_rounds):
        gradient, hessian = (part * weights for part in derivatives(y, raw))
        for outputs in [slice(None)] if shared else [[k] for k in range(y.shape[1])]:
            values, splits = grower.grow(X, gradient[:, outputs], hessian[:, outputs])
            raw[:, outputs] += rate * values
            for feature, gain in splits:
                gains[feature] += rate * gain
    return raw.squeeze(), gains
