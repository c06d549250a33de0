"""Choose bin edges from a sorted sample of each column.

Bin 0 holds missing values. A value lies in bin 1 plus the number of edges below it.
"""

from libc.math cimport isnan
from libc.stdint cimport int64_t

from headwood._core.trees.features cimport Strided, from_item, strided, value_at

import numpy as np

cdef struct Runs:  # the distinct values of a column, ascending, and how often each occurs
    double* values
    int64_t* counts
    Py_ssize_t length
    int64_t total
    int64_t n_zeros


def choose_edges(sample, const int64_t[::1] starts, int64_t n_sampled, const int64_t[::1] n_levels,
                 int max_bins, int rows_per_sparse_bin):
    """Return the edges, and for each column their number, its commonest bin and that bin's size.

    Column j is `sample[starts[j]:starts[j + 1]]`, sorted with NaN last, and as many zeros as bring
    it to `n_sampled` values. Where `n_levels[j]` is not zero, it gets a bin for each level. A
    column that is mostly zeros, and whose other values seldom repeat, gets only one bin for every
    `rows_per_sparse_bin` of them.
    """
    cdef Py_ssize_t j, bin, n_bins, n_columns = starts.shape[0] - 1, filled = 0
    cdef Py_ssize_t most_edges = np.minimum(np.diff(starts), max_bins).sum() + np.sum(n_levels)
    cdef double[::1] edges = np.empty(most_edges + 1)
    cdef int64_t[:, ::1] summary = np.empty((3, n_columns), np.int64)
    cdef double[::1] values = np.empty(n_sampled + 1)
    cdef int64_t[::1] counts = np.empty(n_sampled + 1, np.int64)
    cdef Runs runs = Runs(&values[0], &counts[0], 0, 0, 0)
    cdef Strided items = strided(sample)
    with nogil:
        for j in range(n_columns):
            find_runs(from_item(items, starts[j]), starts[j + 1] - starts[j], n_sampled, &runs)
            n_bins = max_bins
            if 4 * runs.n_zeros > 3 * n_sampled and 4 * runs.length > runs.total - runs.n_zeros:
                n_bins = min(n_bins, 3 + (runs.total - runs.n_zeros) // rows_per_sparse_bin)
            if n_levels[j]:
                summary[0, j] = part_levels(n_levels[j], &edges[filled])
            else:
                summary[0, j] = merge_runs(&runs, n_bins, &edges[filled])
            filled += summary[0, j]
            summary[1, j], summary[2, j] = 0, n_sampled - runs.total
            for bin in range(runs.length):
                if runs.counts[bin] > summary[2, j]:
                    summary[1, j] = 1 + (<int64_t>runs.values[bin] if n_levels[j] else bin)
                    summary[2, j] = runs.counts[bin]
    return edges.base[:filled].copy(), *summary.base


cdef void find_runs(Strided items, Py_ssize_t count, int64_t n_sampled, Runs* runs) noexcept nogil:
    cdef Py_ssize_t i = 0
    cdef int64_t n_implicit = n_sampled - count
    while count and isnan(value_at(items, count - 1)):
        count -= 1
    runs.length, runs.total, runs.n_zeros = 0, count + n_implicit, n_implicit
    while i < count and value_at(items, i) < 0:
        extend(runs, value_at(items, i), 1)
        i += 1
    while i < count and value_at(items, i) == 0:
        runs.n_zeros += 1
        i += 1
    if runs.n_zeros:
        extend(runs, 0, runs.n_zeros)
    for i in range(i, count):
        extend(runs, value_at(items, i), 1)


cdef inline void extend(Runs* runs, double value, int64_t count) noexcept nogil:
    if runs.length and runs.values[runs.length - 1] == value:
        runs.counts[runs.length - 1] += count
    else:
        runs.values[runs.length], runs.counts[runs.length] = value, count
        runs.length += 1


cdef Py_ssize_t part_levels(Py_ssize_t n_levels, double* edges) noexcept nogil:
    cdef Py_ssize_t level
    for level in range(n_levels - 1):
        edges[level] = level + 0.5
    return n_levels - 1


cdef Py_ssize_t merge_runs(Runs* runs, Py_ssize_t max_bins, double* edges) noexcept nogil:
    """Write the edges and return their number, leaving the bins' sizes in `runs`.

    A value that would fill a bin by itself gets one, and the rest share the other bins equally.
    """
    cdef double heavy = 0 if runs.length <= max_bins else runs.total / <double>max_bins
    cdef Py_ssize_t i, n_edges = 0, light_bins = max_bins
    cdef int64_t size = 0, light_rows = runs.total
    for i in range(runs.length):
        if runs.counts[i] >= heavy:
            light_bins -= 1
            light_rows -= runs.counts[i]
    for i in range(runs.length):
        size += runs.counts[i]
        if i + 1 == runs.length or n_edges + 1 == max_bins:
            continue
        if runs.counts[i] < heavy:
            if light_bins == 0 or (runs.counts[i + 1] < heavy and size * light_bins < light_rows):
                continue
            light_bins -= 1
            light_rows -= size
        edges[n_edges], runs.counts[n_edges] = between(runs.values[i], runs.values[i + 1]), size
        n_edges, size = n_edges + 1, 0
    runs.counts[n_edges], runs.length = size, n_edges + 1
    return n_edges


cdef inline double between(double low, double high) noexcept nogil:
    """Return an edge in [low, high), also for neighbouring doubles and infinities."""
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low
