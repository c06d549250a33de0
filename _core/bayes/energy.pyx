"""The negative log posterior of a linear model, or its gradient, at many points in one pass.

The rows fall into parts that do not depend on the threads, and the parts' sums are added in order.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memset

from headwood._core.bayes.products cimport add_transpose_times, multiply
from headwood._core.linear.matrix cimport Matrix
from headwood._core.linear.rows cimport (
    GATHER,
    SCATTER,
    VECTOR,
    Operands,
    apply,
    operands,
    row_at,
    stride_for,
)
from headwood._core.losses.base cimport Block, Loss
from headwood._core.memory cimport Memory
from headwood._core.simd cimport inlined
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    MAX_POINTS = 32  # in one sweep
    BLOCK_CELLS = 1024  # the four blocks of a thread stay in L1
    MIN_BLOCK_ROWS = 16
    MAX_PARTS = 32
    PART_WORK = 1 << 14  # products, that repay handing a part to a thread
    SUM_WORK = 16  # and that repay clearing and adding up each number of its sums
    SIGNAL_WORK = 1 << 24  # products between two looks for Ctrl-C


cdef class Energy:
    """sum_i weights[i] * loss(y[i], X[i] @ w + offset[i]) + sum(precision * (w - mean)**2) / 2.

    A point w is flat, by column of X and then by output. X is float64 and has a column, and
    no ones are added to it. One thread at a time may use the object.
    """

    def __init__(self, Matrix X not None, Loss loss not None, y, weights, offset, precision, mean):
        cdef Memory memory = Memory()
        self.memory, self.loss, self.matrix, self.X = memory, loss, X, X.rows
        self.y = <double*>memory.hold(y, np.float64)
        self.weights = <double*>memory.hold(weights, np.float64)
        self.offset = <double*>memory.hold(offset, np.float64)
        self.precision = <double*>memory.hold(precision, np.float64)
        self.prior_mean = <double*>memory.hold(mean, np.float64)
        self.n_outputs, self.size = y.shape[1], len(precision)
        cdef Py_ssize_t part_work = max(PART_WORK, SUM_WORK * self.size)
        self.n_parts = max(1, min(work_of(self) // part_work, self.X.n_rows // 128, MAX_PARTS))
        self.n_threads = min(X.n_threads, self.n_parts)
        self.block_size = max(BLOCK_CELLS, MIN_BLOCK_ROWS * MAX_POINTS * self.n_outputs)
        self.table = <double*>memory.zeros(8 * MAX_POINTS * self.size)
        self.sums = <double*>memory.zeros(8 * MAX_POINTS * self.size * self.n_parts)
        self.scratch = <double*>memory.zeros(8 * 4 * self.block_size * self.n_threads)

    def values(self, const double[:, ::1] points):
        """Return the energy at each point."""
        cdef double[::1] out = np.empty(points.shape[0])
        with nogil:
            self.evaluate(&points[0, 0], points.shape[0], False, &out[0])
        return out.base

    def gradients(self, const double[:, ::1] points):
        """Return the gradient at each point."""
        cdef double[:, ::1] out = np.empty_like(points)
        with nogil:
            self.evaluate(&points[0, 0], points.shape[0], True, &out[0, 0])
        return out.base

    cdef int evaluate(self, const double* points, Py_ssize_t count, bint wants_gradient,
                      double* out) except -1 nogil:
        """Write a value or a gradient for each point. Ctrl-C acts between sweeps."""
        cdef Py_ssize_t done = 0, stride = self.size if wants_gradient else 1
        cdef Py_ssize_t lanes = VECTOR if self.X.index_size else 1
        self.wants_gradient = wants_gradient
        while done < count:
            self.count = min(count - done, MAX_POINTS)
            self.stride = stride_for(self.count * self.n_outputs, lanes)
            self.sweep(points + done * self.size, out + done * stride)
            done += self.count
            self.unchecked_work += self.count * (work_of(self) + self.size * self.size)
            if self.unchecked_work > SIGNAL_WORK:
                self.unchecked_work = 0
                with gil:
                    PyErr_CheckSignals()
        return 0

    cdef void sweep(self, const double* points, double* out) noexcept nogil:
        cdef Py_ssize_t point, j, k, part, place, cell, n_cells = n_sums(self)
        cdef double distance
        for point in range(self.count):
            for j in range(self.X.n_columns):
                for k in range(self.n_outputs):
                    cell = j * self.stride + point * self.n_outputs + k
                    self.table[cell] = points[point * self.size + j * self.n_outputs + k]
        run_tasks(sum_part, <void*>self, self.n_parts, self.n_threads)
        for part in range(1, self.n_parts):
            for cell in range(n_cells):
                self.sums[cell] += self.sums[part * MAX_POINTS * self.size + cell]
        if not self.wants_gradient:
            memset(out, 0, 8 * self.count)
        for point in range(self.count):
            for j in range(self.X.n_columns):
                for k in range(self.n_outputs):
                    place = j * self.n_outputs + k
                    cell = j * self.stride + point * self.n_outputs + k
                    distance = self.table[cell] - self.prior_mean[place]
                    if self.wants_gradient:
                        out[point * self.size + place] = (
                            self.sums[cell] + self.precision[place] * distance
                        )
                    else:  # the losses lie where the first column's gradient would
                        out[point] += self.precision[place] * distance * distance / 2
                        out[point] += self.sums[cell] if j == 0 else 0


cdef inline Py_ssize_t work_of(Energy energy) noexcept nogil:
    """Count the products in a pass at one point. A cell's loss costs about sixteen."""
    return (energy.X.n_stored + 16 * energy.X.n_rows) * energy.n_outputs


