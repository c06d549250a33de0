"""The exact quantiles of each leaf's residuals, found a byte at a time while the rows stay put."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ...typing import Array, Floats
from ..tracking import Tracked

SIGN = np.uint64(1 << 63)
DIGITS = np.arange(256, dtype=np.uint64)


class Residuals:
    """One shard's residuals for some outputs, sorted within each of `n_leaves` leaves."""

    def __init__(self, rows: Tracked, outputs: slice, n_leaves: int) -> None:
        leaves = rows.partition.copy_leaves().astype(np.min_scalar_type(n_leaves))
        order, weights = np.argsort(leaves, kind="stable"), rows.selection.weights
        bounds = pairwise(np.cumsum([0, *np.bincount(leaves, minlength=n_leaves)]))
        members = [order[start:stop] for start, stop in bounds]
        residuals = rows.selection.targets[:, outputs] - rows.raw[:, outputs]
        self.keys = [_ordered_bits(residuals[own].T) for own in members]
        self.weights = None if weights is None else [weights[own] for own in members]
        self.cumulated: list[Floats] | None = None

    def largest_weights(self) -> Floats:
        return np.array([own.max(initial=0) for own in self.weights or []])

    def sort(self, largest: Floats) -> None:
        """Sort the keys. Weights become integer shares of a leaf's largest, as in a local fit."""
        if self.weights is not None:
            self.cumulated = []
            for keys, weights, unit in zip(self.keys, self.weights, largest, strict=True):
                shares = np.floor(weights / unit * 2.0**23 + 0.5)[np.argsort(keys, axis=1)]
                self.cumulated.append(np.pad(shares.cumsum(axis=1), [(0, 0), (1, 0)]))
        for keys in self.keys:
            keys.sort(axis=1)

    def weigh(self, prefixes: Array, shift: int) -> Floats:
        """Return the weight up to the end of each digit after each leaf's and output's prefix."""
        ends = prefixes[:, :, np.newaxis] + (DIGITS << shift) + np.uint64((1 << shift) - 1)
        weights = np.empty(ends.shape)
        for leaf, k in np.ndindex(prefixes.shape):
            counts = np.searchsorted(self.keys[leaf][k], ends[leaf, k], side="right")
            weights[leaf, k] = counts if self.cumulated is None else self.cumulated[leaf][k, counts]
        return weights


def find_quantiles(
    weigh: Callable[[Array, int], Floats], n_leaves: int, quantiles: Floats
) -> Floats:
    """Return the least residuals with enough weight up to them, given all shards' `weigh`."""
    prefixes, wanted = np.zeros((n_leaves, len(quantiles)), dtype=np.uint64), None
    for shift in range(56, -1, -8):
        weights = weigh(prefixes, shift)
        wanted = weights[:, :, -1:] * quantiles[:, np.newaxis] if wanted is None else wanted
        prefixes = prefixes + (DIGITS[(weights >= wanted).argmax(axis=2)] << shift)
    return np.where(prefixes & SIGN, prefixes ^ SIGN, ~prefixes).view(np.float64)


def _ordered_bits(values: Floats) -> Array:
    """Return integers that sort as the values do."""
    bits = np.ascontiguousarray(values).view(np.uint64)
    return np.where(bits & SIGN, ~bits, bits | SIGN)
