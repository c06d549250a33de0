"""Passes over X in row order.

Each takes a block of rows, multiplies it by the weights, works on the scores, and multiplies the
results by the block's transpose while it is still in the cache: X is read from memory once.
"""

from libc.math cimport fabs
from libc.string cimport memcpy

from headwood._core.fetch cimport prefetch_bytes
from headwood._core.linear.matrix cimport Matrix, checked_address
from headwood._core.linear.narrow cimport gather_four, scatter_four
from headwood._core.linear.rows cimport (
    GATHER,
    SCATTER,
    SCATTER_SQUARES,
    VECTOR,
    Operands,
    apply,
    prefetch_row,
    row_at,
    stride_for,
    total_of,
)
from headwood._core.losses.base cimport Block, Loss, n_cells, rows_of, weigh
from headwood._core.memory cimport aligned_zeros
from headwood._core.rows cimport Rows
from headwood._core.simd cimport Doubles, inlined, outlined
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    BLOCK_CELLS = 256  # scores at a time: enough to spread the calls to the loss
    BLOCK_ENTRIES = 8192  # of X at a time, so that the block stays near the core
    ROWS_AHEAD = 6
    N_TOTALS = 3

cdef struct Part:  # the memory for one share of the rows
    double* cells  # a block's scores, and then what multiplies its rows
    double* scratch  # as large as `cells`
    double* totals  # (N_TOTALS, n_outputs)
    double* sums  # (n_columns + 1, stride)


