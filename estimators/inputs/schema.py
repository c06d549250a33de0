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
from .columns import (
    FLOAT_TYPES,
    Categories,
    Column,
    Kind,
    Numbers,
    exceeds_floats,
    positions_of,
)
from .names import check_names, find_categoricals, find_column
from .short import short_rows
from .source import Source, open_source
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
            if X.shape[1:] == self._bare_shape and X.dtype in FLOAT_TYPES and X.flags.aligned:
                return self._table(X, len(X))
        elif kind in CSR_TYPES:
            if self._bare_shape and (matrix := ready_csr(X, self.n_columns)) is not None:
                return self._table(matrix, len(matrix.indptr) - 1)
        elif (cells := self._read_few_rows(X)) is not None:
            return self._table(cells, len(cells))
        source = open_source(X)
        check_names(self.names, source.names)
        if source.n_columns != self.n_columns:
            raise ValueError(
                f"X has {source.n_columns} features, but headwood is expecting {self.n_columns} "
                "features as input, as many as at fit."
            )
        if source.is_numeric and self._is_plain:
            return self._table(source.whole(), source.n_rows)
        columns = [self._encode(j, column) for j, column in enumerate(source.columns())]
        return self._table(columns, source.n_rows)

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
            found, _ = _learn_levels(column, None if weights is None else weights > 0)
            if len(added := self.unknown(j, found)):
                levels[j] = _merge_sorted(levels[j], added)
                kinds[j] = column.kind  # a column of gaps alone had none
        if all(levels[j] is self.levels[j] for j in gapped):
            return self, table
        kinds = {j: kind for j, kind in kinds.items() if kind != "numbers"}
        grown = replace(self, levels=levels, kinds=kinds)
        return grown, grown.read(X)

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
    def _is_plain(self) -> bool:
        return not (self.levels or self.kinds or self.origins)

    @cached_property
    def _codes(self) -> dict[int, dict[Any, int]]:
        return {position: positions_of(levels) for position, levels in self.levels.items()}

    @cached_property
    def _bare_shape(self) -> tuple[int] | None:
        """The shape of a row, if unnamed numbers can be taken as they are."""
        return (self.n_columns,) if self.names is None and self._is_plain else None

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

    def _table(self, values: Values, n_rows: int) -> Table:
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


def learn_schema(
    X: Features,
    *,
    offset_column: str | int | None = None,
    categorical_features: Any = "from_dtype",
    sample_weight: Weights = None,
    shift_large_integers: bool = False,
) -> tuple[Schema, Table]:
    """Find what the columns of X hold, and read it.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        The training rows.
    offset_column : str or int, optional
        The name or position of the column that is added to the raw score.
    categorical_features : "from_dtype", None or array-like
        Names, positions or a mask of the categorical columns, or those of a categorical dtype.
        Columns of strings always are. In a declared column of numbers, negative means missing.
    sample_weight : array-like, optional
        Rows of weight zero leave no trace in the schema.
    shift_large_integers : bool
        Whether to keep integers beyond 2**53 distinct by subtracting their median. That
        suits models that use only the order of values; it would change a linear one.
    """
    source = open_source(X)
    _check_not_empty(source)
    declared = find_categoricals(categorical_features, source)
    offset = None if offset_column is None else find_column(offset_column, source, "offset_column")
    schema = Schema(source.n_columns, source.names, offset)
    shifts = (
        shift_large_integers and type(source.data) is np.ndarray and exceeds_floats(source.data)
    )
    if source.is_numeric and not declared and not shifts:
        return schema, schema._table(source.whole(), source.n_rows)
    weights = read_weights(sample_weight, source.n_rows)
    rows = None if weights is None else weights > 0
    schema, columns = _learn_columns(schema, source, declared, rows, shift_large_integers)
    return schema, schema._table(columns, source.n_rows)


def _learn_columns(
    schema: Schema, source: Source, declared: set[int] | None, rows: Mask | None, shift: bool
) -> tuple[Schema, list[Array]]:
    """Fill in the schema while reading each column. With `declared` None, dtypes decide."""
    levels, origins, columns = {}, {}, []
    kinds: dict[int, Kind] = {}
    for j, column in enumerate(source.columns()):
        is_offset = j == schema.offset_position
        is_categorical = isinstance(column, Categories) if declared is None else j in declared
        if is_offset and (is_categorical or column.kind != "numbers"):
            raise ValueError(f"offset_column ({schema.describe(j)}) must hold plain numbers.")
        if column.kind != "numbers":
            kinds[j] = column.kind
        if is_categorical or column.kind == "strings":
            levels[j], values = _learn_levels(column, rows)
        else:
            numbers = column.as_numbers()
            if shift and not is_offset and (origin := numbers.origin(rows)):
                origins[j] = origin
            values = numbers.floats(origins.get(j, 0))
        columns.append(values)
    return replace(schema, levels=levels, kinds=kinds, origins=origins), columns


def _check_not_empty(source: Source) -> None:
    shape = (source.n_rows, source.n_columns)
    if 0 in shape:
        lacking = "feature" if source.n_rows else "sample"
        raise ValueError(f"X has 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")


def _learn_levels(column: Column, rows: Mask | None) -> tuple[Array, Array]:
    """Return the sorted levels that occur in the given rows, and every row's position in them."""
    categories = column.as_categories()
    levels = categories.levels[categories.used(rows)]
    if isinstance(column, Numbers) and column.kind == "numbers":
        levels = levels[levels >= 0]
    levels = np.array(sorted(set(levels.tolist())), dtype=levels.dtype)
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
