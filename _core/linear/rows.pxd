"""What can be done with one row of X, written once for dense and sparse rows of either precision.

A `table` has a line of `stride` cells for each column of X. The stride is 1, or a whole number of
vectors. Arithmetic is in double precision whatever X holds.
"""

from libc.stdint cimport int32_t, int64_t

from headwood._core.linear.matrix cimport Rows
from headwood._core.simd cimport LANES, Doubles, doubles_of, inlined, prefetch

cdef enum:
    VECTOR = LANES // 2  # doubles
    TILE = 4  # vectors of outputs that stay in registers along a row
    CACHE_LINE = 64
    PREFETCH_LIMIT = 256  # entries, after which the hardware has noticed the stream

cdef struct Row:
    const char* values
    const char* indices
    Py_ssize_t count
    int value_size
    int index_size

cdef enum Operation:
    GATHER  # cells = row @ table
    GATHER_SHRUNK  # the same, with the table's cells moved towards zero by `threshold`
    SCATTER  # table += outer(row, cells)
    RESCALE  # cells = row * table, entry by entry, and result = cells @ row
    SQUARE  # cells = row * row, entry by entry, and result = their sum

cdef struct Operands:
    double* table
    Py_ssize_t stride
    double* cells
    double threshold
    double result


cdef inline Py_ssize_t stride_for(Py_ssize_t n_outputs) noexcept nogil:
    return 1 if n_outputs == 1 else (n_outputs + VECTOR - 1) // VECTOR * VECTOR


cdef inline Py_ssize_t integer_at(const char* integers, int size, Py_ssize_t i) noexcept nogil:
    return (<const int32_t*>integers)[i] if size == 4 else (<const int64_t*>integers)[i]


cdef inline Py_ssize_t column_at(Row row, Py_ssize_t entry) noexcept nogil:
    return integer_at(row.indices, row.index_size, entry) if row.index_size else entry


cdef inline double value_at(Row row, Py_ssize_t entry) noexcept nogil:
    if row.value_size == 4:
        return (<const float*>row.values)[entry]
    return (<const double*>row.values)[entry]


cdef inline Row row_at(const Rows* X, Py_ssize_t i) noexcept nogil:
    if X.chosen != NULL:
        i = X.chosen[i]
    cdef Py_ssize_t start = i * X.n_columns, count = X.n_columns
    if X.index_size:
        start = integer_at(X.pointer, X.index_size, i)
        count = integer_at(X.pointer, X.index_size, i + 1) - start
    cdef const char* indices = X.indices + start * X.index_size
    return Row(X.values + start * X.value_size, indices, count, X.value_size, X.index_size)


cdef inline Row with_values(Row row, const double* values) noexcept nogil:
    return Row(<const char*>values, row.indices, row.count, sizeof(double), row.index_size)


cdef inline inlined prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    cdef const char* line = <const char*>(<size_t>start & -<size_t>CACHE_LINE)
    while line < <const char*>start + size:
        prefetch(line)
        line += CACHE_LINE


cdef inline inlined prefetch_row(const Rows* X, Py_ssize_t i) noexcept nogil:
    cdef Row row = row_at(X, i)
    cdef Py_ssize_t count = min(row.count, <Py_ssize_t>PREFETCH_LIMIT)
    prefetch_bytes(row.values, count * row.value_size)
    if row.index_size:
        prefetch_bytes(row.indices, count * row.index_size)


cdef inline double shrunk(double x, double threshold) noexcept nogil:
    return x - min(max(x, -threshold), threshold)


cdef inline inlined apply(Operation operation, Row row, Operands* on) noexcept nogil:
    """Run an operation in a loop that is compiled for this row's types."""
    if row.value_size == 4:
        apply_to_values(operation, Row(row.values, row.indices, row.count, 4, row.index_size), on)
    else:
        apply_to_values(operation, Row(row.values, row.indices, row.count, 8, row.index_size), on)


