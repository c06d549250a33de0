"""What can be done with one row of X, written once for dense and sparse rows of either precision.

A `table` has a line of `stride` cells for each column of X. The stride is 1, or a whole number of
vectors. Arithmetic is in the precision of the table, whatever X holds.
"""

from headwood._core.elementary cimport shrunk
from headwood._core.fetch cimport PREFETCH_LIMIT, prefetch_bytes
from headwood._core.rows cimport Rows, Span, integer_at, span_of
from headwood._core.simd cimport (
    LANES,
    Doubles,
    Floats,
    doubles_of,
    floats_of,
    inlined,
    keep_scalar,
    prefetch,
    prefetch_far,
    sum_doubles,
    widen,
)
from headwood._core.vectors cimport Vector, filled, shrunk_lanes

cdef enum:
    VECTOR = LANES // 2  # doubles
    TILE = 4  # vectors of outputs that stay in registers along a row

cdef struct Row:
    const char* values
    const char* indices
    Py_ssize_t count
    int value_size  # 0 stands for values that are all 1, beside 32-bit indices
    int index_size

cdef enum Operation:
    SCATTER  # table += outer(row, cells)
    SCATTER_SQUARES  # table += outer(row * row, cells)
    GATHER  # cells = row @ table
    MEASURE  # the same, and length = row @ row
    MEASURE_SCALED  # cells = (row * scales) @ table, and length = (row * scales) @ row
    MEASURE_SHRUNK  # the same, with the table's cells moved towards zero by `threshold`

cdef struct Operands:
    double* table
    Py_ssize_t stride
    double* cells
    const double* scales  # one per column
    double threshold
    double length
    bint is_narrow  # whether a table of several outputs, and its cells, are really floats
    Py_ssize_t ahead  # bytes from a dense row to one that `MEASURE` fetches as it goes


cdef inline Operands operands(double* table, Py_ssize_t stride, double* cells) noexcept nogil:
    """Return all that the operations up to `GATHER` need."""
    return Operands(table, stride, cells, NULL, 0, 0, False, 0)


cdef inline Py_ssize_t stride_for(Py_ssize_t n_outputs, Py_ssize_t lanes) noexcept nogil:
    return 1 if n_outputs == 1 else (n_outputs + lanes - 1) // lanes * lanes


cdef inline Py_ssize_t column_at(Row row, Py_ssize_t entry) noexcept nogil:
    return integer_at(row.indices, row.index_size, entry) if row.index_size else entry


cdef inline double value_at(Row row, Py_ssize_t entry) noexcept nogil:
    if row.value_size == 0:
        return 1
    if row.value_size == 4:
        return (<const float*>row.values)[entry]
    return (<const double*>row.values)[entry]


cdef inline Doubles values_at(Row row, Py_ssize_t entry) noexcept nogil:
    if row.value_size == 4:
        return widen(<const float*>row.values + entry)
    return (<const Doubles*>(<const double*>row.values + entry))[0]


cdef inline Row row_at(const Rows* X, Py_ssize_t i) noexcept nogil:
    cdef Span span = span_of(X, i if X.chosen == NULL else X.chosen[i])
    cdef const char* values = X.values + span.start * X.value_size
    cdef const char* indices = X.indices + span.start * X.index_size
    return Row(values, indices, span.count, X.value_size, X.index_size)


cdef inline inlined prefetch_row(const Rows* X, Py_ssize_t i) noexcept nogil:
    cdef Row row = row_at(X, i)
    cdef Py_ssize_t count = min(row.count, <Py_ssize_t>PREFETCH_LIMIT)
    if count <= 16:  # a loop whose length varies would be mispredicted
        if row.value_size:
            prefetch(row.values)
            prefetch(row.values + count * (row.value_size >> 1))
            prefetch(row.values + count * row.value_size)
        prefetch(row.indices)
        prefetch(row.indices + count * row.index_size)
        return
    if row.value_size:
        prefetch_bytes(row.values, count * row.value_size)
    if row.index_size:
        prefetch_bytes(row.indices, count * row.index_size)


cdef inline inlined apply(Operation operation, Row row, Operands* on) noexcept nogil:
    """Run an operation in a loop that is compiled for this row's types."""
    if row.value_size == 0:
        apply_typed(operation, Row(row.values, row.indices, row.count, 0, 4), on)
    elif row.value_size == 4:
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
    if on.stride == 1:
        if operation < GATHER:
            scatter_one(operation, row, on.cells[0], on.table)
        else:
            gather_one(operation, row, on)
    elif on.is_narrow:
        apply_tiles(operation, row, on, floats_of(0))
    else:
        apply_tiles(operation, row, on, doubles_of(0))


cdef inline double factor_at(
    Operation operation, Row row, const double* scales, Py_ssize_t entry
) noexcept nogil:
    """Return what an entry multiplies its line of the table by."""
    cdef double value = value_at(row, entry)
    if operation == SCATTER_SQUARES:
        return value * value
    return value * scales[column_at(row, entry)] if operation >= MEASURE_SCALED else value


