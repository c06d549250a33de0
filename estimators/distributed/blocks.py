"""Blocks of whole rows, in whichever container a collection keeps them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from scipy import sparse

from ..typing import Integers


def row_blocks(collection: Any, name: str) -> list[Delayed]:
    """Return the partitions of a Dask array, data frame or series, in order.

    Graphs are not optimised one by one. That would give X and y a shuffle each, and two shuffles
    need not leave their rows in one order.
    """
    if isinstance(collection, da.Array) and collection.ndim in (1, 2):
        whole_rows = collection if collection.ndim == 1 else collection.rechunk({1: -1})
        return list(whole_rows.to_delayed(optimize_graph=False).ravel())
    if hasattr(collection, "divisions"):
        return list(collection.to_delayed(optimize_graph=False))
    raise TypeError(
        f"{name} must be a Dask array of one or two dimensions, a Dask data frame or a series, "
        f"got {collection!r}."
    )


def count_rows(block: Any) -> int:
    return int(block.shape[0]) if hasattr(block, "shape") else len(block)


def take_rows(block: Any, rows: Integers | slice) -> Any:
    """Return some rows by position."""
    if isinstance(block, pd.DataFrame | pd.Series):
        return block.iloc[rows]
    if isinstance(block, list | tuple) and not isinstance(rows, slice):
        return [block[row] for row in rows]
    return (block.tocsr() if hasattr(block, "tocsr") else block)[rows]


def join_rows(blocks: Sequence[Any]) -> Any:
    """Put blocks end to end."""
    first = blocks[0]
    if len(blocks) == 1 or first is None:
        return first
    if isinstance(first, pd.DataFrame | pd.Series):
        return pd.concat(blocks)
    if isinstance(first, list | tuple):
        return list(chain.from_iterable(blocks))
    return sparse.vstack(blocks, format="csr") if sparse.issparse(first) else np.concatenate(blocks)