cdef inline inlined apply_to_values(Operation operation, Row row, Operands* on) noexcept nogil:
    if row.index_size == 4:
        apply_typed(operation, Row(row.values, row.indices, row.count, row.value_size, 4), on)
    elif row.index_size == 0:
        apply_typed(operation, Row(row.values, row.indices, row.count, row.value_size, 0), on)
    else:
        apply_typed(operation, Row(row.values, row.indices, row.count, row.value_size, 8), on)


cdef inline inlined apply_typed(Operation operation, Row row, Operands* on) noexcept nogil:
    cdef Py_ssize_t first = 0
    if operation == RESCALE or operation == SQUARE:
        sum_terms(operation, row, on[0], &on.result)
    elif on.stride > 1:
        while on.stride - first > TILE * VECTOR:
            apply_tile(operation, row, on[0], first, TILE)
            first += TILE * VECTOR
        if on.stride - first == VECTOR:
            apply_tile(operation, row, on[0], first, 1)
        elif on.stride - first == 2 * VECTOR:
            apply_tile(operation, row, on[0], first, 2)
        elif on.stride - first == 3 * VECTOR:
            apply_tile(operation, row, on[0], first, 3)
        else:
            apply_tile(operation, row, on[0], first, TILE)
    elif operation == SCATTER:
        add_multiple(row, on.cells[0], on.table)
    else:
        sum_terms(operation, row, on[0], on.cells)


cdef inline inlined add_multiple(Row row, double factor, double* table) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(row.count):
        table[column_at(row, entry)] += factor * value_at(row, entry)


cdef inline inlined sum_terms(
    Operation operation, Row row, Operands on, double* out
) noexcept nogil:
    """Add up a row in separate sums: a vector of them if it is dense, else a few scalars."""
    cdef double sums[8]
    cdef Py_ssize_t lane, entry = 0, n_sums = 4 if row.index_size and operation != SQUARE else 8
    for lane in range(8):
        sums[lane] = 0
    while entry + n_sums <= row.count:
        for lane in range(n_sums):
            add_term(operation, row, on, entry + lane, &sums[lane])
        entry += n_sums
    cdef double total = 0
    while entry < row.count:
        add_term(operation, row, on, entry, &total)
        entry += 1
    if n_sums == 8:
        for lane in range(4):
            sums[lane] += sums[lane + 4]
    out[0] = total + ((sums[0] + sums[2]) + (sums[1] + sums[3]))


cdef inline inlined add_term(
    Operation operation, Row row, Operands on, Py_ssize_t entry, double* total
) noexcept nogil:
    cdef double value = value_at(row, entry)
    cdef double cell = value if operation == SQUARE else on.table[column_at(row, entry)]
    cdef double term = value * (shrunk(cell, on.threshold) if operation == GATHER_SHRUNK else cell)
    if operation == RESCALE or operation == SQUARE:
        on.cells[entry] = term
    total[0] += term * value if operation == RESCALE else term


cdef inline inlined apply_tile(
    Operation operation, Row row, Operands on, Py_ssize_t first, int n_vectors
) noexcept nogil:
    cdef Doubles held[TILE]
    cdef Doubles value
    cdef Doubles* cells = <Doubles*>(on.cells + first)
    cdef Doubles* line
    cdef Py_ssize_t entry, v
    for v in range(n_vectors):
        held[v] = cells[v] if operation == SCATTER else doubles_of(0)
    for entry in range(row.count):
        value = doubles_of(value_at(row, entry))
        line = <Doubles*>(on.table + column_at(row, entry) * on.stride + first)
        for v in range(n_vectors):
            if operation == SCATTER:
                line[v] += value * held[v]
            elif operation == GATHER:
                held[v] += value * line[v]
            else:
                held[v] += value * shrunk_lanes(line[v], on.threshold)
    if operation != SCATTER:
        for v in range(n_vectors):
            cells[v] = held[v]


cdef inline Doubles shrunk_lanes(Doubles lanes, double threshold) noexcept nogil:
    cdef double* cells = <double*>&lanes
    cdef int lane
    for lane in range(VECTOR):
        cells[lane] = shrunk(cells[lane], threshold)
    return lanes