cdef inline inlined scatter_one(
    Operation operation, Row row, double cell, double* table
) noexcept nogil:
    cdef Py_ssize_t entry = 0
    cdef Doubles values
    while not row.index_size and entry + VECTOR <= row.count:
        values = values_at(row, entry)
        if operation == SCATTER_SQUARES:
            values *= values
        (<Doubles*>(table + entry))[0] += values * doubles_of(cell)
        entry += VECTOR
    while entry < row.count:
        keep_scalar()
        table[column_at(row, entry)] += cell * factor_at(operation, row, NULL, entry)
        entry += 1


cdef inline inlined gather_one(Operation operation, Row row, Operands* on) noexcept nogil:
    """Add up a row in two sums, so that neither addition waits for the other."""
    cdef double even[2]  # of the products, and of the length
    cdef double odd[2]
    cdef Py_ssize_t entry = 0
    even[0] = even[1] = odd[0] = odd[1] = 0
    if not row.index_size:
        entry = row.count - row.count % VECTOR
        add_vectors(operation, row, on[0], entry, even)
    while entry + 2 <= row.count:
        add_entry(operation, row, on[0], entry, even)
        add_entry(operation, row, on[0], entry + 1, odd)
        entry += 2
    if entry < row.count:
        add_entry(operation, row, on[0], entry, even)
    on.cells[0], on.length = even[0] + odd[0], even[1] + odd[1]


cdef inline inlined add_entry(
    Operation operation, Row row, Operands on, Py_ssize_t entry, double* sums
) noexcept nogil:
    keep_scalar()
    cdef double factor = factor_at(operation, row, on.scales, entry)
    cdef double cell = on.table[column_at(row, entry)]
    sums[0] += factor * (shrunk(cell, on.threshold) if operation == MEASURE_SHRUNK else cell)
    if operation >= MEASURE:
        sums[1] += factor * value_at(row, entry)


cdef inline inlined add_vectors(
    Operation operation, Row row, Operands on, Py_ssize_t count, double* sums
) noexcept nogil:
    """Do what `add_entry` does for the first entries of a dense row, a vector at a time."""
    cdef Doubles products = doubles_of(0), lengths = doubles_of(0), values, factors, cells
    cdef Py_ssize_t entry = 0
    while entry < count:
        values = factors = values_at(row, entry)
        cells = (<const Doubles*>(on.table + entry))[0]
        if operation >= MEASURE:
            prefetch_far(row.values + on.ahead + entry * row.value_size)
        if operation >= MEASURE_SCALED:
            factors *= (<const Doubles*>(on.scales + entry))[0]
        if operation == MEASURE_SHRUNK:
            cells = shrunk_lanes(cells, on.threshold)
        products += factors * cells
        lengths += factors * values
        entry += VECTOR
    sums[0], sums[1] = sum_doubles(products), sum_doubles(lengths) if operation >= MEASURE else 0


cdef inline inlined apply_tiles(
    Operation operation, Row row, Operands* on, Vector like
) noexcept nogil:
    """Run an operation on all the outputs, whose cells make vectors of the type of `like`."""
    cdef Py_ssize_t first = 0, n_vectors = on.stride // (LANES if Vector is Floats else VECTOR)
    while n_vectors - first >= TILE:
        apply_tile(operation, row, on, first, TILE, n_vectors, like)
        first += TILE
    if n_vectors - first == 1:
        apply_tile(operation, row, on, first, 1, n_vectors, like)
    elif n_vectors - first == 2:
        apply_tile(operation, row, on, first, 2, n_vectors, like)
    elif n_vectors - first == 3:
        apply_tile(operation, row, on, first, 3, n_vectors, like)


cdef inline inlined apply_tile(
    Operation operation, Row row, Operands* given, Py_ssize_t first, int count,
    Py_ssize_t n_vectors, Vector like,
) noexcept nogil:
    """Run an operation on `count` of a line's vectors."""
    cdef Operands on = given[0]
    cdef Vector held[TILE]
    cdef Vector* cells = <Vector*>on.cells + first
    cdef Vector* line
    cdef double factor, length = 0
    cdef Py_ssize_t entry, v
    for v in range(count):
        held[v] = cells[v] if operation < GATHER else filled(like, 0)
    for entry in range(row.count):
        factor = factor_at(operation, row, on.scales, entry)
        line = <Vector*>on.table + column_at(row, entry) * n_vectors + first
        for v in range(count):
            if operation < GATHER:
                line[v] += filled(like, factor) * held[v]
            elif operation == MEASURE_SHRUNK:
                held[v] += filled(like, factor) * shrunk_lanes(line[v], on.threshold)
            else:
                held[v] += filled(like, factor) * line[v]
        if operation >= MEASURE:
            length += factor * value_at(row, entry)
    if operation >= GATHER:
        given.length = length
        for v in range(count):
            cells[v] = held[v]
