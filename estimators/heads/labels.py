"""A classifier's y, in whichever form it came, seen in one way."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_series
from scipy.sparse import issparse

from ..inputs.columns import (
    NUMBER_TYPES,
    Categories,
    as_array,
    check_real,
    is_missing,
    read_column,
)
from ..inputs.frames import coded_strings, column_labels, is_frame
from ..inputs.levels import factorize
from ..inputs.libraries import is_pandas
from ..inputs.sparse import read_sparse
from ..typing import Array, Integers, Target


@dataclass(frozen=True, eq=False)
class Labels:
    """The readings of y that are possible. Rectangular lists of numbers have two.

    Attributes
    ----------
    array : ndarray, csr_array or None
        y as a matrix, in which a plain target is one column.
    rows : list or None
        y as a collection of tags per row.
    original : object
        What the user passed.
    coded : Categories or None
        The classes, if y came with codes of its own.
    """

    array: Any
    rows: list[Collection[Any]] | None
    original: Target
    coded: Categories | None = None

    def __len__(self) -> int:
        return int(self.array.shape[0]) if self.rows is None else len(self.rows)

    @property
    def is_single(self) -> bool:
        """Whether y can be read as one class per row."""
        return self.array is not None and self.array.shape[1] == 1

    @property
    def names(self) -> list[Any] | None:
        """The column labels, if y is a frame."""
        return column_labels(self.original) if is_frame(self.original) else None

    def dense(self) -> Array:
        """Return y as a dense matrix."""
        return (
            self.array if isinstance(self.array, np.ndarray) else np.asarray(self.array.toarray())
        )

    @cached_property
    def classes(self) -> Categories:
        """The class of each row."""
        if not self.is_single:
            raise ValueError(
                "y has several labels per row, but this head takes one class per row. "
                "MultiLabelHead takes several."
            )
        return self.coded or _read_classes(self.dense()[:, 0])

    @cached_property
    def tags(self) -> tuple[Integers, Categories]:
        """The row and the value of every tag."""
        rows = self.rows or []
        lengths = np.fromiter(map(len, rows), np.intp, len(rows))
        flat = np.fromiter(chain.from_iterable(rows), object, lengths.sum())
        tags = read_column(flat, "the tags in y").as_categories()
        if (tags.codes < 0).any():
            raise ValueError("A tag in y is missing. To mark unknown labels, use NaN in a matrix.")
        return np.repeat(np.arange(len(rows)), lengths), tags


def read_labels(y: Target) -> Labels:
    """Find the form of y. Passing the result on saves reading y again."""
    if isinstance(y, Labels):
        return y
    if issparse(y):
        return _read_sparse_labels(y)
    if (coded := coded_strings(y)) is not None and coded.codes.min(initial=0) >= 0:
        return Labels(coded.levels.take(coded.codes)[:, np.newaxis], None, y, coded)
    items = y if isinstance(y, list | tuple) else _unpack(y)
    is_flat = isinstance(items, np.ndarray) and (items.dtype != object or items.ndim != 1)
    if not is_flat and any(map(_is_collection, set(map(type, items)))):
        rows = _check_rows(list(items))
        return Labels(_as_matrix(rows, isinstance(y, list | tuple)), rows, y)
    array = as_array(items)
    if array.ndim not in (1, 2):
        raise ValueError(
            "y must hold a class, a row of 0s and 1s or a collection of tags per sample, "
            f"got {type(y).__name__} of shape {array.shape}."
        )
    return Labels(array[:, np.newaxis] if array.ndim == 1 else array, None, y)


def _read_sparse_labels(y: Any) -> Labels:
    return Labels(read_sparse(y.reshape(-1, 1) if y.ndim == 1 else y, "y"), None, y)


def _unpack(y: Target) -> list[Any] | Array:
    if not (isinstance(y, np.ndarray) or is_pandas(y, "Series")) and is_into_series(y):
        series = nw.from_native(y, series_only=True)
        if series.dtype.is_nested():
            return list(series.to_list())
    array = as_array(y)
    return array[:, 0] if array.shape[1:] == (1,) else array


def _is_collection(kind: type) -> bool:
    return issubclass(kind, Collection) and not issubclass(kind, str | bytes | Mapping)


def _check_rows(rows: list[Any]) -> list[Collection[Any]]:
    if not all(map(_is_collection, set(map(type, rows)))):
        row = next(i for i, item in enumerate(rows) if not _is_collection(type(item)))
        raise ValueError(
            f"y holds a collection of tags in some rows, but {rows[row]!r} in row {row}. "
            "Write [tag] for a row with one tag, and [] for a row with none."
        )
    return rows


def _as_matrix(rows: list[Collection[Any]], is_list: bool) -> Array | None:
    """Read rows of equal length as a matrix, if they hold numbers or are a plain column."""
    width = len(rows[0])
    if not width or any(len(row) != width or isinstance(row, Set) for row in rows):
        return None
    if width == 1 and not is_list:  # a series of lists is not a column vector
        return None
    matrix = as_array(rows)
    if matrix.ndim != 2:
        return None
    if matrix.dtype == object and width > 1:
        is_number = (isinstance(cell, NUMBER_TYPES) or is_missing(cell) for cell in matrix.flat)
        return matrix if all(is_number) else None
    return matrix


def _read_classes(y: Array) -> Categories:
    """Factorize classes, keeping their dtype unless they are numbers held as objects."""
    if y.dtype.kind == "c":
        check_real(y.dtype, "y")
    try:
        levels, codes = factorize(y)
        items = levels.tolist()
        if (codes < 0).any() or any(map(is_missing, items)):
            raise ValueError("y contains NaN or None, but every row needs a class.")
        sorted(items)
    except TypeError as error:
        raise TypeError(f"The classes in y must be of one type that sorts: {error}") from None
    if y.dtype != object:
        levels = levels.astype(y.dtype)
    elif all(isinstance(item, NUMBER_TYPES) for item in items):
        levels = np.array(items)
    if levels.dtype.kind == "f":
        fractional = levels[~np.isfinite(levels) | (levels != np.floor(levels))]
        if len(fractional):
            raise ValueError(
                f"y has the label {fractional[0]}, but classes must not be fractional or "
                "infinite. A continuous target needs a regressor."
            )
    return Categories(levels, codes, "numbers" if levels.dtype.kind in "biuf" else "strings")
