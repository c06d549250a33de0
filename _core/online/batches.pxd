"""Rows of X in the order of their visits, as small float32 matrices over their own columns.

Zeros are dropped, stored or not, so dense and sparse rows give the same batches. The table has
two columns after those of X: the intercept's, and a spare one that padding points to.

Functions take a batch's number of rows as an argument, so that they can be compiled for one.
"""

from libc.math cimport fabsf
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from headwood._core.fetch cimport prefetch_span
from headwood._core.rows cimport Rows, Span, span_of
from headwood._core.simd cimport LANES, Floats, floats_of, inlined, prefetch, sum_sixteen

cdef enum:
    GROUP = 16  # columns are padded to this many at every level, so that sums round alike
    BATCHES_AHEAD = 2  # of the one in hand, that are loaded so that their cells can be fetched
    ROWS_AHEAD = 4  # at which a shuffled row is fetched; its pointer comes twice as early

cdef struct Batch:
    # The batch seen through its distinct columns.
    Py_ssize_t n_vectors
    int64_t* offsets  # of each column in the table, in bytes
    float* peaks  # each column's value of greatest magnitude

    # Its entries, if it has several rows.
    int64_t* starts
    int64_t* places  # among the distinct columns
    float* values

cdef struct Reader:
    Rows X
    const Py_ssize_t* order
    Py_ssize_t n_visits
    Py_ssize_t stride  # the size of a column in the table
    Py_ssize_t skipped  # a column that is left out, or -1
    bint has_intercept
    int64_t* lookup  # room for the hash table of a batch's columns


cdef class Batches:
    cdef Reader reader
    cdef Batch slots[BATCHES_AHEAD + 1]  # used in turn
    cdef readonly Py_ssize_t n_visits, batch_size
    cdef Py_ssize_t capacity  # of a slot, in entries
    cdef object owners

    cdef Py_ssize_t most_entries(self) noexcept nogil


cdef Py_ssize_t read_rows(
    const Reader* reader, Py_ssize_t first, Py_ssize_t n_rows, Batch* batch
) noexcept nogil


cdef inline inlined load(
    const Reader* reader, Py_ssize_t first, Py_ssize_t n_rows, Batch* batch
) noexcept nogil:
    """Load the batch that starts at visit `first`."""
    cdef Py_ssize_t i, count
    if n_rows == 1:
        read_row(reader, first, batch.offsets, batch.peaks, &count)
    else:
        count = read_rows(reader, first, n_rows, batch)
    cdef int64_t* offsets = batch.offsets + count
    cdef int64_t spare = (reader.X.n_columns + 1) * reader.stride
    for i in range(GROUP):
        offsets[i] = spare
    memset(batch.peaks + count, 0, GROUP * sizeof(float))
    batch.n_vectors = padded(count) // LANES


cdef inline inlined read_row(
    const Reader* reader, Py_ssize_t visit, int64_t* offsets, float* values, Py_ssize_t* n_entries
) noexcept nogil:
    """Write a row's entries and their number. A group more may be overwritten."""
    cdef const Rows* X = &reader.X
    cdef const Py_ssize_t* order = reader.order + visit
    cdef Span row = span_of(X, order[0])
    cdef Py_ssize_t count = row.count
    cdef bint has_zeros
    if visit + 2 * ROWS_AHEAD < reader.n_visits and order[ROWS_AHEAD] != order[0] + ROWS_AHEAD:
        prefetch(X.pointer + order[2 * ROWS_AHEAD] * X.index_size)
        prefetch_span(X, span_of(X, order[ROWS_AHEAD]))
    if row.start + padded(count) <= X.n_stored:  # whole groups spare each loop a ragged tail
        has_zeros = copy_entries(X, row.start, padded(count), reader.stride, offsets, values)
    else:
        has_zeros = copy_entries(X, row.start, count, reader.stride, offsets, values)
    if has_zeros or reader.skipped >= 0:
        count = drop_zeros(offsets, values, count, reader.skipped * reader.stride)
    offsets[count], values[count] = X.n_columns * reader.stride, 1
    n_entries[0] = count + reader.has_intercept


