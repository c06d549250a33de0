"""One row of the design, dense or CSR, against a table with `width` numbers per column."""

from libc.stdint cimport int32_t, int64_t

from headwood._core.simd cimport inlined, keep_scalar

cdef enum:
    GROUP = 4  # numbers held in a local array, which no pointer can alias, and so in one register

cdef struct Design:
    const double* values
    const int32_t* indices
    const int64_t* pointer  # NULL if the rows are dense
    Py_ssize_t n_rows
    Py_ssize_t n_columns


cdef inline inlined score_row(
    const Design* X, Py_ssize_t row, const double* table, Py_ssize_t width, double* raw
) noexcept nogil:
    """raw = X[row] @ table."""
    cdef Py_ssize_t group, k
    for group in range(width // GROUP):
        score_group(X, row, table + GROUP * group, width, GROUP, raw + GROUP * group)
    for k in range(width - width % GROUP, width):
        score_group(X, row, table + k, width, 1, raw + k)


cdef inline inlined add_row(
    const Design* X, Py_ssize_t row, const double* factors, Py_ssize_t width, double* table
) noexcept nogil:
    """table += outer(X[row], factors)."""
    cdef Py_ssize_t group, k
    for group in range(width // GROUP):
        add_group(X, row, factors + GROUP * group, width, GROUP, table + GROUP * group)
    for k in range(width - width % GROUP, width):
        add_group(X, row, factors + k, width, 1, table + k)


cdef inline inlined score_group(
    const Design* X, Py_ssize_t row, const double* table, Py_ssize_t width, Py_ssize_t count,
    double* raw,
) noexcept nogil:
    cdef Py_ssize_t entry, k, start = row_start(X, row)
    cdef double sums[GROUP]
    cdef const double* line
    for k in range(count):
        sums[k] = 0
    for entry in range(start, row_start(X, row + 1)):
        keep_scalar()  # the vector runs across the group, not along the row
        line = table + column_of(X, entry, start) * width
        for k in range(count):
            sums[k] += X.values[entry] * line[k]
    for k in range(count):
        raw[k] = sums[k]


cdef inline inlined add_group(
    const Design* X, Py_ssize_t row, const double* factors, Py_ssize_t width, Py_ssize_t count,
    double* table,
) noexcept nogil:
    cdef Py_ssize_t entry, k, start = row_start(X, row)
    cdef double held[GROUP]
    cdef double* line
    cdef double value
    for k in range(count):
        held[k] = factors[k]
    for entry in range(start, row_start(X, row + 1)):
        line, value = table + column_of(X, entry, start) * width, X.values[entry]
        for k in range(count):
            line[k] += value * held[k]


cdef inline Py_ssize_t row_start(const Design* X, Py_ssize_t row) noexcept nogil:
    return row * X.n_columns if X.pointer == NULL else X.pointer[row]


cdef inline Py_ssize_t column_of(
    const Design* X, Py_ssize_t entry, Py_ssize_t start
) noexcept nogil:
    return entry - start if X.pointer == NULL else X.indices[entry]