cdef inline Py_ssize_t n_sums(Energy energy) noexcept nogil:
    return energy.stride * (energy.X.n_columns if energy.wants_gradient else 1)


cdef inline const double* dense_row(Energy energy, Py_ssize_t i) noexcept nogil:
    return <const double*>energy.X.values + i * energy.X.n_columns


cdef void sum_part(void* context, Py_ssize_t part, int thread) noexcept nogil:
    if (<Energy>context).n_outputs > 1:
        sum_rows(<Energy>context, part, thread, (<Energy>context).count,
                 (<Energy>context).n_outputs)
    elif (<Energy>context).count == 4:  # the usual number of chains fills one short vector
        sum_rows(<Energy>context, part, thread, 4, 1)
    else:
        sum_rows(<Energy>context, part, thread, (<Energy>context).count, 1)


cdef inline inlined sum_rows(
    Energy energy, Py_ssize_t part, int thread, Py_ssize_t count, Py_ssize_t n_outputs
) noexcept nogil:
    """Sum one part, a block at a time. The loss sees each pair of row and point as a row."""
    cdef Py_ssize_t n_rows, width = count * n_outputs
    cdef Py_ssize_t start = energy.X.n_rows * part // energy.n_parts
    cdef Py_ssize_t stop = energy.X.n_rows * (part + 1) // energy.n_parts
    cdef double* sums = energy.sums + part * MAX_POINTS * energy.size
    cdef double* y = energy.scratch + 4 * thread * energy.block_size
    cdef double* raw = y + energy.block_size
    cdef double* cells = raw + energy.block_size
    cdef Block block
    memset(sums, 0, 8 * n_sums(energy))
    while start < stop:
        n_rows = min(stop - start, max(BLOCK_CELLS // width, MIN_BLOCK_ROWS))
        score_block(energy, start, n_rows, width, raw)
        repeat_targets(energy.y + start * n_outputs, n_rows, count, n_outputs, y)
        block = Block(y, raw, NULL, n_rows * count, n_outputs)
        if energy.wants_gradient:
            energy.loss.derivatives(block, cells, cells + energy.block_size)
            add_gradients(energy, start, n_rows, width, cells, sums)
        else:
            energy.loss.values(block, cells)
            add_losses(energy.weights + start, n_rows, width, cells, sums)
        start += n_rows


cdef inline inlined score_block(
    Energy energy, Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t width, double* raw
) noexcept nogil:
    cdef Py_ssize_t i, k, n_columns = energy.X.n_columns
    cdef double offset
    cdef Operands on = operands(energy.table, energy.stride, raw)
    if energy.X.index_size == 0:
        multiply(dense_row(energy, start), energy.table, raw, n_rows, n_columns, width)
    else:
        for i in range(n_rows):
            on.cells = raw + i * width  # the padding spills into the next row, or the next block
            apply(GATHER, row_at(&energy.X, start + i), &on)
    for i in range(n_rows):
        offset = energy.offset[start + i]
        for k in range(width):
            raw[i * width + k] += offset


cdef inline inlined repeat_targets(
    const double* y, Py_ssize_t n_rows, Py_ssize_t count, Py_ssize_t n_outputs, double* out
) noexcept nogil:
    cdef Py_ssize_t i, point, k
    for i in range(n_rows):
        for point in range(count):
            for k in range(n_outputs):
                out[(i * count + point) * n_outputs + k] = y[i * n_outputs + k]


cdef inline inlined add_losses(
    const double* weights, Py_ssize_t n_rows, Py_ssize_t width, const double* cells, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double weight
    for i in range(n_rows):
        weight = weights[i]
        for k in range(width):
            sums[k] += weight * cells[i * width + k]


cdef inline inlined add_gradients(
    Energy energy, Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t width, double* cells,
    double* sums,
) noexcept nogil:
    cdef Py_ssize_t i, k, n_columns = energy.X.n_columns
    cdef double weight
    cdef Operands on = operands(sums, energy.stride, cells)
    for i in range(n_rows):
        weight = energy.weights[start + i]
        for k in range(width):
            cells[i * width + k] *= weight
    if energy.X.index_size == 0:
        add_transpose_times(dense_row(energy, start), cells, sums, n_columns, n_rows, width)
    else:
        for i in range(n_rows):
            on.cells = cells + i * width  # what follows the row is added to the padding
            apply(SCATTER, row_at(&energy.X, start + i), &on)
