"""A block of the hessian, and the samples of rows that stand in for all of them."""

from libc.math cimport sqrt
from libc.stdint cimport uint32_t, uint64_t
from scipy.linalg.cython_blas cimport dsyrk

from headwood._core.linear.matrix cimport Matrix, checked_address
from headwood._core.linear.panels cimport PANEL_ROWS, add_panel, panel_stride, write_line
from headwood._core.linear.rows cimport Row, column_at, prefetch_row, row_at, value_at
from headwood._core.memory cimport address, aligned_zeros
from headwood._core.random cimport hash32, hash64
from headwood._core.rows cimport Rows
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    BLAS_ROWS = 128  # handed to BLAS at a time
    BLAS_SIZE = 160  # columns, from which its copying of them pays
    ROWS_AHEAD = 4

cdef struct Job:
    Rows X
    const double* factors  # one per row
    const Py_ssize_t* columns  # of the block, in increasing order; the last is the intercept
    const int* slots  # each column's place in the block, or -1
    int size
    int stride  # of the lines of a block, and of a panel
    bint is_narrow  # whether it has all of a few dense columns
    int n_parts  # of the rows, each with a block and a panel of its own
    double* blocks
    double* panels


def gram(Matrix X not None, factors not None, columns):
    """Return Z.T @ (factors * Z), where Z is X[:, columns]. Only the lower triangle counts.

    The columns must increase, and end with `n_columns`, the column of ones.
    """
    cdef Py_ssize_t size = len(columns), n_rows = X.rows.n_rows
    if columns[0] < 0 or columns[size - 1] != X.rows.n_columns:
        raise ValueError("The block's columns must lie in X and end with the intercept.")
    slots = np.full(X.rows.n_columns + 1, -1, dtype=np.intc)
    slots[columns] = np.arange(size)
    cdef double width = min(<double>size, X.n_entries / max(n_rows, 1.0))
    cdef int n_parts = X.count_parts(X.n_entries * (1 + width / 8), size * size)
    cdef bint is_narrow = not X.rows.index_size and size == X.rows.n_columns + 1 < BLAS_SIZE
    cdef Py_ssize_t stride = panel_stride(size) if is_narrow else size
    blocks = aligned_zeros((n_parts, stride, stride))
    panels = aligned_zeros((n_parts, BLAS_ROWS, stride))
    cdef Job job = Job(
        X.rows,
        <double*>checked_address(factors, (n_rows,)),
        <Py_ssize_t*>checked_address(columns, (size,), np.intp),
        <int*>address(slots),
        size,
        stride,
        is_narrow,
        n_parts,
        <double*>address(blocks),
        <double*>address(panels),
    )
    with nogil:
        run_tasks(add_part, &job, n_parts, n_parts)
    return (blocks[0] if n_parts == 1 else blocks.sum(axis=0))[:size, :size]


cdef void add_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t start = job.X.n_rows * part // job.n_parts
    cdef Py_ssize_t stop = job.X.n_rows * (part + 1) // job.n_parts
    cdef double* panel = job.panels + part * BLAS_ROWS * job.stride
    cdef double* block = job.blocks + part * job.stride * job.stride
    if job.X.index_size:
        add_sparse(job, start, stop, panel, block)
    elif job.is_narrow:
        add_narrow(job, start, stop, panel, block)
    else:
        add_dense(job, start, stop, panel, block)


cdef void add_narrow(
    Job job, Py_ssize_t start, Py_ssize_t stop, double* panel, double* block
) noexcept nogil:
    cdef Py_ssize_t i, count
    while start < stop:
        count = min(<Py_ssize_t>PANEL_ROWS, stop - start)
        for i in range(count):
            if start + i + PANEL_ROWS < stop:
                prefetch_row(&job.X, start + i + PANEL_ROWS)
            write_line(row_at(&job.X, start + i), job.size - 1, panel + i * job.stride)
        add_panel(panel, job.factors + start, count, job.size, block)
        start += count


cdef void add_dense(
    Job job, Py_ssize_t start, Py_ssize_t stop, double* panel, double* block
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef int n_held = 0, size = job.size
    cdef double root, one = 1
    cdef double* line
    cdef Row row
    for i in range(start, stop):
        if i + ROWS_AHEAD < stop:
            prefetch_row(&job.X, i + ROWS_AHEAD)
        row, root, line = row_at(&job.X, i), sqrt(job.factors[i]), panel + n_held * size
        if size - 1 == row.count:
            for j in range(size - 1):
                line[j] = root * value_at(row, j)
        else:
            for j in range(size - 1):
                line[j] = root * value_at(row, job.columns[j])
        line[size - 1] = root
        n_held += 1
        if n_held == BLAS_ROWS or i == stop - 1:
            dsyrk("U", "N", &size, &n_held, &one, panel, &size, &one, block, &size)
            n_held = 0


cdef void add_sparse(
    Job job, Py_ssize_t start, Py_ssize_t stop, double* values, double* block
) noexcept nogil:
    cdef Py_ssize_t i, a, b, count
    cdef int* slots = <int*>(values + job.size)
    cdef double scaled
    cdef double* line
    cdef Row row
    for i in range(start, stop):
        if i + ROWS_AHEAD < stop:
            prefetch_row(&job.X, i + ROWS_AHEAD)
        row, count = row_at(&job.X, i), 0
        for a in range(row.count):
            slots[count], values[count] = job.slots[column_at(row, a)], value_at(row, a)
            count += slots[count] >= 0
        slots[count], values[count] = job.size - 1, 1
        for a in range(count + 1):
            scaled, line = job.factors[i] * values[a], block + slots[a] * job.size
            for b in range(a + 1):
                line[slots[b]] += scaled * values[b]


def squared_lengths(Matrix X not None):
    """Return the squared length of each row, without the column of ones."""
    cdef double[::1] lengths = np.zeros(X.rows.n_rows)
    cdef Py_ssize_t i, entry
    cdef double total
    cdef Row row
    for i in range(X.rows.n_rows):
        row, total = row_at(&X.rows, i), 0
        for entry in range(row.count):
            total += value_at(row, entry) * value_at(row, entry)
        lengths[i] = total
    return lengths.base


def draw_rows(const double[::1] importance, double size, uint64_t seed):
    """Draw about `size` rows of positive importance, or all of them if they are not many more.

    Returns their positions and the inverse of their probabilities. Half of a row's probability
    follows its importance; the even half bounds the weight that any drawn row must carry.
    """
    cdef Py_ssize_t i, count = 0, n_positive = 0, n_rows = importance.shape[0]
    cdef Py_ssize_t[::1] rows = np.empty(n_rows, dtype=np.intp)
    cdef double[::1] boosts = np.empty(n_rows)
    cdef double chance, even = 1, slope = 0, total = np.sum(importance)
    cdef uint32_t key = hash64(seed, 0)
    with nogil:
        for i in range(n_rows):
            n_positive += importance[i] > 0
        if n_positive > 2 * size:
            even, slope = size / 2 / n_positive, size / 2 / total
        for i in range(n_rows):
            chance = even + slope * importance[i]
            rows[count], boosts[count] = i, chance
            count += (importance[i] > 0) & (hash32(key, i) < chance * 4294967296.0)
        for i in range(count):
            boosts[i] = max(1 / boosts[i], 1.0)
    return rows.base[:count], boosts.base[:count]