cdef inline Py_ssize_t padded(size_t count) noexcept nogil:
    return (count + GROUP - 1) // GROUP * GROUP


cdef inline bint is_zero(float value) noexcept nogil:
    """Values this small count as zero, since their weights could overflow."""
    return fabsf(value) < <float>1e-30


cdef inline bint copy_entries(
    const Rows* X, Py_ssize_t start, Py_ssize_t count, Py_ssize_t stride, int64_t* offsets,
    float* values,
) noexcept nogil:
    """Copy entries from the start of a row, and tell whether any is zero."""
    cdef Py_ssize_t i
    cdef const char* indices = X.indices + start * X.index_size
    cdef const char* numbers = X.values + start * X.value_size
    cdef int n_zeros = 0
    if X.index_size == 4:  # a product of unsigned halves is one instruction at every level
        for i in range(count):
            offsets[i] = <uint64_t>(<const uint32_t*>indices)[i] * <uint32_t>stride
    elif X.index_size == 8:
        for i in range(count):
            offsets[i] = (<const int64_t*>indices)[i] * stride
    else:
        for i in range(count):
            offsets[i] = i * stride
    if X.value_size == 4:
        for i in range(count):
            values[i] = (<const float*>numbers)[i]
            n_zeros += is_zero(values[i])
    else:
        for i in range(count):
            values[i] = <float>(<const double*>numbers)[i]
            n_zeros += is_zero(values[i])
    return n_zeros > 0


cdef inline Py_ssize_t drop_zeros(
    int64_t* offsets, float* values, Py_ssize_t count, int64_t skipped
) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    cdef int64_t offset
    cdef float value
    for i in range(count):
        offset, value = offsets[i], values[i]
        offsets[n_kept], values[n_kept] = offset, value
        n_kept += (offset != skipped) & (not is_zero(value))
    return n_kept


cdef inline inlined fetch_cells(const Batch* batch, const char* table) noexcept nogil:
    cdef const int64_t* offsets = batch.offsets
    cdef Py_ssize_t v, lane
    for v in range(batch.n_vectors):
        for lane in range(LANES):
            prefetch(table + offsets[v * LANES + lane])


cdef inline inlined multiply(
    Batch batch, Py_ssize_t n_rows, const Floats* by_column, double* by_row
) noexcept nogil:
    """Write the batch times a vector."""
    cdef Py_ssize_t i, entry
    cdef double total
    if n_rows == 1:
        by_row[0] = sum_products(<Floats*>batch.peaks, by_column, batch.n_vectors, False)
        return
    for i in range(n_rows):
        total = 0
        for entry in range(batch.starts[i], batch.starts[i + 1]):
            total += batch.values[entry] * (<float*>by_column)[batch.places[entry]]
        by_row[i] = total


cdef inline inlined spread(
    Batch batch, Py_ssize_t n_rows, const double* by_row, double factor, Floats* by_column
) noexcept nogil:
    """Write the transposed batch times a vector, times `factor`."""
    cdef Py_ssize_t i, entry
    cdef float multiple = <float>(by_row[0] * factor)
    if n_rows == 1:
        for i in range(batch.n_vectors):
            by_column[i] = floats_of(multiple) * (<Floats*>batch.peaks)[i]
        return
    memset(by_column, 0, batch.n_vectors * sizeof(Floats))
    for i in range(n_rows):
        multiple = <float>(by_row[i] * factor)
        for entry in range(batch.starts[i], batch.starts[i + 1]):
            (<float*>by_column)[batch.places[entry]] += multiple * batch.values[entry]


cdef inline double squared_norm(
    Batch batch, Py_ssize_t n_rows, const Floats* factors
) noexcept nogil:
    """Return the sum of squares of the batch, with each column multiplied by its factor."""
    cdef Py_ssize_t entry
    cdef double value, total = 0
    if n_rows == 1:
        return sum_products(<Floats*>batch.peaks, factors, batch.n_vectors, True)
    for entry in range(batch.starts[n_rows]):
        value = batch.values[entry] * (<float*>factors)[batch.places[entry]]
        total += value * value
    return total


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
    return sum_sixteen(sums)
