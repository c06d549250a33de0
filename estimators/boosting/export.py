"""A forest as ONNX nodes.

Every split becomes `feature <= threshold`, and a subset of levels becomes a feature of zeros and
ones. `TreeEnsemble` has a test of membership, but onnxruntime 1.22 and onnx's own evaluator both
get it wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..export import Exportable
from ..typing import Array, Floats, Integers
from .branches import link_nodes
from .forest import Forest

if TYPE_CHECKING:
    from ..export.columns import Columns
    from ..export.graph import Graph, Value

# These two bound the memory that a row takes at run time.
SUBSETS_AT_ONCE = 512
VECTORS_AT_ONCE = 16
# onnxruntime 1.22 takes a root for a leaf if its children, a split and a leaf, have the same
# number. Two unused leaves in front keep those numbers apart.
SPARE_LEAVES = 2


class TreeExport(Exportable):
    """`TreeEnsemble` in float64, so that every value falls on the same side as in `predict`."""

    _forest: Forest

    def _raw_nodes(self, graph: "Graph", columns: "Columns") -> "Value":
        raw = graph.constant(self._forest.baseline)
        for part in _Writer(self._forest, columns).scores():
            raw += part
        return raw


@dataclass
class _Writer:
    """Writes runs of consecutive trees, which share the features that have thresholds."""

    forest: Forest
    columns: "Columns"

    def __post_init__(self) -> None:
        splits = self.forest.splits
        self.starts = np.append(0, np.cumsum(self.forest.n_splits))
        self.roots, self.children = link_nodes(self.forest)
        self.by_subset = np.isnan(splits["threshold"])
        ordered = np.unique(splits["feature"][~self.by_subset])
        self.ordered = ordered if len(ordered) else np.array([0])  # a run may split on nothing

    def scores(self) -> Iterator["Value"]:
        """Yield matrices whose sum is that of the trees."""
        forest = self.forest
        n_subsets = np.append(0, np.cumsum(self.by_subset))[self.starts[1:]]
        runs = n_subsets // SUBSETS_AT_ONCE
        bounds = [*np.unique(runs, return_index=True)[1].tolist(), len(runs)]
        for first, stop in pairwise(bounds):
            trees = np.repeat(np.arange(first, stop), forest.n_splits[first:stop] + 1)
            values = forest.values[self.starts[first] + first : self.starts[stop] + stop]
            values = values * forest.tree_weights[trees, np.newaxis]
            if forest.width == 1:
                n_outputs = len(forest.baseline)
                yield self._ensemble(first, stop, n_outputs, trees % n_outputs, values[:, 0])
            else:
                yield from self._vectors(first, stop, trees, values)

    def _vectors(self, first: int, stop: int, trees: Integers, values: Floats) -> Iterator["Value"]:
        """A leaf of the operator holds one number, so each tree reports its leaf instead."""
        n_trees, numbers = stop - first, np.arange(len(values), dtype=np.float64)
        leaves = self._ensemble(first, stop, n_trees, trees - first, numbers).cast(np.int64)
        table = self.columns.graph.constant(values)
        for some in np.split(np.arange(n_trees), range(VECTORS_AT_ONCE, n_trees, VECTORS_AT_ONCE)):
            yield table.then("Gather", leaves.take(some)).then("ReduceSum", [1], keepdims=0)

    def _ensemble(
        self, first: int, stop: int, n_targets: int, targets: Integers, weights: Floats
    ) -> "Value":
        """Return each target's sum of the weights of the leaves reached. True is to the left."""
        own = slice(self.starts[first], self.starts[stop])
        splits, roots = self.forest.splits[own], self.roots[first:stop]
        features, feature_ids = self._features(splits)
        children, is_bare = self.children[own], roots >= len(self.children)
        # A tree without splits gets one that sends every row left, to its leaf.
        trivial = np.zeros(is_bare.sum(), splits.dtype)
        trivial["threshold"] = np.inf
        first_leaf = len(self.children) + own.start + first - SPARE_LEAVES
        ends = np.column_stack([roots[is_bare], np.full(len(trivial), first_leaf)])
        roots = np.where(is_bare, len(splits) + is_bare.cumsum() - 1, roots - own.start)
        is_leaf = np.vstack([children >= len(self.children), np.ones_like(ends)])
        places = np.vstack([children, ends]) - np.where(is_leaf, first_leaf, own.start)
        splits = np.append(splits, trivial)
        return features.then(
            "TreeEnsemble",
            n_targets=n_targets,
            tree_roots=roots.tolist(),
            nodes_featureids=np.pad(feature_ids, (0, len(trivial))).tolist(),
            nodes_modes=np.zeros(len(splits), np.uint8),  # BRANCH_LEQ
            nodes_splits=np.where(np.isnan(splits["threshold"]), 0.5, splits["threshold"]),
            nodes_missing_value_tracks_true=(~splits["also_right"] & 1).tolist(),
            nodes_truenodeids=places[:, 0].tolist(),
            nodes_trueleafs=is_leaf[:, 0].tolist(),
            nodes_falsenodeids=places[:, 1].tolist(),
            nodes_falseleafs=is_leaf[:, 1].tolist(),
            leaf_targetids=np.pad(targets, (SPARE_LEAVES, 0)).tolist(),
            leaf_weights=np.pad(weights, (SPARE_LEAVES, 0)),
        )

    def _features(self, splits: Array) -> tuple["Value", Integers]:
        """Return a matrix of what the splits compare, and each split's column in it."""
        parts, width = list(self._ordered_features), len(self.ordered)
        places = np.searchsorted(self.ordered, splits["feature"])
        by_subset = np.isnan(splits["threshold"])
        for column in np.unique(splits["feature"][by_subset]).tolist():
            own = by_subset & (splits["feature"] == column)
            subsets, numbers = np.unique(splits["also_right"][own], return_inverse=True)
            codes = np.arange(len(self.columns.schema.levels[column]) + 1, dtype=np.uint64)
            goes_right = (subsets >> codes[:, np.newaxis] & 1).astype(bool)
            parts.append(self.columns.codes(column).rows_of(goes_right).cast(np.float64))
            places[own] = width + numbers
            width += len(subsets)
        return self.columns.graph.side_by_side(parts), places

    @cached_property
    def _ordered_features(self) -> list["Value"]:
        """The features with thresholds, as matrices: numbers, positions of levels, statistics."""
        schema, width = self.columns.schema, self.forest.statistics.values.shape[1]

        def source(feature: int) -> tuple[str, int]:
            if feature >= schema.n_columns:
                return "cross", (feature - schema.n_columns) // width
            return ("levels", feature) if feature in schema.levels else ("numbers", 0)

        parts = []
        for (kind, number), run in groupby(self.ordered.tolist(), source):
            if kind == "numbers":
                parts.append(self.columns.numbers(list(run)))
            elif kind == "levels":
                positions = np.append(np.nan, np.arange(len(schema.levels[number])))
                parts.append(self.columns.codes(number).rows_of(positions[:, np.newaxis]))
            else:
                parts.append(
                    self._statistics(number, [(j - schema.n_columns) % width for j in run])
                )
        return parts

    def _statistics(self, cross: int, wanted: list[int]) -> "Value":
        """Return some of a cross's statistics, which are zeros for a key unseen in training."""
        statistics, columns = self.forest.statistics, self.columns
        first, second, radix, base = statistics.crosses[cross].tolist()
        keys = statistics.keys - base
        is_own = (keys >= 0) & (keys < (len(columns.schema.levels[first]) + 1) * radix)
        key = columns.codes(first)
        if second >= 0:
            key = key * radix + columns.codes(second)
        table = np.pad(statistics.values[is_own][:, wanted], [(1, 0), (0, 0)])
        return key.position_in(keys[is_own]).rows_of(table).cast(np.float64)
