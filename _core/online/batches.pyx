"""Rows of X in the order of their visits, as small float32 matrices over their own columns.

Zeros are dropped, stored or not, so dense and sparse rows give the same batches. The table has
two columns after those of X: the intercept's, and a spare one that padding points to.
"""

cimport cython
from libc.math cimport fabsf
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from headwood._core.fetch cimport prefetch_span
from headwood._core.memory cimport address
from headwood._core.rows cimport Rows, Span, integer_at, span_of
from headwood._core.simd cimport LANES, Floats, floats_of, prefetch

import numpy as np

cdef enum:
    ROWS_AHEAD = 4  # at which a shuffled row is fetched; its pointer comes twice as early

cdef float SMALLEST = 1e-30  # values below this count as zero: their weights could overflow


@cython.final
cdef class Batches:
    """Batches of the rows `order` of a C-ordered array or a checked CSR array.

    `stride` is the size of a column in the table, and column `skipped` is left out.
    """

    def __init__(
        self, X, order, Py_ssize_t batch_size, Py_ssize_t stride, Py_ssize_t skipped,
        bint has_intercept,
    ):
        self.X, self.order, self.n_visits = rows_of(X), <Py_ssize_t*>address(order), len(order)
        self.batch_size = max(1, min(batch_size, self.n_visits))
        self.stride, self.skipped, self.has_intercept = stride, skipped, has_intercept
        cdef Py_ssize_t capacity = padded(self.most_entries()) + GROUP
        memory = np.empty(capacity * (2 if self.batch_size == 1 else 8), dtype=np.int64)
        self.owners, self.capacity = (X, order, memory), capacity
        self.offsets = <int64_t*>address(memory)
        self.peaks = <float*>(self.offsets + capacity)
        self.values = self.peaks + capacity
        if self.batch_size > 1:
            self.starts, self.places = self.offsets + 2 * capacity, self.offsets + 3 * capacity
            self.lookup = self.offsets + 4 * capacity

    cdef Py_ssize_t most_entries(self) noexcept nogil:
        cdef Py_ssize_t visit, most = 0, total = 0, stop = 0
        for visit in range(self.n_visits):
            if visit == stop:
                total, stop = 0, stop + self.batch_size
            total += span_of(&self.X, self.order[visit]).count + 1
            most = max(most, total)
        return most

    cdef void load(self, Py_ssize_t first) noexcept nogil:
        """Load the batch that starts at visit `first`."""
        cdef Py_ssize_t i, start, count
        self.n_rows = min(self.batch_size, self.n_visits - first)
        if self.n_rows == 1:
            count = self.read_row(first, self.offsets, self.peaks)
        else:
            self.starts[0] = 0
            for i in range(self.n_rows):
                start = self.starts[i]
                count = self.read_row(first + i, self.places + start, self.values + start)
                self.starts[i + 1] = start + count
            count = self.merge_columns()
        cdef int64_t* offsets = self.offsets + count
        cdef int64_t spare = (self.X.n_columns + 1) * self.stride
        for i in range(GROUP):
            offsets[i] = spare
        memset(self.peaks + count, 0, GROUP * sizeof(float))
        self.n_vectors = padded(count) // LANES

    cdef Py_ssize_t read_row(
        self, Py_ssize_t visit, int64_t* offsets, float* values
    ) noexcept nogil:
        """Write a row's entries and return their number. A group more may be overwritten."""
        cdef Rows X = self.X
        cdef Span row = span_of(&X, self.order[visit])
        cdef Py_ssize_t count = row.count
        cdef const Py_ssize_t* order = self.order + visit
        if visit + 2 * ROWS_AHEAD < self.n_visits and order[ROWS_AHEAD] != order[0] + ROWS_AHEAD:
            prefetch(X.pointer + order[2 * ROWS_AHEAD] * X.index_size)
            prefetch_span(&X, span_of(&X, order[ROWS_AHEAD]))
        if copy_entries(&X, row, self.stride, offsets, values) or self.skipped >= 0:
            count = drop_zeros(offsets, values, count, self.skipped * self.stride)
        offsets[count], values[count] = X.n_columns * self.stride, 1
        return count + self.has_intercept

    cdef Py_ssize_t merge_columns(self) noexcept nogil:
        """Number the distinct columns, with a hash table that is sized to the entries."""
        cdef Py_ssize_t entry, place, count = 0, n_entries = self.starts[self.n_rows]
        cdef uint64_t slot, n_slots = 2
        cdef int64_t offset
        cdef int shift = 63
        while n_slots < <uint64_t>(2 * n_entries):
            n_slots, shift = 2 * n_slots, shift - 1
        memset(self.lookup, -1, n_slots * sizeof(int64_t))
        for entry in range(n_entries):
            offset = self.places[entry]
            slot = <uint64_t>offset * 0x9E3779B97F4A7C15ULL >> shift
            while (place := self.lookup[slot]) >= 0 and self.offsets[place] != offset:
                slot = (slot + 1) & (n_slots - 1)
            if place < 0:
                place = self.lookup[slot] = count
                self.offsets[place], self.peaks[place] = offset, 0
                count += 1
            self.places[entry] = place
            self.peaks[place] = max(self.peaks[place], fabsf(self.values[entry]))
        return count

    cdef void fetch_ahead(self, Py_ssize_t first, const char* table) noexcept nogil:
        """Ask for the cells that the row after visit `first` will need, if rows come singly."""
        if self.batch_size > 1 or self.X.index_size == 0 or first + 1 == self.n_visits:
            return
        cdef Span row = span_of(&self.X, self.order[first + 1])
        cdef Py_ssize_t entry, stride = self.stride
        for entry in range(row.start, row.start + row.count):
            prefetch(table + integer_at(self.X.indices, self.X.index_size, entry) * stride)

    cdef void multiply(self, const Floats* by_column, double* by_row) noexcept nogil:
        """Write the batch times a vector."""
        cdef Py_ssize_t i, entry
        cdef double total
        if self.n_rows == 1:
            by_row[0] = sum_products(<Floats*>self.peaks, by_column, self.n_vectors, False)
            return
        for i in range(self.n_rows):
            total = 0
            for entry in range(self.starts[i], self.starts[i + 1]):
                total += self.values[entry] * (<float*>by_column)[self.places[entry]]
            by_row[i] = total

    cdef void spread(self, const double* by_row, double factor, Floats* by_column) noexcept nogil:
        """Write the transposed batch times a vector, times `factor`."""
        cdef Py_ssize_t i, entry
        cdef float multiple = <float>(by_row[0] * factor)
        cdef const Floats* row = <Floats*>self.peaks
        if self.n_rows == 1:
            for i in range(self.n_vectors):
                by_column[i] = floats_of(multiple) * row[i]
            return
        memset(by_column, 0, self.n_vectors * sizeof(Floats))
        for i in range(self.n_rows):
            multiple = <float>(by_row[i] * factor)
            for entry in range(self.starts[i], self.starts[i + 1]):
                (<float*>by_column)[self.places[entry]] += multiple * self.values[entry]

    cdef double squared_norm(self, const Floats* factors) noexcept nogil:
        """Return the sum of squares of the batch, with each column multiplied by its factor."""
        cdef Py_ssize_t entry
        cdef double value, total = 0
        if self.n_rows == 1:
            return sum_products(<Floats*>self.peaks, factors, self.n_vectors, True)
        for entry in range(self.starts[self.n_rows]):
            value = self.values[entry] * (<float*>factors)[self.places[entry]]
            total += value * value
        return total


