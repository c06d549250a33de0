"""The cells of a short data frame as Python objects, with no array made for any column."""

from typing import Any

import numpy as np
from narwhals.dependencies import get_pyarrow

from .blocks import arrow_strings, blocks_of, items_of
from .libraries import is_pandas, is_polars

FEW_ROWS = 16  # up to here, reading a frame cell by cell beats taking out its columns


def short_rows(X: Any, labels: list[Any]) -> list[list[Any]] | None:
    """Return the rows of X, if it is a short frame with just these column labels."""
    if is_pandas(X, "DataFrame"):
        is_short = 0 < len(X.index) <= FEW_ROWS and items_of(X.columns) == labels
        return _pandas_rows(X, (len(X.index), len(labels))) if is_short else None
    if is_polars(X, "DataFrame"):
        is_short = 0 < len(X) <= FEW_ROWS and X.columns == labels
        return list(map(list, X.rows())) if is_short else None
    is_arrow = (pyarrow := get_pyarrow()) and type(X) is pyarrow.Table
    if is_arrow and 0 < len(X) <= FEW_ROWS and X.column_names == labels:
        return list(map(list, zip(*[column.to_pylist() for column in X.columns], strict=True)))
    return None


def _pandas_rows(frame: Any, shape: tuple[int, int]) -> list[list[Any]]:
    cells = np.empty(shape, dtype=object)
    by_column = cells.T
    for positions, values in blocks_of(frame):
        place = positions[0] if len(positions) == 1 else positions
        by_column[place] = values if type(values) is np.ndarray else _cells_of(values)
    rows: list[list[Any]] = cells.tolist()
    return rows


def _cells_of(values: Any) -> Any:
    if is_pandas(values, "Categorical"):
        return _levels_at(values.codes.tolist(), values.dtype.categories)
    strings = arrow_strings(values)
    return values.to_numpy(dtype=object, na_value=None) if strings is None else strings.to_pylist()


def _levels_at(codes: list[int], levels: Any) -> Any:
    """Convert only the levels that are used, where pandas would convert them all."""
    if (strings := arrow_strings(levels)) is not None:
        return [None if code < 0 else strings[code].as_py() for code in codes]
    found = (None if code < 0 else levels[code] for code in codes)
    plain = (level.item() if isinstance(level, np.generic) else level for level in found)
    return np.fromiter(plain, dtype=object)
