"""The table of weights with their optimizer state: the one fitted thing that changes in place."""

from collections.abc import Callable
from operator import index
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from .._core.online import Learner
from ..inputs.design import Design
from ..optimizers.arrays import StepRule
from ..typing import Array, Floats, Integers

EXTRA_COLUMNS = 2  # the intercept's, and a spare one for the kernel's padding
CACHE_LINE = 64
# The kernel's `Track`. Its order, like that of a cell, is part of the format of saved models.
TRACK_FIELDS = (
    *("distinct_weight", "summed_weight", "n_steps", "clock"),
    *("n_rows", "squares", "pull", "stiffness"),
    *("n_measured", "norms", "factor", "reach", "stale_rows", "stale_squares"),
)


class Method(NamedTuple):
    """What the kernel does at each step, in the order of `Learner`'s arguments."""

    rule: StepRule
    is_scaled: bool
    l1: float
    l2: float
    average: float  # the decay, or 0 for none

    @property
    def meaning(self) -> tuple[object, ...]:
        """What decides how a cell's state is to be read."""
        return self.rule.kind, self.is_scaled, self.average

    @property
    def cell_size(self) -> int:
        """The floats per weight. Work that is put off needs a record of when it was last done."""
        is_penalised = (self.l1 or self.l2) and self.rule.kind != "ftrl"
        return 8 if is_penalised or self.average else 4


class WeightTable:
    """A cell for each column and output, laid out as `_core/online/cells.pxd` describes.

    Untouched cells are zeros, which cost nothing to set up and take no room when saved.
    """

    def __init__(self, cells: Array, tracks: Floats, method: Method) -> None:
        self.cells, self.tracks, self.method = cells, tracks, method
        self.n_columns = len(cells) - EXTRA_COLUMNS
        self.learner = Learner(cells, tracks, *method)

    @classmethod
    def start(cls, n_columns: int, n_outputs: int, method: Method) -> Self:
        """Return a table that has learnt nothing."""
        cells = _untouched_cells(n_columns, n_outputs, method.cell_size)
        return cls(cells, np.zeros((n_outputs, Learner.TRACK_SIZE)), method)

    @classmethod
    def holding(cls, cells: Array, tracks: Floats, method: Method) -> "WeightTable":
        """Return a table of just these cells, of which the last are the intercept's."""
        return _rebuild(len(cells) - 1, method, tracks, np.arange(len(cells)), cells)

    def coefficients(self, columns: Integers | None = None) -> Floats:
        """Return the weights of some columns, or of all, by column and output."""
        return self.learner.weights(np.arange(self.n_columns) if columns is None else columns)

    def intercepts(self) -> Floats:
        """Return the weight of the column of ones, for each output."""
        return self.learner.weights(np.array([self.n_columns], dtype=np.intp)).ravel()

    def score_row(self, columns: Integers, numbers: Floats) -> Floats:
        """Return the scores, of shape (1, n_outputs), of the entries that `OneRow` gives."""
        scores: Floats = numbers.dot(self.learner.weights(columns))[np.newaxis]
        return scores

    def checkpoint(self, design: "Design | None" = None) -> Callable[[], None]:
        """Copy the cells that training on `design` can change, or all. Return their restorer."""
        columns: slice | Array = slice(None)
        if not isinstance(design, csr_array) or len(design.indices) >= self.n_columns:
            cells = self.cells.copy()
        else:
            columns = design.indices
            cells = self.cells.take(columns, axis=0)
        extra, tracks = self.cells[-EXTRA_COLUMNS:].copy(), self.tracks.copy()

        def restore() -> None:
            self.cells[columns], self.cells[-EXTRA_COLUMNS:], self.tracks[:] = cells, extra, tracks

        return restore

    def with_method(self, method: Method) -> "WeightTable":
        """Return a table that goes on by another method, in the same cells if they have room."""
        if method.meaning != self.method.meaning:
            raise ValueError(
                "Neither the kind of optimizer nor average can change while training goes on, "
                "since the state would be misread. Call fit with warm_start=False."
            )
        if method.cell_size > self.cells.shape[2]:
            return _rebuild(self.n_columns, method, self.tracks, *self._touched())
        return WeightTable(self.cells, self.tracks, method)

    def with_columns(self, places: Integers) -> "WeightTable":
        """Return a copy with an untouched column before each of the sorted `places`."""
        columns, cells = self._touched()
        columns += np.searchsorted(places, columns, side="right")
        return _rebuild(self.n_columns + len(places), self.method, self.tracks, columns, cells)

    def pruned(self) -> "WeightTable":
        """Return a copy in which the columns whose weights are all zero are untouched."""
        columns, cells = self._touched()
        kept = self.learner.weights(columns).any(axis=1) | (columns == self.n_columns)
        return _rebuild(self.n_columns, self.method, self.tracks, columns[kept], cells[kept])

    def __getstate__(self) -> dict[str, Any]:
        """List the touched columns by their gaps, and their cells by field: both compress well."""
        columns, cells = self._touched()
        gaps = columns + 1
        gaps[1:] -= columns[:-1] + 1
        return {
            "n_columns": self.n_columns,
            "method": self.method,
            "gaps": gaps.astype(np.min_scalar_type(gaps.max(initial=0))),
            "fields": cells.transpose(2, 0, 1).copy(),
            "tracks": self.tracks.copy(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        n_columns, gaps = state["n_columns"], state["gaps"]
        cells, tracks = state["fields"].transpose(1, 2, 0), state["tracks"]
        shapes = [(*gaps.shape, len(tracks), cell_size) for cell_size in (4, 8)]
        if tracks.shape[1:] != (Learner.TRACK_SIZE,) or cells.shape not in shapes:
            raise ValueError("the parts of its WeightTable differ in shape")
        columns = gaps.cumsum(dtype=np.intp) - 1
        if (
            gaps.dtype.kind != "u"
            or not ((gaps > 0) & (columns >= 0) & (columns <= n_columns)).all()
        ):
            raise ValueError("its WeightTable has cells outside its columns")
        vars(self).update(vars(_rebuild(n_columns, state["method"], tracks, columns, cells)))

    @staticmethod
    def bytes_for_state(state: dict[str, Any]) -> int:
        """Return the memory of the table that a saved state becomes, at most."""
        n_outputs = len(state["tracks"])
        cell_size = max(len(state["fields"]), state["method"].cell_size)
        return (index(state["n_columns"]) + EXTRA_COLUMNS) * int(n_outputs * cell_size * 4)

    def _touched(self) -> tuple[Integers, Array]:
        columns = np.flatnonzero(self.cells[:-1].any(axis=(1, 2)))
        return columns, self.cells.take(columns, axis=0)


def _rebuild(
    n_columns: int, method: Method, tracks: Floats, columns: Array, touched: Array
) -> WeightTable:
    width = touched.shape[2]
    cells = _untouched_cells(n_columns, len(tracks), max(width, method.cell_size))
    cells[columns, :, :width] = touched
    return WeightTable(cells, np.array(tracks, dtype=np.float64, order="C"), method)


def _untouched_cells(n_columns: int, n_outputs: int, cell_size: int) -> Array:
    """Return float32 zeros that start on a cache line, so that no cell straddles two."""
    size = (n_columns + EXTRA_COLUMNS) * n_outputs * cell_size
    spacious = np.zeros(size + CACHE_LINE // 4, dtype=np.float32)
    skip = -spacious.ctypes.data % CACHE_LINE // 4
    return spacious[skip : skip + size].reshape(-1, n_outputs, cell_size)
