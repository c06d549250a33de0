"""Scores of data that is stored by column, which would cost far more to turn into rows."""

from libc.math cimport isnan

from headwood._core.linear.matrix cimport checked_address
from headwood._core.memory cimport Memory, address
from headwood._core.simd cimport inlined
from headwood._core.threads cimport run_tasks

import numpy as np

ctypedef fused Real:
    float
    double

cdef enum:
    BLOCK_CELLS = 2048  # scores that stay in the first cache while every column is added
    WORK_PER_THREAD = 100000

cdef struct Column:
    const char* data
    Py_ssize_t size  # of an item, in bytes
    const double* weights  # a line, or one for each level
    bint has_levels

cdef struct Job:
    const Column* columns
    const double* intercepts
    double* out
    Py_ssize_t n_columns
    Py_ssize_t n_rows
    Py_ssize_t n_outputs
    Py_ssize_t block_rows


def column_scores(columns, starts, levels, weights, int n_threads):
    """Return the scores of 1-D float columns, under weights whose last line is the intercept.

    Column j has the lines of the weights from `starts[j]` on. If j is in `levels`, it holds the
    number of one of those lines, or NaN for none.
    """
    cdef Py_ssize_t j, n_rows = len(columns[0]), width = weights.shape[1]
    cdef Py_ssize_t n_columns = len(columns), n_lines = starts[n_columns]
    cdef const double* lines = <double*>checked_address(weights, (n_lines + 1, width))
    cdef Memory memory = Memory()
    cdef Column* described = <Column*>memory.zeros(n_columns * sizeof(Column))
    for j, column in enumerate(columns):
        data = <char*>memory.hold(column, column.dtype)
        line = lines + <Py_ssize_t>starts[j] * width
        described[j] = Column(data, column.itemsize, line, j in levels)
    out = np.empty((n_rows, width))
    cdef Job job = Job(
        described, lines + n_lines * width, <double*>address(out), n_columns, n_rows, width,
        BLOCK_CELLS // width + 1,
    )
    n_threads = min(n_threads, 1 + n_rows * n_columns * width // WORK_PER_THREAD)
    with nogil:
        run_tasks(score_block, &job, (n_rows + job.block_rows - 1) // job.block_rows, n_threads)
    return out


cdef void score_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t i, j, k, first = block * job.block_rows, width = job.n_outputs
    cdef Py_ssize_t count = min(job.block_rows, job.n_rows - first)
    cdef double* out = job.out + first * width
    cdef Column column
    for k in range(width):
        for i in range(count):
            out[i * width + k] = job.intercepts[k]
    for j in range(job.n_columns):
        column = job.columns[j]
        if column.size == 4:
            add_column(<const float*>column.data + first, count, column, width, out)
        else:
            add_column(<const double*>column.data + first, count, column, width, out)


cdef inline inlined add_column(
    const Real* values, Py_ssize_t count, Column column, Py_ssize_t width, double* out
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double weight
    if column.has_levels:
        for i in range(count):
            for k in range(0 if isnan(values[i]) else width):
                out[i * width + k] += column.weights[<Py_ssize_t>values[i] * width + k]
    elif width == 1:  # vectorises along the rows
        weight = column.weights[0]
        for i in range(count):
            out[i] += values[i] * weight
    else:
        for i in range(count):
            for k in range(width):
                out[i * width + k] += values[i] * column.weights[k]
