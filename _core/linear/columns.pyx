"""Data that is stored by column: its scores, and its rows for a solver that needs them.

The columns are 1-D float arrays of one length and any stride. Column j stands for the columns of
the design from `starts[j]` on. If j is in `levels`, it holds the number of one of those, or NaN
for none.
"""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t

from headwood._core.fetch cimport prefetch_bytes
from headwood._core.linear.matrix cimport checked_address
from headwood._core.memory cimport address
from headwood._core.simd cimport inlined
from headwood._core.threads cimport run_tasks

import numpy as np

ctypedef fused Real:
    float
    double

ctypedef fused Index:
    int32_t
    int64_t

cdef enum:
    BLOCK_CELLS = 2048  # scores that stay in the first cache while every column is added
    STREAM_ROWS = 16384  # for one output, where each new stretch of a column costs most
    STACK_ROWS = 128  # whose cache lines stay there until neighbouring columns have filled them
    STREAMS = 4  # columns that are added at once
    WORK_PER_THREAD = 100000

cdef struct Column:
    const char* data
    Py_ssize_t size  # of an item, in bytes
    Py_ssize_t stride
    Py_ssize_t start
    bint has_levels

cdef struct Scoring:
    const Column* columns
    Py_ssize_t n_columns
    Py_ssize_t n_rows
    const double* weights
    const double* intercepts
    double* out
    Py_ssize_t n_outputs
    Py_ssize_t block_rows

cdef struct Stacking:
    const Column* columns
    Py_ssize_t n_columns
    Py_ssize_t n_rows
    void* values
    void* indices  # or NULL
    Py_ssize_t value_size
    Py_ssize_t index_size


cdef object describe(columns, starts, levels, Py_ssize_t n_rows):
    """Return bytes that hold a `Column` for each column, good for as long as those live."""
    described = np.empty(len(columns) * sizeof(Column), np.uint8)
    cdef Column* found = <Column*>address(described)
    cdef Py_buffer view
    cdef Py_ssize_t j
    for j, column in enumerate(columns):
        if column.shape != (n_rows,) or column.dtype.char not in "fd":
            raise ValueError(f"Expected {n_rows} floats, got {column.dtype} of {column.shape}.")
        PyObject_GetBuffer(column, &view, PyBUF_STRIDES)
        found[j] = Column(<char*>view.buf, view.itemsize, view.strides[0], starts[j], j in levels)
        PyBuffer_Release(&view)
    return described


cdef inline double cell_at(Column column, Py_ssize_t row) noexcept nogil:
    cdef const char* item = column.data + row * column.stride
    return (<const float*>item)[0] if column.size == 4 else (<const double*>item)[0]


