"""Rows whose raw scores follow a forest as it grows."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from .._core.losses import Likelihood
from .._core.trees import Features, Partition, Scores
from ..heads import Head
from ..heads.calibration import HeldOut
from ..heads.statistics import weighted_mean
from ..typing import Array, Floats, Integers
from .forest import Forest
from .preparation import Binned
from .selection import Selected


class Followed(Protocol):
    """Tracked rows, wherever they are; see `Tracked`. `scored` needs a step of `least_step`."""

    head: Head
    start: Forest
    loss_unit: float | None
    least_step: int

    @property
    def selection(self) -> Selected: ...
    def add_tree(self, splits: Array, values: Floats, output: int, weight: float) -> None: ...
    def add_old_round(self, round: int, weight: float) -> None: ...
    def remember(self) -> None: ...
    def withhold(self, share: float) -> None: ...
    def give_back(self) -> None: ...
    def mean_loss(self, max_cells: int = 0) -> float: ...
    def calibrated_loss(self) -> float: ...
    def mean_spread(self) -> Floats: ...
    def scored(self, step: int) -> HeldOut: ...


def loss_unit_of(head: Head) -> float | None:
    """Return what a difference in the loss is judged against, if not the loss itself.

    A log likelihood has an arbitrary zero, and half a nat is to it what the whole squared error is
    to that.
    """
    return 0.5 if isinstance(head.compiled_loss(), Likelihood) else None


def calibrated_loss(scores: Scores, head: Head, drift: Floats) -> float:
    """Move spreads towards their calibrated level, add that to `drift`, and return a tamed loss."""
    scores.recentre(head.spreads.start, head.spreads.stop, drift)
    return scores.tamed_loss()


class Tracked:
    """Binned rows, with raw scores that begin at those of `start`. `max_leaves` bounds new trees.

    Attributes
    ----------
    drift : ndarray of shape (n_outputs,)
        What `calibrated_loss` has added to the raw scores.
    is_routed : bool
        Whether the rows are already in the leaves of the next tree to be added.
    """

    least_step = 1

    def __init__(
        self, binned: Binned, head: Head, start: Forest, n_threads: int, max_leaves: int
    ) -> None:
        selection, self.pieces, self.columns = binned
        self.selection, self.head, self.start, self.n_threads = selection, head, start, n_threads
        self.raw = selection.constant_raw(head, start.baseline)
        if start.n_rounds:
            self._resume()
        self.loss, self.loss_unit = head.compiled_loss(), loss_unit_of(head)
        self.scores = Scores(self.loss, selection.targets, self.raw, selection.weights, n_threads)
        self.partition, self.is_routed = Partition(self.columns, max_leaves, n_threads), False
        self.drift = np.zeros(self.raw.shape[1])

    def add_tree(self, splits: Array, values: Floats, output: int, weight: float) -> None:
        """Add a tree that was grown on these bins."""
        if not self.is_routed:
            self.partition.route(splits)
        self.scores.add(self.partition, values, output, weight)
        self.is_routed = False

    def add_old_round(self, round: int, weight: float) -> None:
        """Add a round of the starting forest, whose thresholds need not be edges of these bins."""
        for features, rows, raw in self._by_piece():
            leaves = self.start.find_leaves(features, np.array([round]), self.n_threads)
            raw += weight * self.start.round_values(round, leaves[rows, 0])

    def remember(self) -> None:
        """Note the raw scores, before rounds are dropped."""
        self._aside = self.raw.copy()

    def withhold(self, share: float) -> None:
        """Set aside a share of what has been dropped since then."""
        self._aside = (self._aside - self.raw) * share

    def give_back(self) -> None:
        """Add what was set aside."""
        self.raw += self._aside

    def mean_loss(self, max_cells: int = 0) -> float:
        """Return the loss, in proportion to the head's, from at most about `max_cells` if set."""
        if self.loss is None:
            return self.head.mean_loss(self.selection.targets, self.raw, self.selection.weights)
        return self.scores.mean_loss(max_cells)

    def calibrated_loss(self) -> float:
        """Return the loss of held-out rows about as it will be once they are calibrated."""
        return calibrated_loss(self.scores, self.head, self.drift)

    def mean_spread(self) -> Floats:
        """Return the mean of each output that is a spread, and zero for the others."""
        means, spreads = np.zeros(self.raw.shape[1]), self.head.spreads
        means[spreads] = weighted_mean(self.raw[:, spreads], self.selection.weights)
        return means

    def scored(self, step: int) -> HeldOut:
        """Return one row in `step`, with the raw scores that the forest gives it."""
        targets, weights = self.selection.targets, self.selection.weights
        raw = self.raw[::step] - self.drift
        return HeldOut(targets[::step], raw, None if weights is None else weights[::step])

    def _resume(self) -> None:
        """Add the old trees in training's own order, so that a warm start rounds as one fit."""
        for features, rows, raw in self._by_piece():
            whole = np.zeros((features.n_rows, raw.shape[1]))
            whole[rows] = raw
            self.start.predictor.add_scores(features, whole, self.n_threads)
            raw[:] = whole[rows]

    def _by_piece(self) -> Iterator[tuple[Features, Integers | slice, Floats]]:
        """Yield each piece's table, its rows there, and a view of their raw scores."""
        stops = np.cumsum([piece.n_rows for piece in self.pieces])
        for piece, raw in zip(self.pieces, np.split(self.raw, stops[:-1]), strict=True):
            yield piece.features(), slice(None) if piece.rows is None else piece.rows, raw
