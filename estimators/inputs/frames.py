"""Data frames and series, through narwhals.

pandas and polars are asked directly where that is quicker or where they have types of their own.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_dataframe, is_polars_dataframe
from scipy.sparse import issparse

from .columns import Column, Numbers, read_categorical, read_column


def is_frame(X: object) -> bool:
    """Tell whether X is a data frame that is held in memory."""
    if isinstance(X, np.ndarray | list) or issparse(X):  # narwhals is slow to say no
        return False
    return is_pandas_dataframe(X) or is_polars_dataframe(X) or is_into_dataframe(X)


def column_labels(frame: Any) -> list[Any]:
    """Return the labels of the columns, which in pandas need not be strings."""
    if is_pandas_dataframe(frame):
        return list(frame.columns.tolist())
    return frame.columns if is_polars_dataframe(frame) else _wrap(frame).columns


def column_names(frame: Any) -> tuple[str, ...] | None:
    """Return the labels of the columns if they are strings, and None if none is."""
    labels = column_labels(frame)
    are_strings = [isinstance(label, str) for label in labels]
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


def frame_columns(frame: Any) -> Iterator[Column]:
    """Read the columns one at a time, sharing their memory where they hold plain floats."""
    if is_pandas_dataframe(frame):
        for label, native in frame.items():
            yield _read_pandas(native, f"column {label!r} of X")
    elif is_polars_dataframe(frame):
        for series in frame.get_columns():
            yield _read_polars(series, f"column {series.name!r} of X")
    else:
        wrapped = _wrap(frame)
        for label in wrapped.columns:
            yield _read_series(wrapped[label], f"column {label!r} of X")


def _wrap(frame: Any) -> nw.DataFrame[Any]:
    wrapped: nw.DataFrame[Any] = nw.from_native(frame, eager_only=True)
    return wrapped


def _wrap_series(native: Any) -> nw.Series[Any]:
    wrapped: nw.Series[Any] = nw.from_native(native, series_only=True)
    return wrapped


def _read_pandas(native: Any, name: str) -> Column:
    if isinstance(native.dtype, np.dtype):
        return read_column(native.to_numpy(), name)
    if native.dtype.name == "category":
        return read_categorical(native.array.categories.to_numpy(), native.array.codes, name)
    if native.dtype.name.startswith("period"):
        return read_column(native.dt.to_timestamp().to_numpy(), name)
    series = _wrap_series(native)
    if series.dtype in (nw.String, nw.Categorical):
        codes, levels = native.array.factorize()
        return read_categorical(np.asarray(levels), codes, name)
    if series.dtype == nw.Unknown:
        return read_column(np.asarray(native), name)
    return _read_series(series, name)


def _read_polars(native: Any, name: str) -> Column:
    if native.dtype.is_float():
        return read_column(native.to_numpy(), name)
    return _read_series(_wrap_series(native), name)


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
