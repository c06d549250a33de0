"""The boosting loop: one round of trees after another, on one set of training rows."""

from dataclasses import replace

import numpy as np

from .._core.trees import SPLIT_DTYPE
from ..heads import Head
from ..typing import Array
from .builder import Tree
from .forest import NODE_DTYPE, Forest
from .preparation import Prepared
from .settings import Settings
from .site import Site
from .tracking import Followed


class Booster:
    """Adds rounds to a prepared forest, at the learning rate `rate`.

    Attributes
    ----------
    train, held_out : Followed
        The training rows, and those that are only scored, or None.
    weights, weight_updates : list
        The weight of each round, the starting forest's included, and how often it has been set.
    """

    def __init__(
        self, site: Site, prepared: Prepared, head: Head, settings: Settings, rate: float
    ) -> None:
        self.site, self.head, self.settings, self.rate = site, head, settings, rate
        self.start, self.bins, train, held_out = prepared
        n_threads, max_leaves = settings.n_threads, settings.most_leaves(train.selection.n_rows)
        self.train = site.track(train, head, self.start, n_threads, max_leaves)
        self.held_out = (
            None
            if held_out is None
            else site.track(held_out, head, self.start, n_threads, max_leaves)
        )
        self.builder = site.builder(self.train, self.bins, settings, rate)
        self.first_loss = self.train.mean_loss()
        self.rounds: list[list[Tree]] = []
        self.weights: list[float] = self.start.weights.tolist()
        self.weight_updates: list[int] = self.start.weight_updates.tolist()

    @property
    def n_rounds(self) -> int:
        return len(self.weights)

    def add_round(self) -> None:
        """Fit a round of trees to the current gradients.

        With dropout (DART: Rashmi and Gilad-Bachrach, 2015) it is fitted without some k earlier
        rounds, and then shares their place: it gets rate / (k + rate) of it, and they the rest.
        """
        rate, dropped = self.rate, self._draw_dropped()
        if not dropped:
            self._grow(rate)
            return
        share = rate / (len(dropped) + rate)
        self.train.remember()
        self._add_again(self.train, dropped, -1.0)
        self.train.withhold(1 - share)
        self._grow(share)
        self.train.give_back()
        if self.held_out is not None:
            self._add_again(self.held_out, dropped, -share)
        for round in dropped:
            self.weights[round] *= 1 - share
            self.weight_updates[round] += 1

    def check_converging(self) -> None:
        """Refuse a model whose training loss has run away."""
        loss = self.train.mean_loss()
        largest = np.abs(self.rounds[-1][0].values).max() if self.rounds else 0
        is_rounding = largest < 1e-9 * (1 + np.abs(self.start.baseline).max())
        size = max(abs(self.first_loss), self.train.loss_unit or 0)
        if not (loss - self.first_loss <= 3 * size or is_rounding):
            raise ValueError(
                f"Training diverged: the loss rose from {self.first_loss:.3g} to {loss:.3g}. "
                "Lower learning_rate."
            )

    def forest(self, weights: list[float], weight_updates: list[int]) -> Forest:
        """Return the forest as it was when its rounds had these weights."""
        start, rounds = self.start, self.rounds[: len(weights) - self.start.n_rounds]
        trees = [tree for round in rounds for tree in round]
        splits = np.frombuffer(b"".join(tree.splits.tobytes() for tree in trees), SPLIT_DTYPE)
        return replace(
            start,
            splits=np.concatenate([start.splits, self._to_nodes(splits)]),
            n_splits=np.array([*start.n_splits, *(len(tree.splits) for tree in trees)], np.intp),
            values=np.concatenate([start.values, *(tree.values for tree in trees)]),
            counts=np.concatenate([start.counts, *(tree.counts for tree in trees)]),
            weights=np.array(weights, dtype=np.float64),
            weight_updates=np.array(weight_updates, dtype=np.intp),
        )

    def _grow(self, weight: float) -> None:
        trees = []
        for output, tree in enumerate(self.builder.grow(self.n_rounds)):
            self.train.add_tree(tree.splits, tree.values, output, weight)
            if self.held_out is not None:
                self.held_out.add_tree(tree.splits, tree.values, output, weight)
            trees.append(tree)
        self.rounds.append(trees)
        self.weights.append(weight)
        self.weight_updates.append(1)

    def _draw_dropped(self) -> list[int]:
        if not self.settings.dropout_rate:
            return []
        draws = np.random.default_rng([self.settings.seed, self.n_rounds, 1]).random(self.n_rounds)
        return np.flatnonzero(draws < self.settings.dropout_rate).tolist()

    def _add_again(self, rows: Followed, rounds: list[int], factor: float) -> None:
        for round in rounds:
            weight = factor * self.weights[round]
            if round < self.start.n_rounds:
                rows.add_old_round(round, weight)
                continue
            for output, tree in enumerate(self.rounds[round - self.start.n_rounds]):
                rows.add_tree(tree.splits, tree.values, output, weight)

    def _to_nodes(self, splits: Array) -> Array:
        """Restate splits in terms of columns and values, rather than features and bins."""
        nodes = np.zeros(len(splits), NODE_DTYPE)
        for name in ("leaf", "also_right", "gain"):
            nodes[name] = splits[name]
        nodes["feature"] = self.bins.sources[splits["feature"]]
        thresholds = self.bins.thresholds(splits["feature"], splits["last_left"])
        nodes["threshold"] = np.where(splits["categorical"], np.nan, thresholds)
        return nodes
