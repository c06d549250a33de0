"""The boosting loop: one round of trees after another, on one set of training rows."""

from dataclasses import replace

import numpy as np

from .._core.trees import MOST_BINS, MOST_LEVELS, SPLIT_DTYPE, Columns
from ..heads import Head
from ..inputs import Schema
from ..typing import Array, Floats, Integers
from .binning import learn_bins, select_rows
from .builder import Builder, Tree
from .forest import NODE_DTYPE, Forest
from .selection import Selection
from .settings import Settings
from .statistics import has_many_levels, learn_statistics, plan_statistics
from .tracking import Tracked

ROWS_PER_LEVEL = 10


class Booster:
    """Adds rounds to the forest `start`, or to the best constant if that is None.

    Attributes
    ----------
    train : Tracked
        The training rows.
    weights, weight_updates : list
        The weight of each round, the starting forest's included, and how often it has been set.
    """

    def __init__(
        self, train: Selection, schema: Schema, head: Head, settings: Settings, start: Forest | None
    ) -> None:
        self.head, self.settings = head, settings
        self.start, self.derived = _prepare_start(train, schema, head, settings, start)
        self.max_leaves = settings.most_leaves(train.n_rows)
        rows = select_rows(train.table, self.derived, train.rows)
        n_levels = _count_levels(schema, len(self.derived), train.n_rows)
        self.bins = learn_bins(
            rows, n_levels, settings.max_bins, settings.min_rows, settings.n_threads
        )
        columns = self.bins.apply(rows, settings.n_threads)
        self.train = self._track(train, self.derived, columns)
        self.builder = Builder(self.train, columns, self.bins, head, self.start, settings)
        self.first_loss = self.train.mean_loss()
        self.held_out: list[Tracked] = []
        self.rounds: list[list[Tree]] = []
        self.weights: list[float] = self.start.weights.tolist()
        self.weight_updates: list[int] = self.start.weight_updates.tolist()

    @property
    def n_rounds(self) -> int:
        return len(self.weights)

    def watch(self, selection: Selection) -> Tracked:
        """Follow the raw scores of rows that do not train. Call it before the first round."""
        derived, n_threads = self.derived, self.settings.n_threads
        if selection.table is not self.train.selection.table:
            derived = self.start.statistics.derive(selection.table, n_threads)
        columns = self.bins.apply(select_rows(selection.table, derived, selection.rows), n_threads)
        self.held_out.append(self._track(selection, derived, columns))
        return self.held_out[-1]

    def add_round(self) -> None:
        """Fit a round of trees to the current gradients.

        With dropout (DART: Rashmi and Gilad-Bachrach, 2015) it is fitted without some k earlier
        rounds, and then shares their place: it gets rate / (k + rate) of it, and they the rest.
        """
        rate, dropped = self.settings.learning_rate, self._draw_dropped()
        if not dropped:
            self._grow(rate)
            return
        share = rate / (len(dropped) + rate)
        before = self.train.raw.copy()
        self._add_again(self.train, dropped, -1.0)
        returned = (before - self.train.raw) * (1 - share)
        self._grow(share)
        self.train.raw += returned
        for rows in self.held_out:
            self._add_again(rows, dropped, -share)
        for round in dropped:
            self.weights[round] *= 1 - share
            self.weight_updates[round] += 1

    def check_converging(self) -> None:
        """Refuse a model whose training loss has run away."""
        loss = self.train.mean_loss()
        largest = np.abs(self.rounds[-1][0].values).max() if self.rounds else 0
        is_rounding = largest < 1e-9 * (1 + np.abs(self.start.baseline).max())
        if not (loss - self.first_loss <= 3 * abs(self.first_loss) or is_rounding):
            raise ValueError(
                f"Training diverged: the loss rose from {self.first_loss:.3g} to {loss:.3g}. "
                "Lower learning_rate."
            )

    def forest(self, weights: list[float], weight_updates: list[int]) -> Forest:
        """Return the forest as it was when its rounds had these weights."""
        start, rounds = self.start, self.rounds[: len(weights) - self.start.n_rounds]
        trees = [tree for round in rounds for tree in round]
        splits = np.frombuffer(b"".join(tree.splits.data for tree in trees), SPLIT_DTYPE)
        return replace(
            start,
            splits=np.concatenate([start.splits, self._to_nodes(splits)]),
            n_splits=np.array([*start.n_splits, *(len(tree.splits) for tree in trees)], np.intp),
            values=np.concatenate([start.values, *(tree.values for tree in trees)]),
            counts=np.concatenate([start.counts, *(tree.counts for tree in trees)]),
            weights=np.array(weights, dtype=np.float64),
            weight_updates=np.array(weight_updates, dtype=np.intp),
        )

    def _track(self, rows: Selection, derived: list[Array], columns: Columns) -> Tracked:
        return Tracked(
            rows, derived, columns, self.head, self.start, self.settings, self.max_leaves
        )

    def _grow(self, weight: float) -> None:
        trees = []
        for output, tree in enumerate(self.builder.grow(self.n_rounds)):
            self.train.add_tree(None, tree.values, output, weight)
            for rows in self.held_out:
                rows.add_tree(tree.splits, tree.values, output, weight)
            trees.append(tree)
        self.rounds.append(trees)
        self.weights.append(weight)
        self.weight_updates.append(1)

    def _draw_dropped(self) -> list[int]:
        if not self.settings.dropout_rate:
            return []
        draws = np.random.default_rng([self.settings.seed, self.n_rounds, 1]).random(self.n_rounds)
        return np.flatnonzero(draws < self.settings.dropout_rate).tolist()

    def _add_again(self, rows: Tracked, rounds: list[int], factor: float) -> None:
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


def _prepare_start(
    train: Selection, schema: Schema, head: Head, settings: Settings, start: Forest | None
) -> tuple[Forest, list[Array]]:
    """Return the forest to add to, with statistics of these rows, and their derived columns."""
    if start is None:
        baseline = head.baseline(train.targets, train.weights, train.offset)
    else:
        baseline = start.baseline

    def differentiate(rows: Selection) -> tuple[Floats, Floats]:
        return rows.level_derivatives(head, baseline)

    if start is None:
        may_pair = settings.constraints.may_interact if settings.pairs_levels else None
        plan = plan_statistics(train, schema, differentiate, may_pair, settings.seed)
        start = Forest.empty(baseline, schema.n_columns, plan, settings.shared)
    if train.n_rows < start.n_rows:  # statistics of fewer rows would mislead the old trees
        return start, start.statistics.derive(train.table, settings.n_threads)
    statistics, derived = learn_statistics(
        start.statistics, train, differentiate, settings.seed, settings.n_threads
    )
    return replace(start, statistics=statistics), derived


def _count_levels(schema: Schema, n_derived: int, n_rows: int) -> Integers:
    """Return each column's number of levels: 0 if it is numeric, and -1 if it is not split.

    Statistics miss a level that acts only together with other columns. So a categorical whose
    levels each have a bin and enough rows is also split itself: by subsets if it can be, and
    otherwise as a number.
    """
    n_levels = np.zeros(schema.n_columns + n_derived, dtype=np.intp)
    for column, levels in schema.levels.items():
        if not has_many_levels(schema, column):
            n_levels[column] = len(levels) or -1
        elif len(levels) > min(MOST_BINS, n_rows // ROWS_PER_LEVEL):
            n_levels[column] = -1
        elif len(levels) <= MOST_LEVELS:
            n_levels[column] = len(levels)
    if schema.offset_position is not None:
        n_levels[schema.offset_position] = -1
    return n_levels