cdef class Sweep:
    """The skeleton of a pass. A subclass says in `visit` what happens to a block's scores."""

    cdef Rows X
    cdef Py_ssize_t n_outputs, stride, block_rows
    cdef double* weights  # padded to the stride, or NULL if no scores are needed
    cdef bint squares_rows
    cdef Py_ssize_t n_parts, part_size
    cdef Part first_part
    cdef object sums, totals  # the results

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        pass

    cdef run(self, Matrix X, weights, Py_ssize_t n_outputs, bint scatters):
        self.X, self.n_outputs = X.rows, n_outputs
        self.stride = stride_for(n_outputs, VECTOR)
        cdef Py_ssize_t n_lines = X.rows.n_columns + 1
        cdef Py_ssize_t row_length = X.n_entries // max(X.rows.n_rows, 1) + 1
        self.block_rows = max(4, min(BLOCK_CELLS // n_outputs, BLOCK_ENTRIES // row_length) & ~3)
        self.weights = <double*>checked_address(weights, (n_lines, n_outputs))
        is_in_place = self.stride == n_outputs and <size_t>self.weights % sizeof(Doubles) == 0
        if weights is not None and self.stride > 1 and not is_in_place:
            padded = aligned_zeros((n_lines, self.stride))
            padded[:, :n_outputs] = weights
            self.weights = <double*>checked_address(padded, padded.shape)

        cdef Py_ssize_t n_sums = n_lines * self.stride if scatters else 0
        cdef double work = (X.n_entries + 16.0 * X.rows.n_rows) * (1 + self.stride // VECTOR)
        cdef int n_parts = X.count_parts(work, n_sums / 4.0)
        cdef Py_ssize_t n_block = whole_lines(self.block_rows * n_outputs + VECTOR)
        cdef Py_ssize_t n_totals = whole_lines(N_TOTALS * n_outputs)
        cdef Py_ssize_t size = whole_lines(n_sums) + n_totals + 2 * n_block
        memory = aligned_zeros((n_parts, size))
        cdef double* first = <double*>checked_address(memory, memory.shape)
        cdef Py_ssize_t n_results = whole_lines(n_sums) + n_totals
        self.n_parts, self.part_size = n_parts, size
        self.first_part = lay_out(first, n_results, n_totals, n_block, scatters)
        with nogil:
            run_tasks(sweep_task, <void*>self, n_parts, n_parts)
            add_parts(first, n_parts, size, n_results)
        results = memory[0]
        self.totals = results[n_results - n_totals:][:N_TOTALS * n_outputs].reshape(N_TOTALS, -1)
        self.sums = np.ascontiguousarray(results[:n_sums].reshape(-1, self.stride)[:, :n_outputs])

    cdef void run_part(self, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t count, start = self.X.n_rows * number // self.n_parts
        cdef Py_ssize_t stop = self.X.n_rows * (number + 1) // self.n_parts
        cdef Part part = moved(self.first_part, number * self.part_size)
        while start < stop:
            count = min(self.block_rows, stop - start)
            if self.weights != NULL:
                gather_block(self, start, count, part.cells)
            self.visit(start, count, part)
            if part.sums != NULL:
                scatter_block(self, start, count, part)
            start += count


cdef void sweep_task(void* sweep, Py_ssize_t part, int thread) noexcept nogil:
    (<Sweep>sweep).run_part(part)


cdef inline Part moved(Part part, Py_ssize_t distance) noexcept nogil:
    cdef double* sums = part.sums + distance if part.sums else part.sums
    return Part(part.cells + distance, part.scratch + distance, part.totals + distance, sums)


cdef inline Py_ssize_t whole_lines(Py_ssize_t n_doubles) noexcept nogil:
    return (n_doubles + 7) // 8 * 8


cdef inline Part lay_out(
    double* memory, Py_ssize_t n_results, Py_ssize_t n_totals, Py_ssize_t n_block, bint scatters
) noexcept nogil:
    cdef double* cells = memory + n_results
    cdef double* sums = memory if scatters else NULL
    return Part(cells, cells + n_block, cells - n_totals, sums)


cdef void add_parts(double* first, int n_parts, Py_ssize_t size, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t p, i
    for p in range(1, n_parts):
        for i in range(count):
            first[i] += first[p * size + i]


cdef outlined gather_block(
    Sweep sweep, Py_ssize_t start, Py_ssize_t count, double* cells
) noexcept nogil:
    """Write the rows' scores. A row's padding spills into the next row, which overwrites it."""
    cdef Rows X = sweep.X
    cdef Operands on = Operands(sweep.weights, sweep.stride, cells, NULL, 0, 0, False)
    cdef const double* intercepts = sweep.weights + X.n_columns * sweep.stride
    cdef Py_ssize_t k, n_outputs = sweep.n_outputs, i = start, stop = start + count
    while i < stop:
        if X.index_size or n_outputs > 1 or i + 4 > stop:
            look_ahead(&X, i + ROWS_AHEAD, 1 if X.chosen else 0)
            apply(GATHER, row_at(&X, i), &on)
            i, on.cells = i + 1, on.cells + n_outputs
            continue
        look_ahead(&X, i + ROWS_AHEAD, 4 if X.chosen else 0)
        if X.value_size == 4:
            gather_four(&X, i, on.table, on.cells, 4)
        else:
            gather_four(&X, i, on.table, on.cells, 8)
        i, on.cells = i + 4, on.cells + 4
    if n_outputs == 1:
        for i in range(count):
            cells[i] += intercepts[0]
        return
    for i in range(count):
        for k in range(n_outputs):
            cells[i * n_outputs + k] += intercepts[k]


cdef outlined scatter_block(
    Sweep sweep, Py_ssize_t start, Py_ssize_t count, Part part
) noexcept nogil:
    """Add each row times its cells to the sums, while the next block arrives from memory."""
    cdef Rows X = sweep.X
    cdef Operands on = Operands(part.sums, sweep.stride, part.cells, NULL, 0, 0, False)
    cdef Py_ssize_t i, first = start, n_outputs = sweep.n_outputs, stop = start + count
    cdef bint squares_rows = sweep.squares_rows
    while not (X.index_size or n_outputs > 1 or squares_rows) and first + 4 <= stop:
        look_ahead(&X, first + count, 4)
        if X.value_size == 4:
            scatter_four(&X, first, on.cells, on.table, 4)
        else:
            scatter_four(&X, first, on.cells, on.table, 8)
        first, on.cells = first + 4, on.cells + 4
    for i in range(first, stop):
        look_ahead(&X, i + count, 1 if X.chosen or not X.index_size else 0)
        if squares_rows:
            apply(SCATTER_SQUARES, row_at(&X, i), &on)
        else:
            apply(SCATTER, row_at(&X, i), &on)
        on.cells += n_outputs
    add_columns(part.cells, count, n_outputs, part.sums + X.n_columns * sweep.stride)


cdef inline inlined look_ahead(const Rows* X, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Ask for some rows. Consecutive ones are asked for in one stretch."""
    cdef Py_ssize_t i
    if not count or first + count > X.n_rows:
        return
    if X.chosen == NULL and not X.index_size:
        prefetch_bytes(row_at(X, first).values, count * X.n_columns * X.value_size)
        return
    for i in range(first, first + count):
        prefetch_row(X, i)


cdef void add_columns(
    const double* cells, Py_ssize_t n_rows, Py_ssize_t width, double* totals
) noexcept nogil:
    cdef Py_ssize_t i, k
    if width == 1:
        totals[0] += total_of(cells, n_rows)
        return
    for i in range(n_rows):
        for k in range(width):
            totals[k] += cells[i * width + k]


cdef class Scores(Sweep):
    cdef double* out

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        memcpy(self.out + start * self.n_outputs, part.cells, count * self.n_outputs * 8)


def scores(Matrix X not None, weights):
    """Return X @ weights."""
    cdef Scores sweep = Scores()
    out = np.empty((X.rows.n_rows, weights.shape[1]))
    sweep.out = <double*>checked_address(out, out.shape)
    sweep.run(X, weights, weights.shape[1], False)
    return out


cdef class Energy(Sweep):
    cdef const double* factors

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        memcpy(part.cells, self.factors + start * self.n_outputs, count * self.n_outputs * 8)


def column_energy(Matrix X not None, factors):
    """Return (X**2).T @ factors."""
    cdef Energy sweep = Energy()
    sweep.factors = <double*>checked_address(factors, (X.rows.n_rows, factors.shape[1]))
    sweep.squares_rows = True
    sweep.run(X, None, factors.shape[1], True)
    return sweep.sums


cdef class Curve(Sweep):
    cdef const double* curvature
    cdef const double* shares

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        cdef Py_ssize_t i, k, width = self.n_outputs
        cdef double mean
        if self.shares != NULL:
            for i in range(count * width):
                part.scratch[i] = part.cells[i] * self.shares[start * width + i]
            for i in range(count):
                mean = total_of(part.scratch + i * width, width)
                for k in range(i * width, (i + 1) * width):
                    part.cells[k] -= mean
        for i in range(count * width):
            part.cells[i] *= self.curvature[start * width + i]


def curve(Matrix X not None, direction, curvature not None, shares):
    """Return X.T @ (curvature * (X @ direction)), the hessian's product with a direction.

    With `shares`, each row of X @ direction first loses its mean under them, as in a softmax.
    """
    cdef Curve sweep = Curve()
    shape = (X.rows.n_rows, direction.shape[1])
    sweep.curvature = <double*>checked_address(curvature, shape)
    sweep.shares = <double*>checked_address(shares, shape)
    sweep.run(X, direction, shape[1], True)
    return sweep.sums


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
    cdef Evaluation sweep = Evaluation(X, loss, y, row_weights, offset, out[1])
    sweep.raw = <double*>checked_address(out[0], y.shape)
    sweep.hessian = <double*>checked_address(out[2], y.shape)
    sweep.run(X, np.asarray(weights), y.shape[1], True)
    return sweep.totals[0].sum(), sweep.sums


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
    sweep.run(X, np.asarray(weights), y.shape[1], True)
    return sweep.totals, sweep.sums