cdef Rows rows_of(X) except *:
    n_rows, n_columns = X.shape
    if isinstance(X, np.ndarray):
        return Rows(<char*>address(X), NULL, NULL, NULL, n_rows, n_columns, X.size, X.itemsize, 0)
    values, indices = X.data, X.indices
    return Rows(
        <char*>address(values), <char*>address(indices), <char*>address(X.indptr), NULL,
        n_rows, n_columns, len(values), values.itemsize, indices.itemsize,
    )


cdef inline Py_ssize_t padded(size_t count) noexcept nogil:
    return (count + GROUP - 1) // GROUP * GROUP


cdef inline bint copy_entries(
    const Rows* X, Span row, Py_ssize_t stride, int64_t* offsets, float* values
) noexcept nogil:
    """Copy a row, and tell whether it may hold zeros.

    Where X goes on, whole groups are copied: that spares each loop a tail of varying length.
    """
    cdef Py_ssize_t i, count = padded(row.count)
    cdef int n_zeros = 0
    if row.start + count > X.n_stored:
        count = row.count
    if X.index_size == 4:  # a product of unsigned halves is one instruction at every level
        for i in range(count):
            offsets[i] = <uint64_t>(<const uint32_t*>X.indices)[row.start + i] * <uint32_t>stride
    elif X.index_size == 8:
        for i in range(count):
            offsets[i] = (<const int64_t*>X.indices)[row.start + i] * stride
    else:
        for i in range(count):
            offsets[i] = i * stride
    if X.value_size == 4:
        for i in range(count):
            values[i] = (<const float*>X.values)[row.start + i]
            n_zeros += fabsf(values[i]) < SMALLEST
    else:
        for i in range(count):
            values[i] = <float>(<const double*>X.values)[row.start + i]
            n_zeros += fabsf(values[i]) < SMALLEST
    return n_zeros > 0


cdef Py_ssize_t drop_zeros(
    int64_t* offsets, float* values, Py_ssize_t count, int64_t skipped
) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    cdef int64_t offset
    cdef float value
    for i in range(count):
        offset, value = offsets[i], values[i]
        offsets[n_kept], values[n_kept] = offset, value
        n_kept += (offset != skipped) & (not fabsf(value) < SMALLEST)
    return n_kept


cdef inline float sum_products(
    const Floats* a, const Floats* b, Py_ssize_t n_vectors, bint squared
) noexcept nogil:
    """Add up products, or their squares, in one partial sum for each place in a group."""
    cdef Floats sums[4]  # enough for a group at the narrowest level
    cdef Floats product
    cdef Py_ssize_t group, v, width = GROUP // LANES
    for v in range(width):
        sums[v] = floats_of(0)
    for group in range(n_vectors // width):
        for v in range(width):
            product = a[group * width + v] * b[group * width + v]
            sums[v] += product * product if squared else product
    cdef const float* lanes = <float*>sums
    cdef float quad[4]
    for v in range(4):
        quad[v] = (lanes[v] + lanes[v + 8]) + (lanes[v + 4] + lanes[v + 12])
    return (quad[0] + quad[2]) + (quad[1] + quad[3])
