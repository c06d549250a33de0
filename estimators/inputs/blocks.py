"""A pandas frame as the arrays that it holds.

Taking a column out of a frame costs more than predicting a hundred rows, and no public method is
within a factor of five of reading its blocks. This is the only use of pandas' private names.
"""

from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

from ..typing import Array


def blocks_of(frame: Any) -> list[tuple[list[int], Any]]:
    """Return the positions of each block's columns, and its values.

    Those are a NumPy array with a row per column, or one of pandas' own arrays.
    """
    return [(block.mgr_locs.as_array.tolist(), block.values) for block in frame._mgr.blocks]


def only_block(frame: Any) -> Array | None:
    """Return a view of the frame, if it is one block of numbers with the columns in order."""
    if len(frame._mgr.blocks) != 1:
        return None
    ((positions, values),) = blocks_of(frame)
    return values.T if holds_numbers(values) and positions == sorted(positions) else None


def holds_numbers(values: Any) -> bool:
    """Tell whether a block's values are NumPy's booleans, integers or floats."""
    return type(values) is np.ndarray and values.dtype.kind in "biuf"


def arrow_strings(values: Any) -> Any:
    """Return the Arrow array behind an index or array of pandas' usual strings, or else None."""
    pandas = get_pandas()
    values = values.array if type(values) is pandas.Index else values
    return values.__arrow_array__() if type(values) is pandas.arrays.ArrowStringArray else None


def items_of(index: Any) -> list[Any]:
    """Return an index as a list. Its own `tolist` is slow for strings."""
    strings = arrow_strings(index)
    items: list[Any] = index.tolist() if strings is None else strings.to_pylist()
    return items
