"""A forest as ONNX nodes."""

from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from ..export import Exportable
from ..typing import Array, Floats, Integers
from .branches import link_nodes
from .forest import Forest
from .statistics import Statistics

if TYPE_CHECKING:
    from ..export.columns import Columns
    from ..export.graph import Graph, Value

BRANCH_LEQ, BRANCH_MEMBER = 0, 6
GATHERED_TREES = 16  # whose vectors are held in memory at once


class TreeExport(Exportable):
    """One `TreeEnsemble` in float64, so that every value falls on the same side as in `predict`."""

    _forest: Forest

    def _raw_nodes(self, graph: "Graph", columns: "Columns") -> "Value":
        forest = self._forest
        n_trees, n_leaves = len(forest.n_splits), len(forest.values)
        trees = np.repeat(np.arange(n_trees), forest.n_splits + 1)
        values = forest.values * forest.tree_weights[trees, np.newaxis]
        if forest.width == 1:
            outputs = trees % forest.trees_per_round
            return _ensemble(forest, columns, outputs, values[:, 0]) + forest.baseline
        # A leaf of that operator has one number, so each tree reports its leaf instead.
        leaves = _ensemble(forest, columns, trees, np.arange(n_leaves, dtype=float)).cast(np.int64)
        table, raw = graph.constant(values), graph.constant(forest.baseline)
        for some in np.split(np.arange(n_trees), range(GATHERED_TREES, n_trees, GATHERED_TREES)):
            raw += table.then("Gather", leaves.take(some)).then("ReduceSum", [1], keepdims=0)
        return raw


def _ensemble(forest: Forest, columns: "Columns", targets: Integers, weights: Floats) -> "Value":
    """Return each target's sum of the weights of the leaves reached. The true branch is left."""
    roots, children = link_nodes(forest)
    n_splits, is_bare = len(children), roots >= len(children)
    # A tree without splits is written as one whose branches both lead to its leaf.
    children = np.concatenate([children, np.repeat(roots[is_bare], 2).reshape(-1, 2)])
    roots[is_bare] = np.arange(n_splits, len(children))
    splits = np.append(forest.splits, np.zeros(is_bare.sum(), forest.splits.dtype))
    is_leaf, by_subset = children >= n_splits, np.isnan(splits["threshold"])
    places = children - n_splits * is_leaf
    features, feature_ids = _features(forest.statistics, columns, splits["feature"], by_subset)
    members = _left_codes(splits[by_subset], columns)
    return features.then(
        "TreeEnsemble",
        n_targets=int(targets.max()) + 1,
        tree_roots=roots.tolist(),
        nodes_featureids=feature_ids.tolist(),
        nodes_modes=np.where(by_subset, BRANCH_MEMBER, BRANCH_LEQ).astype(np.uint8),
        nodes_splits=np.where(by_subset, 0.0, splits["threshold"]),
        nodes_missing_value_tracks_true=((splits["also_right"] & 1 == 0) * 1).tolist(),
        membership_values=members if len(members) else None,
        nodes_truenodeids=places[:, 0].tolist(),
        nodes_trueleafs=(is_leaf[:, 0] * 1).tolist(),
        nodes_falsenodeids=places[:, 1].tolist(),
        nodes_falseleafs=(is_leaf[:, 1] * 1).tolist(),
        leaf_targetids=targets.tolist(),
        leaf_weights=weights,
    )


def _left_codes(splits: Array, columns: "Columns") -> Floats:
    """List the codes that each subset split sends left, with NaN after each split's."""
    codes = np.arange(64, dtype=np.uint64)
    n_levels = np.array([len(columns.schema.levels[j]) for j in splits["feature"].tolist()])
    goes_left = (splits["also_right"][:, np.newaxis] >> codes & 1 == 0) & (
        codes <= n_levels[:, np.newaxis]
    )
    _, places = np.nonzero(np.column_stack([goes_left, np.ones(len(splits), bool)]))
    return np.append(codes, np.nan)[places]


def _features(
    statistics: Statistics, columns: "Columns", read: Array, by_subset: Array
) -> tuple["Value", Integers]:
    """Return a matrix of the features that splits read, and each split's column in it."""
    schema, graph = columns.schema, columns.graph
    keys, places = np.unique(2 * read.astype(np.int64) + by_subset, return_inverse=True)
    used = [divmod(key, 2) for key in keys.tolist()]

    def source(feature: tuple[int, int]) -> tuple[str, int]:
        if feature[0] >= schema.n_columns:
            return "cross", (feature[0] - schema.n_columns) // statistics.values.shape[1]
        return ("levels", feature[0]) if feature[0] in schema.levels else ("numbers", 0)

    parts = []
    for (kind, number), run in groupby(used, source):
        features, as_subsets = np.array(list(run)).T
        if kind == "numbers":
            parts.append(columns.numbers(features.tolist()))
        elif kind == "levels":  # subsets test the code; thresholds, the level's position or NaN
            codes = np.arange(len(schema.levels[number]) + 1.0)[:, np.newaxis]
            table = np.where(as_subsets, codes, np.where(codes > 0, codes - 1, np.nan))
            parts.append(graph.look_up(table, columns.codes(number)))
        else:
            wanted = (features - schema.n_columns) % statistics.values.shape[1]
            parts.append(_derived(statistics, statistics.crosses[number], wanted, columns))
    return graph.side_by_side(parts), places


def _derived(statistics: Statistics, cross: Array, wanted: Integers, columns: "Columns") -> "Value":
    """Return some of a cross's statistics, which are zeros for a key that training did not see."""
    first, second, radix, base = cross.tolist()
    keys = statistics.keys - base
    is_own = (keys >= 0) & (keys < (len(columns.schema.levels[first]) + 1) * radix)
    key = columns.codes(first)
    if second >= 0:
        key = key * radix + columns.codes(second)
    table = np.pad(statistics.values[is_own][:, wanted], [(1, 0), (0, 0)])
    return columns.graph.look_up(table, key.position_in(keys[is_own])).cast(np.float64)
