"""Hessians of few columns, from rows that are copied into a dense panel a few dozen at a time.

A line of a panel is a row, its 1 for the intercept, and zeros up to the `stride`. A block of the
hessian has lines of the same stride.
"""

from headwood._core.linear.narrow cimport lanes_at
from headwood._core.linear.rows cimport VECTOR, Row, column_at, value_at
from headwood._core.simd cimport Doubles, doubles_of, inlined, keep_scalar, multiply_add, outlined

cdef enum:
    PANEL_ROWS = 48
    TILE_LINES = 4  # of a block...
    TILE_VECTORS = 3  # ...by so many vectors stay in registers along a panel


cdef inline Py_ssize_t panel_stride(Py_ssize_t size) noexcept nogil:
    return (size + 7) // 8 * 8


cdef inline inlined write_line(Row row, Py_ssize_t n_columns, double* line) noexcept nogil:
    """Copy a whole row. The end of the line must be zero already."""
    cdef Py_ssize_t entry = 0
    if row.index_size:
        for entry in range(panel_stride(n_columns) // VECTOR):
            (<Doubles*>line)[entry] = doubles_of(0)
        for entry in range(row.count):
            keep_scalar()
            line[column_at(row, entry)] = value_at(row, entry)
    else:
        while entry < n_columns:
            (<Doubles*>(line + entry))[0] = lanes_at(row, entry, row.value_size)
            entry += VECTOR
    line[n_columns] = 1


cdef inline outlined add_panel(
    const double* panel, const double* factors, Py_ssize_t n_rows, Py_ssize_t size, double* block
) noexcept nogil:
    """Add panel.T @ (factors * panel) to the lower triangle of a block, and to a few cells more."""
    cdef Py_ssize_t first, n_left, top = 0, stride = panel_stride(size)
    while top < size:
        first = 0
        while first < min(top + TILE_LINES, size):
            n_left = (min(top + TILE_LINES, size) - first + VECTOR - 1) // VECTOR
            if n_left == 1:
                add_tile(panel, factors, n_rows, stride, top, first, 1, block)
            elif n_left == 2:
                add_tile(panel, factors, n_rows, stride, top, first, 2, block)
            else:
                add_tile(panel, factors, n_rows, stride, top, first, TILE_VECTORS, block)
            first += TILE_VECTORS * VECTOR
        top += TILE_LINES


cdef inline inlined add_tile(
    const double* panel, const double* factors, Py_ssize_t n_rows, Py_ssize_t stride,
    Py_ssize_t top, Py_ssize_t first, int n_vectors, double* block,
) noexcept nogil:
    cdef Doubles[TILE_LINES][TILE_VECTORS] sums
    cdef Doubles[TILE_VECTORS] scaled
    cdef Py_ssize_t i, a, v
    for a in range(TILE_LINES):
        for v in range(n_vectors):
            sums[a][v] = (<Doubles*>(block + (top + a) * stride + first))[v]
    for i in range(n_rows):
        for v in range(n_vectors):
            scaled[v] = (<const Doubles*>(panel + first))[v] * doubles_of(factors[i])
        for a in range(TILE_LINES):
            for v in range(n_vectors):
                sums[a][v] = multiply_add(scaled[v], doubles_of(panel[top + a]), sums[a][v])
        panel += stride
    for a in range(TILE_LINES):
        for v in range(n_vectors):
            (<Doubles*>(block + (top + a) * stride + first))[v] = sums[a][v]
