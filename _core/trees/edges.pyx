"""Find a value's bin with two sixteen-way comparisons rather than eight binary steps.

If a feature has few edges, it is quicker still to compare a block of values with each in turn.
A feature's table has the last edge of every sixteen, then all its edges, padded with infinity.
"""

cimport cython

from headwood._core.simd cimport LANES, doubles_below, floats_below, inlined, prefetch

import numpy as np

ctypedef fused Real:
    float
    double

cdef enum:
    BLOCK = 4 * LANES  # values that stay in registers
    EDGE_BYTES = 12 * LANES  # up to which comparing a block with every edge costs less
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
        self.counts = <int64_t*>self.memory.hold(counts, np.int64)
        self.doubles = <double*>self.memory.aligned(table)
        self.singles = <float*>self.memory.aligned(singles)

    cdef uint8_t find_bin(self, Py_ssize_t feature, double value) noexcept nogil:
        return search(self.doubles + self.starts[feature], value, False)

    cdef void find_bins(self, Py_ssize_t feature, Strided column, const int64_t* rows,
                        Py_ssize_t count, uint8_t* bins) noexcept nogil:
        """Bin the listed rows of a column, or its first `count` <= 512 if `rows` is NULL."""
        cdef int64_t start = self.starts[feature], n_edges = self.counts[feature]
        if rows == NULL:
            rows = FIRST_ROWS
        if column.wide:
            search_rows(self.doubles + start, column, rows, count, bins, n_edges)
        else:
            search_rows(self.singles + start, column, rows, count, bins, n_edges)


cdef inline inlined search_rows(const Real* table, Strided column, const int64_t* rows,
                                Py_ssize_t count, uint8_t* bins, Py_ssize_t n_edges) noexcept nogil:
    cdef Real[BLOCK] values
    cdef Py_ssize_t i, first = 0
    while first + BLOCK <= count and n_edges * sizeof(Real) <= EDGE_BYTES:
        for i in range(BLOCK):
            fetch(column, rows[first + i], &values[i])
        count_edges(table + 16, n_edges, &values[0], bins + first)
        first += BLOCK
    for i in range(first, count):
        fetch(column, rows[i], &values[0])
        bins[i] = search(table, values[0], n_edges < 16)


cdef inline inlined fetch(Strided column, int64_t row, Real* value) noexcept nogil:
    cdef const char* item = column.data + row * column.stride
    prefetch(item + 128)  # later columns of a wide row, which the hardware does not foresee
    value[0] = (<const Real*>item)[0]


cdef inline inlined count_edges(const Real* edges, Py_ssize_t n_edges, const Real* values,
                                uint8_t* bins) noexcept nogil:
    """Write the bins of a block of values. Counts are kept as reals, to match the lanes."""
    cdef Real[BLOCK] counts
    cdef Py_ssize_t i, k
    for i in range(BLOCK):
        counts[i] = 1 if values[i] == values[i] else 0
    for k in range(n_edges):
        for i in range(BLOCK):
            counts[i] += <Real>1 if values[i] > edges[k] else <Real>0
    for i in range(BLOCK):
        bins[i] = <uint8_t><int>counts[i]


cdef inline uint8_t search(const Real* table, Real value, bint is_short) noexcept nogil:
    cdef size_t skipped = 0 if is_short else 16 * count_below(table, value)
    return (value == value) + skipped + count_below(table + 16 + skipped, value)


cdef inline size_t count_below(const Real* sixteen, Real value) noexcept nogil:
    if Real is float:
        return floats_below(sixteen, value)
    else:
        return doubles_below(sixteen, value)
