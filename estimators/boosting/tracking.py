"""Rows whose raw scores follow a forest as it grows."""

import numpy as np

from .._core.trees import Columns, Features, Partition, Scores
from ..heads import Head
from ..typing import Array, Floats
from .forest import Forest
from .selection import Selection
from .settings import Settings


class Tracked:
    """Selected rows, binned as `columns`, with raw scores that begin at those of `start`.

    `derived` are the statistics' columns for the whole table, and `max_leaves` bounds new trees.
    """

    def __init__(
        self,
        selection: Selection,
        derived: list[Array],
        columns: Columns,
        head: Head,
        start: Forest,
        settings: Settings,
        max_leaves: int,
    ) -> None:
        table, n_threads = selection.table, settings.n_threads
        self.selection, self.head, self.start, self.n_threads = selection, head, start, n_threads
        self.features = Features(table.values, table.n_rows, table.n_columns, derived)
        self.rows = slice(None) if selection.rows is None else selection.rows
        self.raw = selection.constant_raw(start.baseline)
        if start.n_rounds:
            self.raw = self._resume()
        self.loss = head.compiled_loss()
        self.scores = Scores(self.loss, selection.targets, self.raw, selection.weights, n_threads)
        self.partition = Partition(columns, max_leaves, n_threads)

    def add_tree(self, splits: Array | None, values: Floats, output: int, weight: float) -> None:
        """Add a tree that was grown on these bins. Without `splits`, the rows are in its leaves."""
        if splits is not None:
            self.partition.route(splits)
        self.scores.add(self.partition, values, output, weight)

    def add_old_round(self, round: int, weight: float) -> None:
        """Add a round of the starting forest, whose thresholds need not be edges of these bins."""
        leaves = self.start.find_leaves(self.features, np.array([round]), self.n_threads)
        self.raw += weight * self.start.round_values(round, leaves[self.rows, 0])

    def mean_loss(self, max_cells: int = 0) -> float:
        """Return the loss, in proportion to the head's, from at most about `max_cells` if set."""
        if self.loss is None:
            return self.head.mean_loss(self.selection.targets, self.raw, self.selection.weights)
        return self.scores.mean_loss(max_cells)

    def _resume(self) -> Floats:
        """Add the old trees in training's own order, so that a warm start rounds as one fit."""
        table = self.selection.table
        raw = np.zeros((table.n_rows, self.raw.shape[1]))
        raw[self.rows] = self.raw
        self.start.predictor.add_scores(self.features, raw, self.n_threads)
        return raw[self.rows]
