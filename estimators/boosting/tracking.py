"""Rows whose raw scores follow a forest as it grows."""

import numpy as np

from .._core.losses import Likelihood
from .._core.trees import Features, Partition, Scores
from ..heads import Head
from ..heads.statistics import weighted_mean
from ..typing import Array, Floats
from .forest import Forest
from .preparation import Binned
from .settings import Settings


class Tracked:
    """Binned rows, with raw scores that begin at those of `start`. `max_leaves` bounds new trees.

    Attributes
    ----------
    drift : ndarray of shape (n_outputs,)
        What `recentre` has added to the raw scores.
    loss_unit : float or None
        What a difference in the loss is judged against, if not the loss itself. A log likelihood
        has an arbitrary zero, and half a nat is to it what the whole squared error is to that.
    """

    def __init__(
        self,
        binned: Binned,
        head: Head,
        start: Forest,
        settings: Settings,
        max_leaves: int,
    ) -> None:
        selection, derived, columns = binned
        table, n_threads = selection.table, settings.n_threads
        self.selection, self.head, self.start, self.n_threads = selection, head, start, n_threads
        self.features = Features(table.values, table.n_rows, table.n_columns, derived)
        self.rows = slice(None) if selection.rows is None else selection.rows
        self.raw = selection.constant_raw(head, start.baseline)
        if start.n_rounds:
            self.raw = self._resume()
        self.loss = head.compiled_loss()
        self.scores = Scores(self.loss, selection.targets, self.raw, selection.weights, n_threads)
        self.partition = Partition(columns, max_leaves, n_threads)
        self.drift = np.zeros(self.raw.shape[1])
        self.loss_unit = 0.5 if isinstance(self.loss, Likelihood) else None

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

    def recentre(self) -> None:
        """Move the spreads of held-out rows towards the level that calibration would give them."""
        self.scores.recentre(self.head.spreads.start, self.head.spreads.stop, self.drift)

    def mean_spread(self) -> Floats:
        """Return the mean of each output that is a spread, and zero for the others."""
        means, spreads = np.zeros(self.raw.shape[1]), self.head.spreads
        means[spreads] = weighted_mean(self.raw[:, spreads], self.selection.weights)
        return means

    def _resume(self) -> Floats:
        """Add the old trees in training's own order, so that a warm start rounds as one fit."""
        table = self.selection.table
        raw = np.zeros((table.n_rows, self.raw.shape[1]))
        raw[self.rows] = self.raw
        self.start.predictor.add_scores(self.features, raw, self.n_threads)
        return raw[self.rows]
