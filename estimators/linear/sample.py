"""The rows on which a shard builds its part of a hessian."""

import numpy as np

from .._core.linear import column_energy, curve, draw_rows, gram, scores
from ..typing import Floats, Integers
from .rows import SCALE_ROWS, Rows


class Sample:
    """About a `share` of the rows, drawn by the curvature of their `cells`.

    `sums` are the rows drawn, their entries, and the inverses of their probabilities.
    """

    def __init__(self, rows: Rows, cells: Floats, dual: Floats, share: float, seed: int) -> None:
        self.X = rows.X
        self.drawn: Integers | slice = slice(None)
        self.cells, boosts, summed_boosts = cells, None, float(len(cells))
        if (found := _draw(rows, cells, share, seed)) is not None:
            self.drawn, boosts = found[0], found[1][:, np.newaxis]
            self.X, self.cells = rows.X.take(self.drawn), cells[self.drawn] * boosts
            summed_boosts = float(boosts.sum())
        self.sums = self.X.n_rows, self.X.n_entries, summed_boosts
        self.row_weights = 1.0 if rows.row_weights is None else rows.row_weights[self.drawn, None]
        self.curvature, self.shares = self.cells, None
        if rows.is_coupled:
            self.shares = np.maximum(rows.y[self.drawn] - dual[self.drawn], 0)
            self.curvature = self.shares * (self.row_weights * (1 if boosts is None else boosts))

    def times(self, direction: Floats) -> Floats:
        return curve(self.X, direction, self.curvature, self.shares)

    def energy(self) -> Floats:
        """Return the diagonal of the loss's hessian: an estimate, if X is tall and dense."""
        X, step = self.X, self.X.n_rows // SCALE_ROWS
        if X.is_sparse or step < 2:
            return column_energy(X, self.cells)
        return column_energy(X.take(np.arange(0, X.n_rows, step)), self.cells[::step].copy()) * step

    def blocks(self, columns: Integers, share: float, seed: int) -> tuple[Floats, ...]:
        """Return each output's hessian in some columns, from about a `share` of these rows."""
        blocks = []
        for output in self.cells.T:
            X, cells = self.X, np.ascontiguousarray(output)
            if share < 1:
                drawn, boosts = draw_rows(cells, share * len(cells), seed)
                X, cells = X.take(drawn), cells[drawn] * boosts
            blocks.append(gram(X, cells, columns))
        return tuple(blocks)

    def dual_change(self, step: Floats) -> Floats:
        """Return how a step in the weights changes these rows' dual variables."""
        change = scores(self.X, step)
        if self.shares is not None:
            change -= np.einsum("ik,ik->i", change, self.shares)[:, np.newaxis]
        change *= self.curvature
        change /= -self.row_weights
        return change

    def scale_rows(self, factors: Floats) -> None:
        self.cells, self.curvature = self.cells * factors, self.curvature * factors


def _draw(rows: Rows, cells: Floats, share: float, seed: int) -> tuple[Integers, Floats] | None:
    """Return some rows and the inverses of their probabilities, unless all cost little more."""
    importance = cells.sum(axis=1) if rows.is_coupled else cells[:, 0]
    if share >= 0.5 and np.count_nonzero(importance > 0) >= 0.8 * len(cells):
        return None
    if rows.has_corner:  # or else a few rows at the corner would take the whole sample
        importance = np.sqrt(importance)
    return draw_rows(importance, share * len(cells), seed)
