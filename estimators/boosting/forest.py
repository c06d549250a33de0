"""A fitted ensemble, as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._core.trees import MOST_BINS, MOST_LEVELS, SPLIT_DTYPE, Edges, Features, Predictor, Trees
from ..inputs import Table
from ..record import Record
from ..typing import Array, Floats, Integers
from .statistics import Statistics

NODE_DTYPE = np.dtype(
    [
        ("leaf", "<i4"),  # that the split divides; the tree's j-th split creates leaf j + 1
        ("feature", "<i4"),
        ("threshold", "<f8"),  # greater values go to the new leaf; NaN for a categorical
        ("also_right", "<u8"),  # bit 0 sends missing values there, and bit 1 + k level k
        ("gain", "<f8"),
    ]
)
STAGED_TREES = 32  # whose leaves are found in one pass over X
MOST_EDGES = MOST_BINS - 1
LEVEL_EDGES = np.arange(MOST_LEVELS - 1) + 0.5  # put level k in bin 1 + k


@dataclass(frozen=True, eq=False)
class Forest(Record):
    """Rounds of trees. A round has one tree for each output, or one tree for all of them.

    Attributes
    ----------
    baseline : ndarray of shape (n_outputs,)
        The raw score before any tree.
    n_columns : int
        Of X. The features that splits name are these, then the columns that `statistics` derives.
    statistics : Statistics
        Of the categoricals with many levels.
    splits, n_splits : ndarray
        The trees' splits, of `NODE_DTYPE` and end to end, and how many each tree has.
    values, counts : ndarray
        For each leaf, end to end: its row of unweighted values, and its number of training rows.
    weights, weight_updates : ndarray of shape (n_rounds,)
        What multiplies each round's values, and how often that has been set.
    """

    baseline: Floats
    n_columns: int
    statistics: Statistics
    splits: Array
    n_splits: Integers
    values: Floats
    counts: Array
    weights: Floats
    weight_updates: Integers

    @classmethod
    def empty(cls, baseline: Floats, n_columns: int, statistics: Statistics, shared: bool) -> Self:
        """Return a forest with no rounds."""
        splits, values = np.empty(0, NODE_DTYPE), np.empty((0, len(baseline) if shared else 1))
        none, counts = np.empty(0, np.intp), np.empty(0, np.uint32)
        return cls(baseline, n_columns, statistics, splits, none, values, counts, np.empty(0), none)

    @property
    def n_rounds(self) -> int:
        return len(self.weights)

    @property
    def n_rows(self) -> int:
        """The most rows that any tree was trained on."""
        return int(np.add.reduceat(self.counts, self._first_leaves).max()) if self.n_rounds else 0

    @property
    def width(self) -> int:
        """Outputs per tree."""
        return int(self.values.shape[1])

    @property
    def trees_per_round(self) -> int:
        return len(self.baseline) // self.width

    @property
    def tree_weights(self) -> Floats:
        return np.repeat(self.weights, self.trees_per_round)

    @cached_property
    def origins(self) -> Integers:
        """The two columns of X behind each feature; the same twice unless it describes a pair."""
        own = np.repeat(np.arange(self.n_columns), 2).reshape(-1, 2)
        return np.concatenate([own, self.statistics.origins])

    def first(self, n_rounds: int) -> Self:
        """Return the forest of the first rounds alone."""
        n_splits = self.n_splits[: n_rounds * self.trees_per_round]
        n_leaves = int(n_splits.sum()) + len(n_splits)
        return replace(
            self,
            splits=self.splits[: n_splits.sum()],
            n_splits=n_splits,
            values=self.values[:n_leaves],
            counts=self.counts[:n_leaves],
            weights=self.weights[:n_rounds],
            weight_updates=self.weight_updates[:n_rounds],
        )

    def usage(self) -> tuple[Integers, Floats]:
        """Return, for each column of X, the number of splits that read it and their weighted gain.

        A split on a pair counts for both columns, and gives each half of its gain.
        """
        first, second = self.origins[self.splits["feature"]].T
        halves = self.splits["gain"] * np.repeat(self.tree_weights, self.n_splits) / 2
        counts = np.bincount(np.append(first, second[first != second]), minlength=self.n_columns)
        gains = np.bincount(np.append(first, second), np.tile(halves, 2), self.n_columns)
        return counts, gains.astype(np.float64)

    def features(self, table: Table, n_threads: int) -> Features:
        """Return a table's columns and those derived from them."""
        derived = self.statistics.derive(table, n_threads)
        return Features(table.values, table.n_rows, table.n_columns, derived)

    def raw_scores(self, table: Table, n_threads: int) -> Floats:
        """Return the baseline plus all the trees, with shape (n_rows, n_outputs)."""
        return self.predictor.scores(self.features(table, n_threads), self.baseline, n_threads)

    def staged_scores(self, table: Table, n_threads: int) -> Iterator[Floats]:
        """Yield `raw_scores` after each round."""
        features = self.features(table, n_threads)
        raw = np.tile(self.baseline, (table.n_rows, 1))
        step = -(-STAGED_TREES // self.trees_per_round)
        for first in range(0, self.n_rounds, step):
            rounds = np.arange(first, min(first + step, self.n_rounds))
            leaves = self.find_leaves(features, rounds, n_threads)
            for i, round in enumerate(rounds.tolist()):
                raw = raw + self.weights[round] * self.round_values(round, leaves[:, i])
                yield raw.copy()

    def find_leaves(self, features: Features, rounds: Integers, n_threads: int) -> Array:
        """Return the leaves, with shape (n_rows, len(rounds), trees_per_round)."""
        trees = self._trees_of(rounds)
        leaves = self.predictor.find_leaves(features, trees.ravel(), n_threads)
        return leaves.reshape(features.n_rows, *trees.shape)

    def round_values(self, round: int, leaves: Array) -> Floats:
        """Return one round's unweighted values, given leaves of shape (n_rows, trees_per_round)."""
        places = self._first_leaves[self._trees_of(np.array([round]))] + leaves
        return self.values[places].reshape(len(leaves), len(self.baseline))

    @cached_property
    def predictor(self) -> Predictor:
        """The compiled form, which bins by just the thresholds that the splits use."""
        splits, sources, edges = _rebin(self.splits)
        n_trees = len(self.n_splits)
        return Predictor(
            Trees(splits, np.append(0, np.cumsum(self.n_splits))),
            edges,
            sources,
            self.values * np.repeat(self.tree_weights, self.n_splits + 1)[:, np.newaxis],
            np.arange(n_trees) % self.trees_per_round,
            len(self.origins),
            len(self.baseline),
        )

    @cached_property
    def _first_leaves(self) -> Integers:
        return np.cumsum(self.n_splits + 1) - (self.n_splits + 1)

    def _trees_of(self, rounds: Integers) -> Integers:
        return rounds[:, np.newaxis] * self.trees_per_round + np.arange(self.trees_per_round)


def _rebin(nodes: Array) -> tuple[Array, Integers, Edges]:
    """Return the splits in terms of new features, the column of each feature, and its edges.

    A column with more thresholds than a byte can tell apart, as after a warm start on other
    rows, becomes several features.
    """
    categorical = np.isnan(nodes["threshold"])
    with_levels = np.unique(nodes["feature"][categorical])
    columns = np.concatenate([nodes["feature"], np.repeat(with_levels, len(LEVEL_EDGES))])
    thresholds = np.where(categorical, LEVEL_EDGES[0], nodes["threshold"])
    thresholds = np.concatenate([thresholds, np.tile(LEVEL_EDGES, len(with_levels))])
    values, value_numbers = np.unique(thresholds, return_inverse=True)
    keys, edge_numbers = np.unique(
        columns * np.int64(len(values)) + value_numbers, return_inverse=True
    )
    columns, value_numbers = np.divmod(keys, max(len(values), 1))
    ranks = (np.arange(len(keys)) - np.searchsorted(columns, columns)) % MOST_EDGES
    features = np.cumsum(ranks == 0) - 1
    splits = np.zeros(len(nodes), SPLIT_DTYPE)
    own = edge_numbers[: len(nodes)]
    splits["leaf"], splits["also_right"] = nodes["leaf"], nodes["also_right"]
    splits["feature"], splits["categorical"] = features[own], categorical
    splits["last_left"] = np.where(categorical, MOST_BINS, ranks[own] + 1)
    return splits, columns[ranks == 0], Edges(values[value_numbers], np.bincount(features))
