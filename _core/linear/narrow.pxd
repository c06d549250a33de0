"""Dense rows against one output, four at a time.

One short row leaves the processor waiting on a sum. Four rows share each load and store of the
table, and a masked load takes the columns that do not fill a vector.
"""

from headwood._core.linear.rows cimport VECTOR, Row, row_at, values_at
from headwood._core.rows cimport Rows
from headwood._core.simd cimport (
    Doubles,
    doubles_of,
    inlined,
    some_doubles,
    some_widened,
    sum_doubles,
)


cdef inline Doubles lanes_at(Row row, Py_ssize_t entry, int value_size) noexcept nogil:
    """Return a vector of the row's values from `entry` on, with zeros past its end."""
    row.value_size = value_size
    if entry + VECTOR <= row.count:
        return values_at(row, entry)
    if value_size == 4:
        return some_widened(<const float*>row.values + entry, row.count - entry)
    return some_doubles(<const double*>row.values + entry, row.count - entry)


cdef inline inlined gather_four(
    const Rows* X, Py_ssize_t first, const double* table, double* cells, int value_size
) noexcept nogil:
    cdef Row[4] rows
    cdef Doubles[4] sums
    cdef Doubles weights
    cdef Py_ssize_t k, entry = 0, count = X.n_columns
    for k in range(4):
        rows[k], sums[k] = row_at(X, first + k), doubles_of(0)
        rows[k].count = count
    while entry + VECTOR <= count:
        for k in range(4):
            sums[k] += lanes_at(rows[k], entry, value_size) * (<const Doubles*>(table + entry))[0]
        entry += VECTOR
    if entry < count:
        weights = some_doubles(table + entry, count - entry)
        for k in range(4):
            sums[k] += lanes_at(rows[k], entry, value_size) * weights
    for k in range(4):
        cells[k] = sum_doubles(sums[k])


cdef inline inlined scatter_four(
    const Rows* X, Py_ssize_t first, const double* cells, double* table, int value_size
) noexcept nogil:
    """The table must have room for a whole last vector, to which zeros are added."""
    cdef Row[4] rows
    cdef Doubles[4] factors, terms
    cdef Py_ssize_t k, entry = 0, count = X.n_columns
    for k in range(4):
        rows[k], factors[k] = row_at(X, first + k), doubles_of(cells[k])
        rows[k].count = count
    while entry < count:
        for k in range(4):
            terms[k] = lanes_at(rows[k], entry, value_size) * factors[k]
        (<Doubles*>(table + entry))[0] += (terms[0] + terms[1]) + (terms[2] + terms[3])
        entry += VECTOR
