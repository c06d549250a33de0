"""Short sparse rows against one output, many at a time.

A loop over each row would be mispredicted at its end, which costs more than the row. So one loop
runs over the entries of all the rows, and what is done for each row covers a fixed number of them.
"""

from libc.stdint cimport int32_t

from headwood._core.linear.rows cimport GATHER, SCATTER, VECTOR, Operation, Row, column_at, value_at
from headwood._core.rows cimport Rows, integer_at
from headwood._core.simd cimport (
    Doubles,
    Ints,
    doubles_of,
    inlined,
    ints_greater,
    ints_of,
    keep_scalar,
    outlined,
    sum_doubles,
)

cdef enum:
    SHORT_ROWS = 64  # at a time
    SHORT_LENGTH = 16  # entries that are summed at once, and the most that the mean row may have
    N_PRODUCTS = SHORT_ROWS * SHORT_LENGTH


cdef inline bint are_short(const Rows* X, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    if not X.index_size or X.chosen != NULL:
        return False
    cdef Py_ssize_t start = integer_at(X.pointer, X.index_size, first)
    return integer_at(X.pointer, X.index_size, first + count) - start <= count * SHORT_LENGTH


cdef inline outlined gather_short(
    const Rows* X, Py_ssize_t first, Py_ssize_t count, double* table, double* cells
) noexcept nogil:
    """Score up to `SHORT_ROWS` rows that `are_short`."""
    cdef double[N_PRODUCTS + SHORT_LENGTH] products
    cdef int32_t[2 * SHORT_LENGTH] places  # of a double, in each of its halves
    cdef Py_ssize_t i, stop, start = 0, base = integer_at(X.pointer, X.index_size, first)
    apply_flat(GATHER, X, first, count, table, products)
    for i in range(2 * SHORT_LENGTH):
        places[i] = i >> 1
    for i in range(count):
        stop = integer_at(X.pointer, X.index_size, first + i + 1) - base
        cells[i] = masked_sum(products + start, stop - start, <const Ints*>&places[0])
        start = stop


cdef inline outlined scatter_short(
    const Rows* X, Py_ssize_t first, Py_ssize_t count, const double* cells, double* table
) noexcept nogil:
    """Add to the table up to `SHORT_ROWS` rows that `are_short`, each times its cell."""
    cdef double[N_PRODUCTS + SHORT_LENGTH] factors
    cdef Py_ssize_t i, v, stop, start = 0, base = integer_at(X.pointer, X.index_size, first)
    for i in range(count):  # what a row writes past its end, the next one overwrites
        stop = integer_at(X.pointer, X.index_size, first + i + 1) - base
        while start < stop:
            for v in range(SHORT_LENGTH // VECTOR):
                (<Doubles*>(factors + start))[v] = doubles_of(cells[i])
            start += SHORT_LENGTH
        start = stop
    apply_flat(SCATTER, X, first, count, table, factors)


cdef inline inlined apply_flat(
    Operation operation, const Rows* X, Py_ssize_t first, Py_ssize_t count, double* table,
    double* cells,
) noexcept nogil:
    """Run an operation on each entry of some rows, with a cell for each entry."""
    cdef Py_ssize_t base = integer_at(X.pointer, X.index_size, first)
    cdef Py_ssize_t n_entries = integer_at(X.pointer, X.index_size, first + count) - base
    cdef const char* values = X.values + base * X.value_size
    cdef const char* indices = X.indices + base * X.index_size
    if X.index_size == 4 and X.value_size == 8:
        apply_entries(operation, Row(values, indices, n_entries, 8, 4), table, cells)
    elif X.index_size == 4:
        apply_entries(operation, Row(values, indices, n_entries, 4, 4), table, cells)
    else:
        apply_entries(operation, Row(values, indices, n_entries, X.value_size, 8), table, cells)


cdef inline inlined apply_entries(
    Operation operation, Row entries, double* table, double* cells
) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(entries.count):
        keep_scalar()
        if operation == GATHER:
            cells[entry] = value_at(entries, entry) * table[column_at(entries, entry)]
        else:
            table[column_at(entries, entry)] += value_at(entries, entry) * cells[entry]


cdef inline double masked_sum(
    const double* products, Py_ssize_t count, const Ints* places
) noexcept nogil:
    """Add up some products. What lies after them is read, and its bits are masked away."""
    cdef Doubles sums = doubles_of(0)
    cdef Ints bits
    cdef Py_ssize_t v
    while True:
        for v in range(SHORT_LENGTH // VECTOR):
            bits = (<const Ints*>products)[v] & ints_greater(ints_of(count), places[v])
            sums += (<const Doubles*>&bits)[0]
        if count <= SHORT_LENGTH:
            return sum_doubles(sums)
        products, count = products + SHORT_LENGTH, count - SHORT_LENGTH