def column_scores(list columns, starts, levels, weights, int n_threads):
    """Return the scores under weights whose last line is the intercept."""
    cdef Py_ssize_t n_rows = len(columns[0]), n_columns = len(columns), width = weights.shape[1]
    cdef Py_ssize_t n_lines = starts[n_columns]
    cdef const double* lines = <double*>checked_address(weights, (n_lines + 1, width))
    described, out = describe(columns, starts, levels, n_rows), np.empty((n_rows, width))
    cdef Py_ssize_t block_rows = max(BLOCK_CELLS // width, 1)
    if width == 1:
        block_rows = min(max(block_rows, n_rows // (8 * n_threads)), <Py_ssize_t>STREAM_ROWS)
    cdef Scoring job = Scoring(
        <Column*>address(described), n_columns, n_rows, lines, lines + n_lines * width,
        <double*>address(out), width, block_rows,
    )
    n_threads = min(n_threads, 1 + n_rows * n_columns * width // WORK_PER_THREAD)
    with nogil:
        run_tasks(score_block, &job, (n_rows + job.block_rows - 1) // job.block_rows, n_threads)
    return out


cdef void score_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    cdef Scoring job = (<Scoring*>context)[0]
    cdef Py_ssize_t i, k, n_streams, j = 0, first = block * job.block_rows, width = job.n_outputs
    cdef Py_ssize_t count = min(job.block_rows, job.n_rows - first)
    cdef double* out = job.out + first * width
    cdef const Column* column
    for k in range(width):
        for i in range(count):
            out[i * width + k] = job.intercepts[k]
    while j < job.n_columns:
        column = job.columns + j
        n_streams = count_streams(column, job.n_columns - j) if width == 1 else 0
        if not n_streams:
            add_column(column[0], first, count, job.weights + column.start * width, width, out)
        elif column.size == 4:
            add_streams(column, n_streams, first, count, job.weights, out, <float>0)
        else:
            add_streams(column, n_streams, first, count, job.weights, out, <double>0)
        j += max(n_streams, 1)


cdef inline Py_ssize_t count_streams(const Column* columns, Py_ssize_t n_left) noexcept nogil:
    """Count the next columns that are contiguous numbers of one type, up to `STREAMS`."""
    cdef Py_ssize_t j, most = min(n_left, <Py_ssize_t>STREAMS)
    for j in range(most):
        if columns[j].has_levels or not columns[0].size == columns[j].size == columns[j].stride:
            return j
    return most


cdef inline inlined add_streams(
    const Column* columns, Py_ssize_t n_streams, Py_ssize_t first, Py_ssize_t count,
    const double* weights, double* out, Real like,
) noexcept nogil:
    """Add several columns to one output. Places left over read the last again, times zero."""
    cdef const Real* values[STREAMS]
    cdef double factors[STREAMS]
    cdef double score
    cdef Py_ssize_t i, j
    for j in range(STREAMS):
        values[j] = <const Real*>columns[min(j, n_streams - 1)].data + first
        factors[j] = weights[columns[j].start] if j < n_streams else 0
    for i in range(count):
        score = out[i]
        for j in range(STREAMS):
            score += values[j][i] * factors[j]
        out[i] = score


cdef void add_column(
    Column column, Py_ssize_t first, Py_ssize_t count, const double* weights, Py_ssize_t width,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double value, weight
    if column.has_levels:
        for i in range(count):
            value = cell_at(column, first + i)
            for k in range(0 if isnan(value) else width):
                out[i * width + k] += weights[<Py_ssize_t>value * width + k]
    elif width == 1:
        weight = weights[0]
        for i in range(count):
            out[i] += cell_at(column, first + i) * weight
    else:
        for i in range(count):
            value = cell_at(column, first + i)
            for k in range(width):
                out[i * width + k] += value * weights[k]


def stack_columns(list columns, starts, levels, values, indices, int n_threads):
    """Fill `values`, of shape (n_rows, n_columns), with each row's entries of the design.

    `indices`, unless None, gets their columns. A missing level is a zero in the first of its own.
    """
    cdef Py_ssize_t n_rows = len(values), n_columns = len(columns)
    described, shape = describe(columns, starts, levels, n_rows), (n_rows, n_columns)
    cdef Py_ssize_t index_size = 4 if indices is None else indices.itemsize
    cdef Stacking job = Stacking(
        <Column*>address(described), n_columns, n_rows,
        checked_address(values, shape, np.float32 if values.itemsize == 4 else np.float64),
        checked_address(indices, shape, np.int32 if index_size == 4 else np.int64),
        values.itemsize, index_size,
    )
    n_threads = min(n_threads, 1 + n_rows * n_columns // WORK_PER_THREAD)
    with nogil:
        run_tasks(stack_block, &job, (n_rows + STACK_ROWS - 1) // STACK_ROWS, n_threads)


cdef void stack_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    cdef Stacking job = (<Stacking*>context)[0]
    cdef Py_ssize_t j, first = block * STACK_ROWS, width = job.n_columns
    cdef Py_ssize_t stop = min(first + STACK_ROWS, job.n_rows)
    cdef Column column
    for j in range(width):
        column = job.columns[j]
        if column.stride == column.size:  # the processor follows only so many streams
            prefetch_bytes(column.data + stop * column.size, STACK_ROWS * column.size)
        if job.value_size == 4:
            write_values(column, first, stop, width, <float*>job.values + j)
        else:
            write_values(column, first, stop, width, <double*>job.values + j)
        if job.indices != NULL and job.index_size == 4:
            write_indices(column, first, stop, width, <int32_t*>job.indices + j)
        elif job.indices != NULL:
            write_indices(column, first, stop, width, <int64_t*>job.indices + j)


cdef void write_values(
    Column column, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t width, Real* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, stop):
        out[i * width] = not isnan(cell_at(column, i)) if column.has_levels else cell_at(column, i)


cdef void write_indices(
    Column column, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t width, Index* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double level
    for i in range(first, stop):
        level = cell_at(column, i) if column.has_levels else 0
        out[i * width] = column.start + (0 if isnan(level) else <Py_ssize_t>level)
