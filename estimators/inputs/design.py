"""The design matrix: a column for each column of numbers, and one for each level of a category."""

from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from .._core.linear import stack_columns
from ..typing import Array, Integers
from .schema import Schema
from .table import Table

Design: TypeAlias = "Array | csr_array[Any, tuple[int, int]]"

LONG_COLUMN = 64  # rows, from which an array's columns are worth taking one by one
CACHED_CELLS = 1 << 17  # up to here, NumPy transposes an array as fast


def design_matrix(table: Table, schema: Schema, n_threads: int = 1) -> Design:
    """Return a C-ordered or CSR array, which is the table's own if that already is one."""
    values = table.values
    if isinstance(values, np.ndarray):  # a short frame comes as one array, levels and all
        if not schema.levels and (values.size < CACHED_CELLS or not lies_by_column(values)):
            return np.ascontiguousarray(values)
        values = list(values.T)
    if not isinstance(values, list):
        return values
    if schema.levels:
        return _one_hot(values, schema, n_threads)
    dtype = np.result_type(*{column.dtype for column in values})
    design = np.empty((table.n_rows, len(values)), dtype)
    stack_columns(values, column_starts(schema), (), design, None, n_threads)
    return design


def lies_by_column(values: Array) -> bool:
    """Tell whether an array has long contiguous columns, and is not C-ordered as well."""
    is_by_column = len(values) >= LONG_COLUMN and values.strides[0] == values.itemsize
    return is_by_column and not values.flags.c_contiguous


def _one_hot(columns: list[Array], schema: Schema, n_threads: int) -> Design:
    n_rows, starts = len(columns[0]), column_starts(schema)
    kept = np.flatnonzero(np.diff(starts)).tolist()  # a category may have had no level at all
    levels = {place for place, position in enumerate(kept) if position in schema.levels}
    index_type = np.int32 if max(n_rows * len(kept), starts[-1]) < 2**31 else np.int64
    values, indices = np.empty((n_rows, len(kept))), np.empty((n_rows, len(kept)), index_type)
    stack_columns([columns[j] for j in kept], starts[kept], levels, values, indices, n_threads)
    pointer = np.arange(n_rows + 1, dtype=index_type) * len(kept)
    return csr_array((values.ravel(), indices.ravel(), pointer), (n_rows, starts[-1]))


def design_width(schema: Schema) -> int:
    """Return the number of columns in the design matrix."""
    return schema.n_columns + sum(len(levels) - 1 for levels in schema.levels.values())


def column_starts(schema: Schema) -> Integers:
    """Return where each column of X starts in the design matrix, and where the last one ends."""
    widths = np.ones(schema.n_columns + 1, dtype=np.intp)
    widths[0] = 0
    for position, levels in schema.levels.items():
        widths[position + 1] = len(levels)
    return widths.cumsum()


def offset_columns(schema: Schema) -> tuple[int, ...]:
    """Return the offset's place in the design matrix, if there is one."""
    position = schema.offset_position
    if position is None:
        return ()
    return (position + sum(len(levels) - 1 for j, levels in schema.levels.items() if j < position),)


def coefficient_names(schema: Schema) -> Array:
    """Name each column of the design matrix: `age`, `city=Oslo`, or `x3` for an unnamed one."""
    names: list[str] = []
    for position in range(schema.n_columns):
        name = f"x{position}" if schema.names is None else schema.names[position]
        levels = schema.levels.get(position)
        names += [name] if levels is None else [f"{name}={level}" for level in levels]
    return np.array(names, dtype=object)


def refuse_non_finite(design: Design, schema: Schema) -> None:
    """Name a column that holds NaN or infinity, if one does. Call it once a pass has gone wrong."""
    columns: Array
    if isinstance(design, np.ndarray):
        columns = np.flatnonzero(~np.isfinite(design).all(axis=0))
    else:
        columns = design.indices[~np.isfinite(design.data)]
    if len(columns):
        position = int(np.searchsorted(column_starts(schema), columns.min(), side="right")) - 1
        raise ValueError(
            f"X contains NaN or infinity in {schema.describe(position)}. A linear model needs "
            "finite numbers: impute the gaps, or use boosted trees, which take them as they are."
        ) from None


def added_columns(schema: Schema, grown: Schema) -> Integers:
    """Return, for each level that `grown` has gained, the column of the design that it precedes."""
    starts = column_starts(schema)
    places = [
        starts[position] + np.searchsorted(levels, schema.unknown(position, grown.levels[position]))
        for position, levels in schema.levels.items()
        if grown.levels[position] is not levels
    ]
    return np.concatenate(places)
