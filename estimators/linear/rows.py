"""The rows of a problem: all of them in a local fit, and one worker's share on a cluster."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._core.linear import Matrix, audit, column_energy, scores, squared_lengths
from .._core.losses import Loss, Softmax
from .._core.losses.classification import MarginLoss
from .._core.losses.regression import ResidualLoss
from ..typing import Floats, Integers

SCALE_ROWS = 2048  # enough to tell the scale of a dense column


class Extent(NamedTuple):
    """The size of a matrix, which is all that costs depend on."""

    n_rows: int
    n_entries: int
    n_columns: int
    is_sparse: bool


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows with their loss. Row weights are positive, and `offset` is shaped like `y`.

    A worker's share may be empty.
    """

    X: Matrix
    loss: Loss
    y: Floats
    row_weights: Floats | None
    offset: Floats | None

    @property
    def n_outputs(self) -> int:
        return int(self.y.shape[1])

    @cached_property
    def is_coupled(self) -> bool:
        return isinstance(self.loss, Softmax)

    @cached_property
    def has_corner(self) -> bool:
        return isinstance(self.loss, MarginLoss | ResidualLoss) and self.loss.width == 0

    @cached_property
    def total_weight(self) -> float:
        return float(self.X.n_rows if self.row_weights is None else self.row_weights.sum())

    def weigh(self, cells: Floats) -> Floats:
        """Multiply each row of cells by its weight."""
        return cells if self.row_weights is None else cells * self.row_weights[:, np.newaxis]

    def zeros(self, width: int | None = None) -> Floats:
        """Return a zero for each row and output, or `width` for each row."""
        return np.zeros((len(self.y), width or self.y.shape[1]))

    def raw_scores(self, weights: Floats) -> Floats:
        raw = scores(self.X, weights)
        return raw if self.offset is None else raw + self.offset

    def summed_loss(self, weights: Floats) -> float:
        losses = self.loss.pointwise(self.y, self.raw_scores(weights))
        return float(np.nansum(self.weigh(losses[:, np.newaxis])))

    def audit(self, weights: Floats, dual: Floats) -> tuple[Floats, Floats]:
        """Return the sums that a duality gap needs, from one pass over X."""
        return audit(self.X, self.loss, self.y, self.row_weights, self.offset, weights, dual)

    def estimate_energy(self) -> Floats:
        """Return the weighted sum of squares of each column, from a sample if X is dense."""
        X, weights = self._spread(self.X.n_rows if self.X.is_sparse else SCALE_ROWS)
        return column_energy(X, weights[:, np.newaxis])

    def estimate_lengths(self) -> float:
        """Return the weighted sum of the rows' squared lengths, from a sample."""
        X, weights = self._spread(SCALE_ROWS // 8)
        return float(weights @ squared_lengths(X))

    def rows(self, rows: Integers) -> Self:
        """Return some of the rows. X is not copied."""
        return replace(
            self,
            X=self.X.take(rows),
            y=self.y.take(rows, axis=0),
            row_weights=None if self.row_weights is None else self.row_weights[rows],
            offset=None if self.offset is None else self.offset.take(rows, axis=0),
        )

    def without_idle(self) -> Self:
        """Leave out the rows of weight zero."""
        weights = self.row_weights
        return self if weights is None or weights.all() else self.rows(np.flatnonzero(weights))

    def outputs(self, outputs: Integers) -> Self:
        """Return the same rows with some of their outputs."""
        offset = None if self.offset is None else self.offset.take(outputs, axis=1)
        return self._on_same_rows(y=self.y.take(outputs, axis=1), offset=offset)

    def cornered(self) -> Self:
        """Return the same rows with a corner in place of the loss's quadratic band."""
        assert isinstance(self.loss, ResidualLoss)
        return replace(self, loss=ResidualLoss(0, self.loss.low, self.loss.high))

    def with_threads(self, n_threads: int) -> Self:
        return self._on_same_rows(X=self.X.with_threads(n_threads))

    def _on_same_rows(self, **changes: object) -> Self:
        """Return a changed copy that keeps what has been computed about the rows."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def _spread(self, count: int) -> tuple[Matrix, Floats]:
        """Return `count` or more evenly spaced rows, and weights that stand for all rows."""
        step = max(1, self.X.n_rows // (count or 1))
        X = self.X if step == 1 else self.X.take(np.arange(0, self.X.n_rows, step))
        weights = np.ones(X.n_rows) if self.row_weights is None else self.row_weights[::step]
        return X, weights * (self.total_weight / (weights.sum() or 1))
