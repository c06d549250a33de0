"""Where the rows of a C-ordered array or of a checked CSR array lie in memory.

Nothing here reaches `simd.h`, so a module that only holds rows is compiled once for all levels.
"""

from libc.stdint cimport int32_t, int64_t

cdef struct Rows:
    const char* values
    const char* indices
    const char* pointer
    const Py_ssize_t* chosen  # where each row lies in the arrays above, or NULL for all in order
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    Py_ssize_t n_stored
    int value_size  # in bytes: 4, 8, or 0 where a kernel knows that all values are 1
    int index_size  # in bytes: 4, 8, or 0 if the rows are dense

cdef struct Span:
    Py_ssize_t start
    Py_ssize_t count


cdef inline Py_ssize_t integer_at(const char* integers, int size, Py_ssize_t i) noexcept nogil:
    return (<const int32_t*>integers)[i] if size == 4 else (<const int64_t*>integers)[i]


cdef inline Span span_of(const Rows* X, Py_ssize_t position) noexcept nogil:
    """Return the entries of the row at a position in the arrays, whatever is `chosen`."""
    if X.index_size == 0:
        return Span(position * X.n_columns, X.n_columns)
    cdef Py_ssize_t start = integer_at(X.pointer, X.index_size, position)
    return Span(start, integer_at(X.pointer, X.index_size, position + 1) - start)
