"""Finding what the columns of the training rows hold."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..typing import Array, Features, Mask, Weights
from .columns import Categories, Kind, exceeds_floats
from .names import find_categoricals, find_column
from .schema import Schema, learn_levels
from .source import Source, open_source
from .table import Table
from .weights import read_weights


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
        return schema, schema.table(source.whole(), source.n_rows)
    weights = read_weights(sample_weight, source.n_rows)
    rows = None if weights is None else weights > 0
    schema, columns = _learn_columns(schema, source, declared, rows, shift_large_integers)
    return schema, schema.table(columns, source.n_rows)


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
            levels[j], values = learn_levels(column, rows)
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
