"""One row of the design, dense or CSR, against a table with `width` numbers per column."""

from libc.stdint cimport int32_t, int64_t

from headwood._core.simd cimport inlined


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
    cdef Py_ssize_t entry, k, start = row_start(X, row)
    cdef const double* line
    cdef double value
    for k in range(width):
        raw[k] = 0
    for entry in range(start, row_start(X, row + 1)):
        line, value = table + column_of(X, entry, start) * width, X.values[entry]
        for k in range(width):
            raw[k] += value * line[k]


cdef inline inlined add_row(
    const Design* X, Py_ssize_t row, const double* factors, Py_ssize_t width, double* table
) noexcept nogil:
    """table += outer(X[row], factors)."""
    cdef Py_ssize_t entry, k, start = row_start(X, row)
    cdef double* line
    cdef double value
    for entry in range(start, row_start(X, row + 1)):
        line, value = table + column_of(X, entry, start) * width, X.values[entry]
        for k in range(width):
            line[k] += value * factors[k]


cdef inline Py_ssize_t row_start(const Design* X, Py_ssize_t row) noexcept nogil:
    return row * X.n_columns if X.pointer == NULL else X.pointer[row]


cdef inline Py_ssize_t column_of(
    const Design* X, Py_ssize_t entry, Py_ssize_t start
) noexcept nogil:
    return entry - start if X.pointer == NULL else X.indices[entry]
