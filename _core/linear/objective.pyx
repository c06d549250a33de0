"""Passes that measure the loss at some weights: for Newton's method, and for a certificate."""

from libc.math cimport fabs
from libc.string cimport memcpy

from headwood._core.elementary cimport total
from headwood._core.linear.matrix cimport Matrix, checked_address
from headwood._core.linear.panels cimport PANEL_ROWS, add_panel, panel_stride, write_line
from headwood._core.linear.rows cimport row_at
from headwood._core.linear.sweep cimport Part, Sweep, add_columns
from headwood._core.losses.base cimport Block, Loss, n_cells, rows_of, weigh
from headwood._core.memory cimport address

import numpy as np


cdef class LossSweep(Sweep):
    """A pass that adds the offset to the scores, and sums the loss in the first line of totals."""

    cdef Loss loss
    cdef Block data
    cdef const double* offset
    cdef double* dual

    def __init__(
        self, Matrix X not None, Loss loss not None, y, row_weights, offset, dual not None
    ):
        shape = (X.rows.n_rows, y.shape[1])
        self.loss = loss
        self.data.y = self.data.raw = <double*>checked_address(y, shape)
        self.data.weights = <double*>checked_address(row_weights, shape[:1])
        self.data.n_rows, self.data.n_outputs = shape
        self.offset = <double*>checked_address(offset, shape)
        self.dual = <double*>checked_address(dual, shape)
        self.n_totals = self.data.n_outputs

    cdef Block add_loss(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        cdef Block block = rows_of(self.data, start, count)
        cdef Py_ssize_t i
        block.raw = part.cells
        if self.offset != NULL:
            for i in range(n_cells(block)):
                part.cells[i] += self.offset[start * block.n_outputs + i]
        self.loss.values(block, part.scratch)
        add_weighted(block, part.scratch, part.totals)
        return block


cdef void add_weighted(Block block, double* cells, double* totals) noexcept nogil:
    weigh(block, cells)
    add_columns(cells, block.n_rows, block.n_outputs, totals)


cdef class Evaluation(LossSweep):
    cdef double* raw
    cdef double* hessian

    def __init__(self, Matrix X, Loss loss, y, row_weights, offset, out not None):
        LossSweep.__init__(self, X, loss, y, row_weights, offset, out[1])
        self.raw = <double*>checked_address(out, (3, *y.shape))
        self.hessian = self.raw + 2 * n_cells(self.data)

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        cdef Block block = self.add_loss(start, count, part)
        cdef Py_ssize_t i, first = start * block.n_outputs
        cdef double* dual = self.dual + first
        memcpy(self.raw + first, part.cells, n_cells(block) * 8)
        self.loss.derivatives(block, dual, self.hessian + first)
        for i in range(n_cells(block)):
            part.cells[i] = dual[i] = -dual[i]
        weigh(block, part.cells)
        weigh(block, self.hessian + first)


def evaluate(Matrix X not None, Loss loss, y, row_weights, offset, weights, out):
    """Return the summed loss and minus its gradient in the weights.

    The three planes of `out` receive each cell's raw score, dual variable and weighted hessian.
    """
    cdef Evaluation sweep = Evaluation(X, loss, y, row_weights, offset, out)
    sweep.run(X, np.asarray(weights), y.shape[1], True)
    return sweep.totals.sum(), sweep.sums


cdef class Expansion(Evaluation):
    """Its totals are a block of the hessian for each pair of outputs, after those of the loss."""

    cdef Py_ssize_t size, block_size, first_block

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        cdef Py_ssize_t first = start
        Evaluation.visit(self, start, count, part)
        while first < start + count:
            self.add_rows(first, min(<Py_ssize_t>PANEL_ROWS, start + count - first), part)
            first += PANEL_ROWS

    cdef void add_rows(self, Py_ssize_t first, Py_ssize_t count, Part part) noexcept nogil:
        cdef Py_ssize_t i, k, other, stride = panel_stride(self.size)
        cdef double* block = part.totals + self.first_block
        cdef double[PANEL_ROWS] factors
        for i in range(count):
            write_line(row_at(&self.X, first + i), self.size - 1, part.panel + i * stride)
        if self.n_outputs == 1:
            add_panel(part.panel, self.hessian + first, count, self.size, block)
            return
        for k in range(self.n_outputs):
            for other in range(k + 1):
                for i in range(count):
                    factors[i] = self.coupling(first + i, k, other)
                add_panel(part.panel, factors, count, self.size, block)
                block += self.block_size

    cdef double coupling(self, Py_ssize_t i, Py_ssize_t k, Py_ssize_t other) noexcept nogil:
        """Return the softmax's second derivative in two scores of row `i`."""
        cdef const double* y = self.data.y + i * self.n_outputs
        cdef const double* dual = self.dual + i * self.n_outputs
        cdef double weight = 1 if self.data.weights == NULL else self.data.weights[i]
        return weight * (y[k] - dual[k]) * ((k == other) - y[other] + dual[other])

    cdef void write_hessian(self, const double* block, double* out) noexcept nogil:
        cdef Py_ssize_t k, other, a, b, width = self.n_outputs, stride = panel_stride(self.size)
        cdef Py_ssize_t line = self.size * width
        for k in range(width):
            for other in range(k + 1):
                for a in range(self.size):
                    for b in range(a + 1):
                        out[(a * width + other) * line + b * width + k] = block[a * stride + b]
                        out[(a * width + k) * line + b * width + other] = block[a * stride + b]
                block += self.block_size


def expand(Matrix X not None, Loss loss, y, row_weights, offset, weights, out):
    """Return the summed loss, minus its gradient, and its hessian in the flattened weights.

    Only the hessian's lower triangle counts. Several outputs are taken for those of a softmax.
    `out` is as in `evaluate`.
    """
    cdef Expansion sweep = Expansion(X, loss, y, row_weights, offset, out)
    cdef Py_ssize_t width = y.shape[1], size = X.rows.n_columns + 1, stride = panel_stride(size)
    cdef Py_ssize_t n_pairs = width * (width + 1) // 2
    sweep.size, sweep.block_size, sweep.first_block = size, stride * stride, panel_stride(width)
    sweep.n_totals = sweep.first_block + n_pairs * sweep.block_size
    sweep.n_panel, sweep.row_work = PANEL_ROWS * stride, n_pairs * size * size / 16.0
    sweep.run(X, np.asarray(weights), width, True)
    cdef const double* totals = <double*>address(sweep.totals)
    hessian = np.zeros((size * width, size * width))
    sweep.write_hessian(totals + sweep.first_block, <double*>address(hessian))
    return total(totals, width), sweep.sums, hessian


cdef class Audit(LossSweep):
    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        cdef Block block = self.add_loss(start, count, part)
        cdef Py_ssize_t i, first = start * block.n_outputs
        cdef const double* dual = self.dual + first
        self.loss.conjugates(block, dual, part.scratch)
        if self.offset != NULL:
            for i in range(n_cells(block)):
                part.scratch[i] += dual[i] * self.offset[first + i]
        for i in range(n_cells(block)):
            part.cells[i] = fabs(part.scratch[i]) + fabs(dual[i] * part.cells[i])
        add_weighted(block, part.scratch, part.totals + block.n_outputs)
        add_weighted(block, part.cells, part.totals + 2 * block.n_outputs)
        memcpy(part.cells, dual, n_cells(block) * 8)
        weigh(block, part.cells)


def audit(Matrix X not None, Loss loss, y, row_weights, offset, weights, dual):
    """Compute all that a duality gap needs, afresh from the weights and the dual variables.

    Returns `totals` and X.T @ (row_weights * dual). For each output, the lines of `totals` hold
    the weighted sums of the loss, of its conjugate, and of the sizes of terms that may cancel.
    """
    cdef Audit sweep = Audit(X, loss, y, row_weights, offset, dual)
    sweep.n_totals = 3 * y.shape[1]
    sweep.run(X, np.asarray(weights), y.shape[1], True)
    return sweep.totals.reshape(3, -1), sweep.sums
