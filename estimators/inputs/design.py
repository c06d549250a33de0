"""The design matrix: a column for each column of numbers, and one for each level of a category."""

from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from ..typing import Array, Integers
from .schema import Schema
from .table import Table

Design: TypeAlias = "Array | csr_array[Any, tuple[int, int]]"


def design_matrix(table: Table, schema: Schema) -> Design:
    """Return a C-ordered or CSR array, which is the table's own if that already is one."""
    values = table.values
    if isinstance(values, list):
        return _one_hot(values, schema) if schema.levels else np.column_stack(values)
    if isinstance(values, np.ndarray):  # a short frame comes as one array, levels and all
        return _one_hot(list(values.T), schema) if schema.levels else np.ascontiguousarray(values)
    return values


def _one_hot(columns: list[Array], schema: Schema) -> Design:
    n_rows = len(columns[0])
    starts = column_starts(schema)
    kept = np.flatnonzero(np.diff(starts))  # a category may have had no level at all
    index_type = np.int32 if max(n_rows * len(kept), starts[-1]) < 2**31 else np.int64
    values = np.empty((len(kept), n_rows))
    indices = np.empty(values.shape, dtype=index_type)
    for place, position in enumerate(kept.tolist()):
        column = columns[position]
        if position in schema.levels:  # a missing or unseen level is a stored zero
            values[place] = ~np.isnan(column)
            indices[place] = np.fmax(column, 0)
            indices[place] += starts[position]
        else:
            values[place], indices[place] = column, starts[position]
    pointer = (np.arange(n_rows + 1) * len(kept)).astype(index_type)
    return csr_array((values.T.ravel(), indices.T.ravel(), pointer), (n_rows, starts[-1]))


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
