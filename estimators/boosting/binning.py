"""Turn feature values into one byte each.

Bins depend on the values alone, so dense and sparse forms of a matrix give the same model.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csc_array, vstack

from .._core.trees import Columns, Edges, Features, choose_edges, take_columns
from ..inputs import Table
from ..inputs.sampling import share_out, spread_sample
from ..record import Record
from ..typing import Array, Floats, Integers, Mask

THREADED_CELLS = 200_000  # in the sample; fewer are sorted at once, before a thread could start


class Summary(NamedTuple):
    """What a sample shows of some columns."""

    edges: Floats  # of all the columns, end to end
    n_edges: Integers
    commonest: Integers  # bin
    n_commonest: Integers  # sampled rows in that bin


class Piece(NamedTuple):
    """Some rows of a table, or all if `rows` is None, and the columns derived from the table."""

    table: Table
    derived: list[Array]
    rows: Integers | None

    @property
    def n_rows(self) -> int:
        return self.table.n_rows if self.rows is None else len(self.rows)

    def features(self) -> Features:
        return Features(self.table.values, self.table.n_rows, self.table.n_columns, self.derived)


class Sampled(Protocol):
    """What bins are learnt from; see `DenseRows`."""

    n_rows: int

    def count_candidates(self, columns: Integers) -> Integers: ...
    def sorted_sample(self, sample: Integers, columns: Integers) -> tuple[Array, Integers]: ...
    def batch_size(self, n_columns: int, n_threads: int) -> int: ...


class DenseRows:
    """Pieces of dense tables, end to end."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = [(piece.features(), piece.rows) for piece in pieces]
        self.lengths = np.array([piece.n_rows for piece in pieces])
        self.n_rows = int(self.lengths.sum())

    def count_candidates(self, columns: Integers) -> Integers:
        """Return, for each column, a bound on the rows that are not in its commonest bin."""
        return np.full(len(columns), self.n_rows)

    def sorted_sample(self, sample: Integers, columns: Integers) -> tuple[Array, Integers]:
        """Return the sampled values of each column, sorted, end to end; and where each starts."""
        shares = zip(self.pieces, share_out(sample, self.lengths), strict=True)
        parts = [
            take_columns(features, places if rows is None else rows[places], columns)
            for (features, rows), places in shares
        ]
        values = parts[0] if len(parts) == 1 else np.hstack(parts)
        values.sort(axis=1)
        return values.ravel(), np.arange(len(columns) + 1) * len(sample)

    def batch_size(self, n_columns: int, n_threads: int) -> int:
        """Return how many columns to sort at a time: their copies must not outweigh the bins."""
        return int(np.clip(n_columns // (8 * n_threads), 2, 16))

    def fill(self, columns: Columns, bins: "Bins", n_threads: int) -> None:
        columns.read_dense(self.pieces, bins.sources, bins.tables, n_threads)


class SparseRows:
    """The same for sparse tables, whose zeros are left out of samples."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        tables: list[Any] = [(piece.table.values, piece.rows) for piece in pieces]
        parts = [matrix if rows is None else matrix[rows] for matrix, rows in tables]
        self.matrix: csc_array[Any] = (parts[0] if len(parts) == 1 else vstack(parts)).tocsc()
        self.n_rows = self.matrix.shape[0]

    def count_candidates(self, columns: Integers) -> Integers:
        return np.diff(self.matrix.indptr)[columns].astype(np.intp)

    def sorted_sample(self, sample: Integers, columns: Integers) -> tuple[Array, Integers]:
        part = self.matrix[:, columns]
        if len(sample) < self.n_rows:
            part = part[sample]
        return sort_stretches(part.data, part.indptr.astype(np.intp))

    def batch_size(self, n_columns: int, n_threads: int) -> int:
        return n_columns

    def fill(self, columns: Columns, bins: "Bins", n_threads: int) -> None:
        columns.read_sparse(self.matrix[:, bins.sources], bins.tables, n_threads)


Rows = DenseRows | SparseRows


def select_rows(pieces: Sequence[Piece]) -> Rows:
    """Prepare rows for binning. A sparse table has no derived columns."""
    is_dense = isinstance(pieces[0].table.values, np.ndarray | list)
    return DenseRows(pieces) if is_dense else SparseRows(pieces)


def sort_stretches(values: Array, starts: Integers) -> tuple[Array, Integers]:
    """Sort the values from each start to the next, in place."""
    for start, stop in pairwise(starts.tolist()):
        values[start:stop].sort()
    return values, starts


@dataclass(frozen=True, eq=False)
class Bins(Record):
    """The bins of the columns that can be split. These are the features that trees grow on.

    Attributes
    ----------
    sources : ndarray
        Each feature's column, ascending.
    edges, n_edges : ndarray
        The features' edges, end to end, and how many each has.
    categorical : ndarray of bool
        Whether a feature's bins are levels rather than ranges.
    commonest, density : ndarray
        Each feature's commonest bin, and the share of rows in the others.
    """

    sources: Integers
    edges: Floats
    n_edges: Integers
    categorical: Mask
    commonest: Integers
    density: Floats

    @cached_property
    def tables(self) -> Edges:
        return Edges(self.edges, self.n_edges)

    def apply(self, rows: Rows, n_threads: int) -> Columns:
        """Bin some rows."""
        columns = Columns(rows.n_rows, self.commonest.astype(np.uint8))
        if len(self.sources):
            rows.fill(columns, self, n_threads)
        return columns

    def thresholds(self, features: Array, last_left: Array) -> Floats:
        """Return the largest value in each given bin, which is infinity in a feature's last."""
        places = (np.cumsum(self.n_edges) - self.n_edges)[features] + last_left - 1
        is_last = last_left > self.n_edges[features]
        return np.append(self.edges, np.inf)[np.where(is_last, -1, places)]


def learn_bins(
    rows: Sampled, n_levels: Integers, max_bins: int, min_rows: int, n_threads: int
) -> Bins:
    """Choose bins for each column: `n_levels` is 0 for a numeric one, and -1 for one to skip."""
    sample = spread_sample(rows.n_rows)
    n_sampled = len(sample)
    columns = np.flatnonzero(n_levels >= 0)
    columns = columns[rows.count_candidates(columns) >= min_rows]
    # On wide data, such as text, scanning the bins of rare columns would take most of the time.
    rows_per_sparse_bin = int(np.clip(len(n_levels) // 64, 1, 32))

    def summarise(batch: Integers) -> Summary:
        values, starts = rows.sorted_sample(sample, batch)
        return Summary(
            *choose_edges(values, starts, n_sampled, n_levels[batch], max_bins, rows_per_sparse_bin)
        )

    is_large = n_sampled * len(columns) > THREADED_CELLS
    size = max(rows.batch_size(len(columns), n_threads) if is_large else len(columns), 1)
    batches = np.split(columns, range(size, len(columns), size))
    if n_threads > 1 and len(batches) > 1:
        with ThreadPoolExecutor(n_threads) as pool:
            parts = list(pool.map(summarise, batches))
    else:
        parts = list(map(summarise, batches))
    found = Summary(*map(np.concatenate, zip(*parts, strict=True)))
    density = 1 - found.n_commonest / n_sampled
    kept = (n_sampled - found.n_commonest) * rows.n_rows >= min_rows * n_sampled
    return Bins(
        sources=columns[kept],
        edges=found.edges[np.repeat(kept, found.n_edges)],
        n_edges=found.n_edges[kept],
        categorical=n_levels[columns[kept]] > 0,
        commonest=found.commonest[kept],
        density=density[kept],
    )
