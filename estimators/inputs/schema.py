"""What the columns of X meant at fit, so that later rows are read in the same way."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from types import NoneType
from typing import Any

import numpy as np

from .._core.one_row import OneRow
from ..record import Record
from ..typing import Array, Features, Floats, Mask, Weights
from .blocks import blocks_of, holds_numbers
from .columns import FLOAT_TYPES, Column, Kind, Numbers, as_floats
from .frames import read_block, read_levels
from .levels import positions_of
from .libraries import is_pandas
from .names import check_names
from .short import short_rows
from .source import open_source
from .sparse import CSR_TYPES, ready_csr
from .table import Table, Values
from .weights import read_weights

NUMBER_CELLS = frozenset({float, int, bool, NoneType})
WIDEST_UNNAMED = 10_000  # hashed features come by the million, and never in a frame


@dataclass(frozen=True, eq=False)
class Schema(Record):
    """The columns that a model was fitted on. The dictionaries are keyed by column position.

    Attributes
    ----------
    n_columns : int
        The number of columns, the offset included.
    names : tuple of str or None
        Their names, if X had any.
    offset_position : int or None
        The column that is added to the raw score.
    levels : dict of ndarray
        The sorted values that occurred in each categorical column; there may be none.
    kinds : dict of str
        "strings", "datetimes" or "durations", for the columns that did not hold plain numbers.
    origins : dict of int
        What is subtracted from columns of integers too large for float64 to tell apart.
    """

    n_columns: int
    names: tuple[str, ...] | None = None
    offset_position: int | None = None
    levels: dict[int, Array] = field(default_factory=dict)
    kinds: dict[int, Kind] = field(default_factory=dict)
    origins: dict[int, int] = field(default_factory=dict)

    def read(self, X: Features) -> Table:
        """Check that X has these columns, and return its numbers."""
        kind = type(X)
        if kind is np.ndarray:
            is_ready = self.is_bare and X.shape[1:] == (self.n_columns,)
            if is_ready and X.dtype in FLOAT_TYPES and X.flags.aligned:
                return self.table(X, len(X))
        elif kind in CSR_TYPES:
            if self.is_bare and (matrix := ready_csr(X, self.n_columns)) is not None:
                return self.table(matrix, len(matrix.indptr) - 1)
        elif (cells := self._read_few_rows(X)) is not None:
            return self.table(cells, len(cells))
        source = open_source(X)
        check_names(self.names, source.names)
        if source.n_columns != self.n_columns:
            raise ValueError(
                f"X has {source.n_columns} features, but headwood is expecting {self.n_columns} "
                "features as input, as many as at fit."
            )
        if source.is_numeric and not self._special:
            return self.table(source.whole(), source.n_rows)
        if is_pandas(source.data, "DataFrame"):
            return self.table(self._read_blocks(source.data), source.n_rows)
        columns = [self._encode(j, column) for j, column in enumerate(source.columns())]
        return self.table(columns, source.n_rows)

    def read_and_grow(self, X: Features, sample_weight: Weights) -> tuple["Schema", Table]:
        """Read X under a schema that has its new levels too: this one, if it brings none."""
        table = self.read(X)
        gapped = [j for j in self.levels if np.isnan(_take_column(table.values, j)).any()]
        if not gapped:
            return self, table
        weights = read_weights(sample_weight, table.n_rows)
        levels, kinds = dict(self.levels), dict(self.kinds)
        for j, column in enumerate(open_source(X).columns()):
            if j not in gapped:
                continue
            found, _ = learn_levels(column, None if weights is None else weights > 0)
            if len(added := self.unknown(j, found)):
                levels[j] = _merge_sorted(levels[j], added)
                kinds[j] = column.kind  # a column of gaps alone had none
        if all(levels[j] is self.levels[j] for j in gapped):
            return self, table
        kinds = {j: kind for j, kind in kinds.items() if kind != "numbers"}
        grown = replace(self, levels=levels, kinds=kinds)
        return grown, grown.read(X)

    def table(self, values: Values, n_rows: int) -> Table:
        """Wrap numbers that are read, and check the offset among them."""
        position = self.offset_position
        if position is None:
            return Table(values, n_rows, self.n_columns)
        offset = np.ascontiguousarray(_take_column(values, position), dtype=np.float64)
        if not np.isfinite(offset).all():
            raise ValueError(
                f"offset_column ({self.describe(position)}) contains NaN or infinity, "
                f"first in row {np.isfinite(offset).argmin()}."
            )
        return Table(values, n_rows, self.n_columns, offset)

    def unknown(self, position: int, levels: Array) -> Array:
        """Return those of some levels that a categorical column does not have."""
        codes = self._codes[position]
        return levels.compress([level not in codes for level in levels.tolist()])

    def describe(self, position: int) -> str:
        """Name a column for a message: ``column 'age'``, or ``column 3``."""
        return f"column {position if self.names is None else self.names[position]!r}"

    def has_offset(self, offset_column: str | int | None) -> bool:
        """Tell whether `offset_column` still means the offset of this schema, or its lack."""
        position = self.offset_position
        if position is None:
            return offset_column is None
        name = [] if self.names is None else [self.names[position]]
        return offset_column in [position, position - self.n_columns, *name]

    @cached_property
    def one_row(self) -> OneRow:
        """What reads a single row for a linear model."""
        skipped = -1 if self.offset_position is None else self.offset_position
        widths = {position: len(levels) for position, levels in self.levels.items()}
        return OneRow(self.n_columns, widths, skipped)

    @cached_property
    def is_bare(self) -> bool:
        """Whether the columns are unnamed numbers, which can be taken as they are."""
        return self.names is None and not self._special

    @cached_property
    def _special(self) -> frozenset[int]:
        """The columns that are anything but plain numbers."""
        return frozenset({*self.levels, *self.kinds, *self.origins})

    @cached_property
    def _last_tables(self) -> dict[int, tuple[Any, Array | None]]:
        """The categories last seen in each column, and their codes. A frame's parts share them."""
        return {}

    @cached_property
    def _codes(self) -> dict[int, dict[Any, int]]:
        return {position: positions_of(levels) for position, levels in self.levels.items()}

    @cached_property
    def _short_labels(self) -> list[Any] | None:
        """The labels of a frame whose cells can be taken as they are, but for their levels."""
        if self.origins or any(kind != "strings" for kind in self.kinds.values()):
            return None
        if self.names is None and self.n_columns > WIDEST_UNNAMED:
            return None
        return list(self.names or range(self.n_columns))

    @cached_property
    def _level_readers(self) -> list[tuple[int, dict[Any, int], tuple[type, ...]]]:
        """Each categorical column, with its codes and the types of cell that may be levels."""
        return [
            (position, codes, (str,) if position in self.kinds else (int, float, bool))
            for position, codes in self._codes.items()
        ]

    def _read_few_rows(self, X: Features) -> Floats | None:
        """Read a short frame of ordinary cells. None leaves all else to the general path."""
        if (labels := self._short_labels) is None or (rows := short_rows(X, labels)) is None:
            return None
        for row in rows:
            for position, codes, types in self._level_readers:
                cell = row[position]
                if type(cell) in types:
                    row[position] = codes.get(cell, nan)
                elif cell is not None and not (type(cell) is float and cell != cell):
                    return None
            if not NUMBER_CELLS.issuperset(map(type, row)):
                return None
        try:
            return np.array(rows, dtype=np.float64)  # None becomes NaN
        except OverflowError:
            return None

    def _read_blocks(self, frame: Any) -> list[Array]:
        """Read a pandas frame as `_encode` would, but its numbers a block at a time."""
        columns: dict[int, Array] = {}
        for positions, values in blocks_of(frame):
            if holds_numbers(values) and self._special.isdisjoint(positions):
                columns.update(zip(positions, as_floats(values), strict=True))
            elif (table := self._table_of_levels(positions[0], values)) is not None:
                columns[positions[0]] = table.take(values.codes)
            else:
                for row, j in enumerate(positions):
                    column = read_block(frame, j, values, row, f"{self.describe(j)} of X")
                    columns[j] = self._encode(j, column)
        return [columns[j] for j in range(self.n_columns)]

    def _table_of_levels(self, position: int, values: Any) -> Array | None:
        """Return our code for each code of a pandas categorical, if it has the expected kind."""
        if position not in self.levels or not is_pandas(values, "Categorical"):
            return None
        index = values.dtype.categories
        known, table = self._last_tables.get(position, (None, None))
        if known is not index:
            codes = np.append(np.arange(len(index)), -1)
            column = read_levels(index, codes, f"{self.describe(position)} of X")
            is_expected = column.kind == self.kinds.get(position, "numbers")
            table = column.recode(self._codes[position]) if is_expected else None
            self._last_tables[position] = index, table
        return table

    def _encode(self, position: int, column: Column) -> Array:
        kind = self.kinds.get(position, "numbers")
        codes = self._codes.get(position)
        if column.kind != kind:
            if codes != {} and not column.is_empty():  # gaps alone have no kind
                raise ValueError(
                    f"In X, {self.describe(position)} holds {column.kind}, "
                    f"but it held {kind} at fit."
                )
            return np.full(len(column.as_categories().codes), nan)
        if codes is not None:
            return column.as_categories().recode(codes)
        return column.as_numbers().floats(self.origins.get(position, 0))


def learn_levels(column: Column, rows: Mask | None) -> tuple[Array, Array]:
    """Return the sorted levels that occur in the given rows, and every row's position in them."""
    categories = column.as_categories()
    levels = categories.levels[categories.used(rows)]
    if isinstance(column, Numbers) and column.kind == "numbers":
        levels = levels[levels >= 0]
    # Unlike a set, a dict keeps their order, so levels that came sorted take one pass.
    levels = np.array(sorted(dict.fromkeys(levels.tolist())), dtype=levels.dtype)
    return levels, categories.recode(positions_of(levels))


def _merge_sorted(levels: Array, added: Array) -> Array:
    if not len(levels):
        return added
    levels = levels.astype(np.result_type(levels, added), copy=False)
    return np.insert(levels, np.searchsorted(levels, added), added)


def _take_column(values: Values, position: int) -> Array:
    if isinstance(values, list):
        return values[position]
    if isinstance(values, np.ndarray):
        return values[:, position]
    return values[:, position : position + 1].toarray().ravel()
