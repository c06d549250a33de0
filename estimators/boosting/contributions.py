"""Shapley values of a forest: who the players are, and what an unknown one stands for."""

from weakref import WeakKeyDictionary

import numpy as np

from .._core.trees import Explainer
from ..contributions import Explainable
from ..inputs import Table
from ..typing import Floats
from .branches import link_nodes, sum_below
from .forest import Forest

# Built at a forest's first explanation and dropped with it, so it is never fitted state.
_prepared: WeakKeyDictionary[Forest, tuple[Explainer, Floats]] = WeakKeyDictionary()


class TreeContributions(Explainable):
    """Path-dependent TreeSHAP, in which a column and the statistics of its levels are one player.

    A pair of columns with statistics is a further player, whose value they share equally.
    """

    _forest: Forest

    def _fill_contributions(self, table: Table, terms: Floats) -> None:
        forest, n_threads = self._forest, self._n_threads()
        if forest not in _prepared:
            _prepared[forest] = _prepare(forest)
        explainer, baseline = _prepared[forest]
        explainer.add_terms(forest.features(table, n_threads), terms, n_threads)
        terms[:, :, -1] = baseline


def _prepare(forest: Forest) -> tuple[Explainer, Floats]:
    """Return the forest's explainer, and its raw scores when no player is known."""
    roots, children = link_nodes(forest)
    counts = np.maximum(forest.counts, 1.0)
    covers = sum_below(roots, children, counts)
    shares = covers[children] / covers[: len(children), np.newaxis]
    first, second = forest.origins[forest.splits["feature"]].T
    keys, players = np.unique(first * forest.n_columns + second, return_inverse=True)
    columns = np.column_stack(np.divmod(keys, forest.n_columns))
    weights = np.repeat(forest.tree_weights / covers[roots], forest.n_splits + 1) * counts
    means = sum_below(roots, children, forest.values * weights[:, np.newaxis])[roots]
    baseline = forest.baseline + means.reshape(-1, len(forest.baseline)).sum(axis=0)
    return Explainer(forest.predictor, shares, players, columns), baseline
