"""Data frames and series, through narwhals.

pandas and polars are asked directly where that is quicker or where they have types of their own.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    get_polars,
    is_into_dataframe,
)
from scipy.sparse import issparse

from .._core.distinct import number_objects
from ..typing import Array
from .blocks import arrow_strings, blocks_of, items_of, only_block
from .columns import Categories, Column, Numbers, read_categorical, read_column
from .libraries import is_pandas, is_polars

NUMPY_WHOLES = {"Boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))}
SHORT_COLUMN = 1000  # rows, which are copied sooner than polars is asked a question about them


def is_frame(X: object) -> bool:
    """Tell whether X is a data frame that is held in memory."""
    if isinstance(X, np.ndarray | list) or issparse(X):  # narwhals is slow to say no
        return False
    return is_pandas(X, "DataFrame") or is_polars(X, "DataFrame") or is_into_dataframe(X)


def column_labels(frame: Any) -> list[Any]:
    """Return the labels of the columns, which in pandas need not be strings."""
    if is_pandas(frame, "DataFrame"):
        return items_of(frame.columns)
    return frame.columns if is_polars(frame, "DataFrame") else _wrap(frame).columns


def column_names(labels: list[Any]) -> tuple[str, ...] | None:
    """Return the labels of the columns if they are strings, and None if none is."""
    are_strings = [issubclass(kind, str) for kind in set(map(type, labels))]
    if not any(are_strings):
        return None
    if not all(are_strings):
        raise TypeError(
            "The column names of X must be all strings or none. "
            "Convert them with X.columns = X.columns.astype(str)."
        )
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise ValueError(f"X has several columns of the same name: {repeated}.")
    return tuple(map(str, labels))


def as_matrix(frame: Any) -> Array | None:
    """Return a frame of numbers of one type as a 2-D array, if that is quicker than by columns."""
    if is_pandas(frame, "DataFrame"):
        return only_block(frame)
    if is_polars(frame, "DataFrame") and 0 < len(frame) <= SHORT_COLUMN:
        polars = get_polars()
        if set(map(type, frame.dtypes)) in ({polars.Float64}, {polars.Float32}):
            return np.asarray(frame.to_numpy())
    return None


def frame_columns(frame: Any) -> Iterator[Column]:
    """Read the columns one at a time, sharing their memory where they hold plain floats."""
    if is_pandas(frame, "DataFrame"):
        places = {j: (values, k) for js, values in blocks_of(frame) for k, j in enumerate(js)}
        for j, label in enumerate(column_labels(frame)):
            yield read_block(frame, j, *places[j], f"column {label!r} of X")
    elif is_polars(frame, "DataFrame"):
        for series in frame.get_columns():
            yield _read_polars(series, f"column {series.name!r} of X")
    else:
        wrapped = _wrap(frame)
        for label in wrapped.columns:
            yield _read_series(wrapped[label], f"column {label!r} of X")


def read_block(frame: Any, position: int, values: Any, row: int, name: str) -> Column:
    """Read the column of a pandas frame that is this row of a block's values."""
    if type(values) is np.ndarray:
        return read_column(values[row], name)
    return _read_coded(values, name) or _read_pandas(frame.iloc[:, position], name)


def read_levels(index: Any, codes: Array, name: str) -> Categories:
    """Read a pandas categorical, given its categories and its codes."""
    if (strings := arrow_strings(index)) is None:
        return read_categorical(index.to_numpy(), codes, name)
    return Categories(strings.to_numpy(), codes, "strings")


def coded_strings(series: Any) -> Categories | None:
    """Read a series of strings by its library's own codes. Anything else gives None."""
    column: Column | None = None
    if is_pandas(series, "Series"):
        values = series.array
        if not is_pandas(values, "Categorical") or values.categories.inferred_type == "string":
            column = _read_coded(values, "y")
    elif is_polars(series, "Series") and _holds_strings(series):
        column = _read_polars(series, "y")
    return column if isinstance(column, Categories) else None


def _wrap(frame: Any) -> nw.DataFrame[Any]:
    wrapped: nw.DataFrame[Any] = nw.from_native(frame, eager_only=True)
    return wrapped


def _wrap_series(native: Any) -> nw.Series[Any]:
    wrapped: nw.Series[Any] = nw.from_native(native, series_only=True)
    return wrapped


def _read_coded(values: Any, name: str) -> Categories | None:
    """Read one of pandas' arrays, if it is a categorical or has Arrow's strings."""
    if is_pandas(values, "Categorical"):
        return read_levels(values.categories, values.codes, name)
    if (strings := arrow_strings(values)) is None:
        return None
    coded = strings.dictionary_encode().combine_chunks()
    codes = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return Categories(coded.dictionary.to_numpy(zero_copy_only=False), codes.to_numpy(), "strings")


def _read_pandas(native: Any, name: str) -> Column:
    if isinstance(native.dtype, np.dtype):
        return read_column(native.to_numpy(), name)
    if native.dtype.name.startswith("period"):
        return read_column(native.dt.to_timestamp().to_numpy(), name)
    series = _wrap_series(native)
    if series.dtype in (nw.String, nw.Categorical):
        codes, levels = native.array.factorize()
        return read_categorical(np.asarray(levels), codes, name)
    if series.dtype == nw.Unknown:
        return read_column(np.asarray(native), name)
    return _read_series(series, name)


def _holds_strings(series: Any) -> bool:
    return type(series.dtype).__name__ in ("String", "Categorical", "Enum")


def _read_polars(native: Any, name: str) -> Column:
    polars, dtype = get_polars(), native.dtype
    is_whole = type(dtype).__name__ in NUMPY_WHOLES
    if dtype.is_float() or (is_whole and not native.null_count()):
        return Numbers(native.to_numpy())
    if not _holds_strings(native):
        return _read_series(_wrap_series(native), name)
    if len(native) <= SHORT_COLUMN:
        levels, codes = number_objects(native.to_list())
        return read_categorical(np.array(levels, dtype=object), codes, name)
    if type(dtype) is not polars.Enum:
        native = native.cast(polars.Enum(native.unique().drop_nulls().cast(polars.String)))
    positions = native.to_physical()
    if positions.null_count():
        positions = positions.cast(polars.Int64).fill_null(-1)
    codes = positions.to_numpy().astype(np.intp, copy=False)
    return Categories(native.dtype.categories.to_numpy(), codes, "strings")


def _read_series(series: nw.Series[Any], name: str) -> Column:
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"Cannot read {name}: its type is {dtype}, but a cell must be one value.")
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        native = series.to_native()  # Arrow's dictionaries need not hold strings
        return _read_series(_wrap_series(native.cast(native.type.value_type)), name).as_categories()
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _read_strings(series.cast(nw.String), name)
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    elif (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return Numbers(filled.to_numpy(), missing=series.is_null().to_numpy())
    return read_column(series.to_numpy(), name)


def _read_strings(series: nw.Series[Any], name: str) -> Column:
    """Let the frame's own library hash the strings, so that only the levels reach Python."""
    levels = series.drop_nulls().unique().to_list()
    codes = np.full(len(series), -1)
    if levels:
        positions = series.fill_null(levels[0]).replace_strict(
            levels, list(range(len(levels))), return_dtype=nw.Int32
        )
        codes = np.where(series.is_null().to_numpy(), -1, positions.to_numpy())
    return read_categorical(np.array(levels, dtype=object), codes, name)
