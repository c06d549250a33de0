"""The distinct values of an array, found without sorting it."""

from typing import Any

import numpy as np

from .._core.distinct import number_objects, number_rows
from ..typing import Array

MAX_SPAN = 2**24  # of whole numbers that serve as their own codes; float32 holds them all


def factorize(values: Array) -> tuple[Array, Array]:
    """Return distinct levels, in any order and some perhaps unused, and each value's position.

    NaN in a float array gets position -1. Among objects, gaps are levels like any other.
    """
    kind = values.dtype.kind
    if kind in "OT" or not values.nbytes:
        items, codes = number_objects(values.tolist())
        return np.fromiter(items, object if kind in "OSTU" else values.dtype, len(items)), codes
    if kind in "SU":
        levels, codes = _by_bytes(values)
        return levels.astype(object), codes
    if kind == "f" and (gaps := np.isnan(values)).any():
        codes = np.full(len(values), -1)
        levels, codes[~gaps] = factorize(values[~gaps])
        return levels, codes
    if kind in "biuf" and (counted := _by_counting(values)) is not None:
        return counted
    if values.dtype.char in "gG":  # long doubles have bytes of padding
        return np.unique(values, return_inverse=True)
    return _by_bytes(values + 0 if kind == "f" else values)  # -0.0 + 0 is 0.0


def positions_of(levels: Array) -> dict[Any, int]:
    """Map each level to its position. Levels then match by value: 1, 1.0 and True are one."""
    return dict(zip(levels.tolist(), range(len(levels)), strict=True))


def _by_counting(values: Array) -> tuple[Array, Array] | None:
    """Take whole numbers in a narrow range as their own codes, counted from the least."""
    low, high = values.min().item(), values.max().item()
    is_narrow = -MAX_SPAN < low <= high < MAX_SPAN and high - low < len(values)
    if not is_narrow or values.dtype == np.float16:
        return None
    codes = values.astype(np.intp, copy=False)
    if values.dtype.kind == "f" and not (codes == values).all():
        return None
    levels = np.arange(int(low), int(high) + 1).astype(values.dtype)
    return levels, codes - int(low) if low else codes


def _by_bytes(values: Array) -> tuple[Array, Array]:
    firsts, codes = number_rows(
        np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
    )
    return values[firsts], codes
