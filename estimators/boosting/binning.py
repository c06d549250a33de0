"""Turn feature values into one byte each.

Bins depend on the values alone, so dense and sparse forms of a matrix give the same model.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from .._core.trees import Columns, Edges, Features, choose_edges
from ..inputs import Table
from ..inputs.sampling import spread_sample
from ..typing import Array, Floats, Integers, Mask

THREADED_CELLS = 200_000  # in the sample; fewer are sorted at once, before a thread could start


class Summary(NamedTuple):
    """What a sample shows of some columns."""

    edges: Floats  # of all the columns, end to end
    n_edges: Integers
    commonest: Integers  # bin
    n_commonest: Integers  # sampled rows in that bin


class DenseRows:
    """Some rows of a dense table, or all if `rows` is None, and of the columns derived from it."""

    def __init__(self, table: Table, derived: list[Array], rows: Integers | None) -> None:
        self.features = Features(table.values, table.n_rows, table.n_columns, derived)
        self.rows = rows
        self.n_rows = table.n_rows if rows is None else len(rows)

    def count_candidates(self, columns: Integers) -> Integers:
        """Return, for each column, a bound on the rows that are not in its commonest bin."""
        return np.full(len(columns), self.n_rows)

    def sorted_sample(self, sample: Integers, columns: Integers) -> tuple[Array, Integers]:
        """Return the sampled values of each column, sorted, end to end; and where each starts."""
        values = self.features.take(sample if self.rows is None else self.rows[sample], columns)
        values.sort(axis=1)
        return values.ravel(), np.arange(len(columns) + 1) * len(sample)

    def batch_size(self, n_columns: int, n_threads: int) -> int:
        """Return how many columns to sort at a time: their copies must not outweigh the bins."""
        return int(np.clip(n_columns // (8 * n_threads), 2, 16))

    def fill(self, columns: Columns, bins: "Bins", n_threads: int) -> None:
        columns.read_dense(self.features, bins.sources, bins.tables, self.rows, n_threads)


class SparseRows:
    """The same for a sparse table, whose zeros are left out of samples."""

    def __init__(self, table: Table, rows: Integers | None) -> None:
        matrix: Any = table.values
        self.matrix: csc_array[Any] = (matrix if rows is None else matrix[rows]).tocsc()
        self.n_rows = self.matrix.shape[0]

    def count_candidates(self, columns: Integers) -> Integers:
        return np.diff(self.matrix.indptr)[columns].astype(np.intp)

    def sorted_sample(self, sample: Integers, columns: Integers) -> tuple[Array, Integers]:
        part = self.matrix[:, columns]
        if len(sample) < self.n_rows:
            part = part[sample]
        values = part.data
        for start, stop in pairwise(part.indptr.tolist()):
            values[start:stop].sort()
        return values, part.indptr.astype(np.intp)

    def batch_size(self, n_columns: int, n_threads: int) -> int:
        return n_columns

    def fill(self, columns: Columns, bins: "Bins", n_threads: int) -> None:
        columns.read_sparse(self.matrix[:, bins.sources], bins.tables, n_threads)


Rows = DenseRows | SparseRows


def select_rows(table: Table, derived: list[Array], rows: Integers | None) -> Rows:
    """Prepare rows for binning. A sparse table has no derived columns."""
    if isinstance(table.values, np.ndarray | list):
        return DenseRows(table, derived, rows)
    return SparseRows(table, rows)


@dataclass(frozen=True, eq=False)
class Bins:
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
    rows: Rows, n_levels: Integers, max_bins: int, min_rows: int, n_threads: int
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
