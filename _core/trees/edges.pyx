"""Find a value's bin with two sixteen-way comparisons rather than eight binary steps.

A feature's table has the last edge of every sixteen, then all its edges, padded with infinity.
"""

cimport cython

from headwood._core.simd cimport doubles_below, floats_below, inlined, prefetch

import numpy as np

ctypedef fused Real:
    float
    double

cdef enum:
    SHORT_TABLE = 32  # the size of a table of under sixteen edges
    CONSECUTIVE = 512  # the most rows that `find_bins` takes without a list

cdef int64_t[CONSECUTIVE] FIRST_ROWS = list(range(CONSECUTIVE))


@cython.final
cdef class Edges:
    """Search tables for features whose ascending `edges`, at most 254 each, lie end to end."""

    def __init__(self, edges, counts):
        starts = np.concatenate([[0], np.cumsum(16 * (counts // 16 + 2))])
        start = np.repeat(starts[:len(counts)], counts)
        rank = np.arange(len(edges)) - np.repeat(np.cumsum(counts) - counts, counts)
        table = np.full(starts[len(counts)], np.inf)
        table[start + 16 + rank] = edges
        last = rank % 16 == 15
        table[start[last] + rank[last] // 16] = edges[last]
        with np.errstate(over="ignore"):  # a float32 exceeds an edge if it exceeds its floor
            singles = table.astype(np.float32)
            np.nextafter(singles, np.float32(-np.inf), out=singles, where=singles > table)
        self.memory = Memory()
        self.starts = <int64_t*>self.memory.hold(starts, np.int64)
        self.doubles = <double*>self.memory.aligned(table)
        self.singles = <float*>self.memory.aligned(singles)

    cdef uint8_t find_bin(self, Py_ssize_t feature, double value) noexcept nogil:
        return search(self.doubles + self.starts[feature], value, False)

    cdef void find_bins(self, Py_ssize_t feature, Strided column, const int64_t* rows,
                        Py_ssize_t count, uint8_t* bins) noexcept nogil:
        """Bin the listed rows of a column, or its first `count` <= 512 if `rows` is NULL."""
        cdef int64_t start = self.starts[feature]
        cdef bint is_short = self.starts[feature + 1] - start == SHORT_TABLE
        if rows == NULL:
            rows = FIRST_ROWS
        if column.wide:
            search_rows(self.doubles + start, column, rows, count, bins, is_short)
        else:
            search_rows(self.singles + start, column, rows, count, bins, is_short)


cdef inline inlined search_rows(const Real* table, Strided column, const int64_t* rows,
                                Py_ssize_t count, uint8_t* bins, bint is_short) noexcept nogil:
    cdef Py_ssize_t i
    cdef const char* item
    for i in range(count):
        item = column.data + rows[i] * column.stride
        prefetch(item + 128)  # later columns of a wide row, which the hardware does not foresee
        bins[i] = search(table, (<const Real*>item)[0], is_short)


cdef inline uint8_t search(const Real* table, Real value, bint is_short) noexcept nogil:
    cdef size_t skipped = 0 if is_short else 16 * count_below(table, value)
    return (value == value) + skipped + count_below(table + 16 + skipped, value)


cdef inline size_t count_below(const Real* sixteen, Real value) noexcept nogil:
    if Real is float:
        return floats_below(sixteen, value)
    else:
        return doubles_below(sixteen, value)
