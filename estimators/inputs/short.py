"""The cells of a short data frame as Python objects, with little work per column.

Taking a column out of a frame costs far more than a prediction does, and pandas converts all the
levels of a categorical to give one cell. So pandas frames are read from their blocks.
"""

from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

FEW_ROWS = 16  # up to here, reading a frame cell by cell beats taking out its columns


def short_rows(X: Any, labels: list[Any]) -> list[list[Any]] | None:
    """Return the rows of X, if it is a short frame with just these column labels."""
    kind = type(X)
    if (pandas := get_pandas()) and kind is pandas.DataFrame:
        n_rows, columns = len(X.index), X.columns
        is_short = 0 < n_rows <= FEW_ROWS and columns.nlevels == 1
        if is_short and _items(columns.array, pandas.arrays) == labels:
            return _pandas_rows(X, (n_rows, len(labels)), pandas.arrays)
        return None
    if (polars := get_polars()) and kind is polars.DataFrame:
        is_short = 0 < len(X) <= FEW_ROWS and X.columns == labels
        return list(map(list, X.rows())) if is_short else None
    is_arrow = (pyarrow := get_pyarrow()) and kind is pyarrow.Table
    if is_arrow and 0 < len(X) <= FEW_ROWS and X.column_names == labels:
        return list(map(list, zip(*[column.to_pylist() for column in X.columns], strict=True)))
    return None


def _pandas_rows(frame: Any, shape: tuple[int, int], arrays: Any) -> list[list[Any]]:
    cells = np.empty(shape, dtype=object)
    by_column = cells.T
    # No public method is within a factor of five of this, for a frame of mixed columns.
    for block in frame._mgr.blocks:
        values = block.values
        if type(values) is arrays.Categorical:
            values = _levels_at(values.codes.tolist(), values.dtype.categories, arrays)
        elif type(values) is arrays.ArrowStringArray:
            values = _items(values, arrays)
        elif type(values) is not np.ndarray:
            values = values.to_numpy(dtype=object, na_value=None)
        by_column[block.mgr_locs.indexer] = values
    rows: list[list[Any]] = cells.tolist()
    return rows


def _items(values: Any, arrays: Any) -> Any:
    if type(values) is arrays.ArrowStringArray:
        return values.__arrow_array__().to_pylist()
    return np.asarray(values).tolist()


def _levels_at(codes: list[int], levels: Any, arrays: Any) -> Any:
    if type(levels.array) is arrays.ArrowStringArray:
        strings = levels.array.__arrow_array__()
        return [None if code < 0 else strings[code].as_py() for code in codes]
    found = (None if code < 0 else levels[code] for code in codes)
    plain = (level.item() if isinstance(level, np.generic) else level for level in found)
    return np.fromiter(plain, dtype=object)
