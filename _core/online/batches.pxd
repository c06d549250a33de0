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
from headwood._core.simd cimport (
    LANES,
    Floats,
    floats_greater,
    floats_of,
    inlined,
    lane_bits,
    magnitudes,
    prefetch,
    smaller,
    sum_sixteen,
)

cdef enum:
    GROUP = 16  # columns are padded to this many at every level, so that sums round alike
    BATCHES_AHEAD = 4  # of the one in hand, that are loaded so that their cells can be fetched
    ROWS_AHEAD = 6  # at which a row is fetched; its pointer comes twice as early

cdef struct Batch:
    # The batch seen through its distinct columns.
    Py_ssize_t n_vectors
    int64_t* offsets  # of each column in the table, in bytes
    float* peaks  # each column's value of greatest magnitude

    # Its entries, if it has several rows.
    int64_t* starts
    int64_t* places  # among the distinct columns
    float* values

cdef struct Sums:
    Floats parts[4]  # enough for a group at the narrowest level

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
    cdef Span later, row = span_of(X, order[0])
    cdef Py_ssize_t count = row.count
    cdef bint has_zeros = True
    if visit + 2 * ROWS_AHEAD < reader.n_visits:  # even in order: the cells' fetches hide a stream
        prefetch(X.pointer + order[2 * ROWS_AHEAD] * X.index_size)
        later = span_of(X, order[ROWS_AHEAD])
        prefetch_span(X, Span(later.start, padded(later.count)))
    if row.start + padded(count) <= X.n_stored:  # whole groups spare each loop a ragged tail
        copy_entries(X, row.start, padded(count), reader.stride, offsets, values)
        has_zeros = any_zero(<Floats*>values, padded(count) // LANES)
    else:
        copy_entries(X, row.start, count, reader.stride, offsets, values)
    if has_zeros or reader.skipped >= 0:
        count = drop_zeros(offsets, values, count, reader.skipped * reader.stride)
    offsets[count], values[count] = X.n_columns * reader.stride, 1
    n_entries[0] = count + reader.has_intercept


cdef inline Py_ssize_t padded(size_t count) noexcept nogil:
    return (count + GROUP - 1) // GROUP * GROUP


cdef inline float smallest() noexcept nogil:
    """Return the size below which a value counts as zero, since its weight could overflow."""
    return <float>1e-30


cdef inline bint any_zero(const Floats* values, Py_ssize_t n_vectors) noexcept nogil:
    """NaN is not zero: it is left for the score to report."""
    cdef Floats least = floats_of(1)
    cdef Py_ssize_t v
    for v in range(n_vectors):
        least = smaller(least, magnitudes(values[v]))
    return lane_bits(floats_greater(floats_of(smallest()), least)) != 0


cdef inline inlined copy_entries(
    const Rows* X, Py_ssize_t start, Py_ssize_t count, Py_ssize_t stride, int64_t* offsets,
    float* values,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const char* indices = X.indices + start * X.index_size
    cdef const char* numbers = X.values + start * X.value_size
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
    else:
        for i in range(count):
            values[i] = <float>(<const double*>numbers)[i]


cdef inline Py_ssize_t drop_zeros(
    int64_t* offsets, float* values, Py_ssize_t count, int64_t skipped
) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    cdef int64_t offset
    cdef float value
    for i in range(count):
        offset, value = offsets[i], values[i]
        offsets[n_kept], values[n_kept] = offset, value
        n_kept += (offset != skipped) & (not fabsf(value) < smallest())
    return n_kept


cdef inline inlined fetch_cells(const Batch* batch, const char* table) noexcept nogil:
    cdef const int64_t* offsets = batch.offsets
    cdef Py_ssize_t v, lane
    for v in range(batch.n_vectors):
        for lane in range(LANES):
            prefetch(table + offsets[v * LANES + lane])


# A vector with an entry per column is kept in `by_column`. For one row, the functions below take
# it from registers instead, since each trip through memory lengthens the step.


cdef inline Sums no_sums() noexcept nogil:
    cdef Sums sums
    cdef Py_ssize_t v
    for v in range(GROUP // LANES):
        sums.parts[v] = floats_of(0)
    return sums


cdef inline inlined add_to(Sums* sums, Floats terms) noexcept nogil:
    """Keep one partial sum for each place in a group, by turning them round."""
    cdef Py_ssize_t v
    terms += sums.parts[0]
    for v in range(GROUP // LANES - 1):
        sums.parts[v] = sums.parts[v + 1]
    sums.parts[GROUP // LANES - 1] = terms


cdef inline Floats peaks_at(Batch batch, Py_ssize_t v) noexcept nogil:
    return (<Floats*>batch.peaks)[v]


cdef inline inlined multiply(
    Batch batch, Py_ssize_t n_rows, Sums sums, const Floats* by_column, double* by_row
) noexcept nogil:
    """Write the batch times a vector, whose products with the peaks are in `sums`."""
    cdef Py_ssize_t i, entry
    cdef double total
    if n_rows == 1:
        by_row[0] = sum_sixteen(sums.parts)
        return
    for i in range(n_rows):
        total = 0
        for entry in range(batch.starts[i], batch.starts[i + 1]):
            total += batch.values[entry] * (<float*>by_column)[batch.places[entry]]
        by_row[i] = total


cdef inline Floats spread(
    Batch batch, Py_ssize_t n_rows, const double* by_row, double factor, Floats* by_column
) noexcept nogil:
    """Prepare the transposed batch times a vector, times `factor`, for `spread_at` to read."""
    cdef Py_ssize_t i, entry
    cdef float multiple
    if n_rows > 1:
        memset(by_column, 0, batch.n_vectors * sizeof(Floats))
        for i in range(n_rows):
            multiple = <float>(by_row[i] * factor)
            for entry in range(batch.starts[i], batch.starts[i + 1]):
                (<float*>by_column)[batch.places[entry]] += multiple * batch.values[entry]
    return floats_of(<float>(by_row[0] * factor))


cdef inline Floats spread_at(
    Batch batch, Py_ssize_t n_rows, Floats prepared, const Floats* by_column, Py_ssize_t v,
    Floats factors,
) noexcept nogil:
    return prepared * (peaks_at(batch, v) * factors) if n_rows == 1 else by_column[v] * factors


cdef inline double squared_norm(
    Batch batch, Py_ssize_t n_rows, const Floats* factors
) noexcept nogil:
    """Return the sum of squares of the batch, with each column multiplied by its factor."""
    cdef Py_ssize_t v, entry
    cdef Sums sums = no_sums()
    cdef double value, total = 0
    if n_rows == 1:
        for v in range(batch.n_vectors):
            add_to(&sums, (peaks_at(batch, v) * factors[v]) * (peaks_at(batch, v) * factors[v]))
        return sum_sixteen(sums.parts)
    for entry in range(batch.starts[n_rows]):
        value = batch.values[entry] * (<float*>factors)[batch.places[entry]]
        total += value * value
    return total
