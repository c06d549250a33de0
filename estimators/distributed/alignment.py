"""Cutting y and the weights where X is cut. Rows match by position, as in a local fit."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from distributed import Future
from scipy.sparse import issparse

from ..inputs.columns import as_array
from ..typing import Array, Features, Target, Weights
from .blocks import count_rows, join_rows, row_blocks, take_rows
from .cluster import Cluster
from .dispatch import is_dask


class Given(NamedTuple):
    """One partition's rows, as the user passed them."""

    X: Features
    y: Target
    weights: Weights


def align(cluster: Cluster, X: Features, y: Target, weights: Weights) -> list[Future[Given]]:
    """Return the partitions of X that have rows, each with its targets and weights."""
    named = {"X": X, "y": y, "sample_weight": weights}
    lazy = {name: row_blocks(data, name) for name, data in named.items() if is_dask(data)}
    started = cluster.compute([block for blocks in lazy.values() for block in blocks])
    counts = np.array(cluster.collect(count_rows, started))
    bounds = pairwise(np.cumsum([0, *map(len, lazy.values())]))
    blocks = {name: (started[a:b], counts[a:b]) for name, (a, b) in zip(lazy, bounds, strict=True)}
    wanted = blocks["X"][1][blocks["X"][1] > 0]
    if not len(wanted):
        raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
    columns = [
        _recut(cluster, *blocks[name], wanted, name) if name in blocks else _cut(data, wanted, name)
        for name, data in named.items()
    ]
    return cluster.map(bundle, *columns)


def bundle(X: Features, y: Target, weights: Weights) -> Given:
    return Given(*(part.rows if isinstance(part, Local) else part for part in (X, y, weights)))


class Local:
    """Rows from the client's memory, wrapped so that Dask does not search them for tasks."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows


def _cut(data: Any, wanted: Array, name: str) -> list[Any]:
    """Cut what the client holds. None and a single weight go to every partition."""
    if data is None or (name == "sample_weight" and np.ndim(data) == 0):
        return [data] * len(wanted)
    if not (issparse(data) or isinstance(data, pd.DataFrame | pd.Series | list | tuple)):
        data = np.atleast_1d(as_array(data))
    _check_total(count_rows(data), wanted, name)
    bounds = np.cumsum([0, *wanted]).tolist()
    return [Local(take_rows(data, slice(*pair))) for pair in pairwise(bounds)]


def _recut(
    cluster: Cluster, blocks: Sequence[Future[Any]], lengths: Array, wanted: Array, name: str
) -> list[Future[Any]]:
    _check_total(int(lengths.sum()), wanted, name)
    blocks = [block for block, length in zip(blocks, lengths, strict=True) if length]
    starts = np.cumsum([0, *lengths[lengths > 0]])
    recut = []
    for start, stop in pairwise(np.cumsum([0, *wanted]).tolist()):
        first, last = np.searchsorted(starts, [start, stop - 1], side="right") - 1
        if (starts[first], starts[first + 1]) == (start, stop):
            recut.append(blocks[first])
            continue
        skipped = start - int(starts[first])
        recut.append(cluster.submit(_stretch, blocks[first : last + 1], skipped, stop - start))
    return recut


def _stretch(blocks: Sequence[Any], skipped: int, n_rows: int) -> Any:
    return take_rows(join_rows(blocks), slice(skipped, skipped + n_rows))


def _check_total(n_rows: int, wanted: Array, name: str) -> None:
    if n_rows != wanted.sum():
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {wanted.sum()} rows, "
            f"and {name} has {n_rows}."
        )
