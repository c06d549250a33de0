"""A pass over X in row order. `products.pyx` and `objective.pyx` have its uses.

It takes a block of rows, multiplies it by the weights, works on the scores, and multiplies the
results by the block's transpose while it is still in the cache: X is read from memory once.
"""

from headwood._core.elementary cimport total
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
    operands,
    prefetch_row,
    row_at,
    stride_for,
)
from headwood._core.linear.short cimport SHORT_ROWS, are_short, gather_short, scatter_short
from headwood._core.memory cimport address, aligned_zeros
from headwood._core.rows cimport Rows
from headwood._core.simd cimport Doubles, inlined, outlined
from headwood._core.threads cimport run_tasks

cdef enum:
    BLOCK_CELLS = 256  # scores at a time: enough to spread the calls to the loss
    BLOCK_ENTRIES = 8192  # of X at a time, so that the block stays near the core
    ROWS_AHEAD = 6


cdef class Sweep:
    """The skeleton of a pass. A subclass says in `visit` what happens to a block's scores."""

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        pass

    cdef run(self, Matrix X, weights, Py_ssize_t n_outputs, bint scatters):
        self.X, self.n_outputs, self.stride = X.rows, n_outputs, stride_for(n_outputs, VECTOR)
        cdef Py_ssize_t row_length = X.n_entries // max(X.rows.n_rows, 1) + 1
        self.block_rows = max(4, min(BLOCK_CELLS // n_outputs, BLOCK_ENTRIES // row_length) & ~3)
        _held = self.hold_weights(weights)

        cdef Py_ssize_t n_sums = (X.rows.n_columns + 1) * self.stride if scatters else 0
        cdef double work = (X.n_entries + 16.0 * X.rows.n_rows) * (1 + self.stride // VECTOR)
        self.n_sums = whole_lines(n_sums)
        self.n_block = whole_lines(self.block_rows * n_outputs + VECTOR)
        cdef Py_ssize_t n_results = self.n_sums + whole_lines(self.n_totals)
        self.n_parts = X.count_parts(work + self.row_work * X.rows.n_rows, n_results / 4.0)
        self.part_size = n_results + 2 * self.n_block + whole_lines(self.n_panel)
        memory = aligned_zeros((self.n_parts * self.part_size,))
        self.memory = <double*>address(memory)
        with nogil:
            run_tasks(sweep_task, <void*>self, self.n_parts, self.n_parts)
            add_parts(self.memory, self.n_parts, self.part_size, n_results)
        self.totals = memory[self.n_sums:self.n_sums + self.n_totals]
        self.sums = memory[:n_sums].reshape(-1, self.stride)
        if self.stride > n_outputs:
            self.sums = self.sums[:, :n_outputs].copy()

    cdef object hold_weights(self, weights):
        """Point to the weights, in whole vectors, and return the array that has them."""
        cdef Py_ssize_t n_lines = self.X.n_columns + 1
        self.weights = <double*>checked_address(weights, (n_lines, self.n_outputs))
        if weights is None or self.stride == 1:
            return weights
        if self.stride == self.n_outputs and <size_t>self.weights % sizeof(Doubles) == 0:
            return weights
        padded = aligned_zeros((n_lines, self.stride))
        padded[:, :self.n_outputs] = weights
        self.weights = <double*>address(padded)
        return padded

    cdef Part part_at(self, Py_ssize_t number) noexcept nogil:
        cdef double* sums = self.memory + number * self.part_size
        cdef double* totals = sums + self.n_sums
        cdef double* cells = totals + whole_lines(self.n_totals)
        cdef double* scratch = cells + self.n_block
        if not self.n_sums:
            sums = NULL
        return Part(sums, totals, cells, scratch, scratch + self.n_block)

    cdef void run_part(self, Py_ssize_t number) noexcept nogil:
        cdef Py_ssize_t count, start = self.X.n_rows * number // self.n_parts
        cdef Py_ssize_t stop = self.X.n_rows * (number + 1) // self.n_parts
        cdef Part part = self.part_at(number)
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


cdef inline Py_ssize_t whole_lines(Py_ssize_t n_doubles) noexcept nogil:
    return (n_doubles + 7) // 8 * 8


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
    cdef Operands on = operands(sweep.weights, sweep.stride, cells)
    cdef const double* intercepts = sweep.weights + X.n_columns * sweep.stride
    cdef Py_ssize_t k, n_outputs = sweep.n_outputs, i = start, stop = start + count
    cdef Py_ssize_t n_short = min(count, <Py_ssize_t>SHORT_ROWS)
    while n_outputs == 1 and n_short and are_short(&X, i, n_short):
        gather_short(&X, i, n_short, on.table, on.cells)
        i, on.cells = i + n_short, on.cells + n_short
        n_short = min(stop - i, n_short)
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
    cdef Operands on = operands(part.sums, sweep.stride, part.cells)
    cdef Py_ssize_t i, first = start, n_outputs = sweep.n_outputs, stop = start + count
    cdef bint squares_rows = sweep.squares_rows
    cdef Py_ssize_t n_short = min(count, <Py_ssize_t>SHORT_ROWS)
    while n_outputs == 1 and not squares_rows and n_short and are_short(&X, first, n_short):
        scatter_short(&X, first, n_short, on.cells, on.table)
        first, on.cells = first + n_short, on.cells + n_short
        n_short = min(stop - first, n_short)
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
        totals[0] += total(cells, n_rows)
        return
    for i in range(n_rows):
        for k in range(width):
            totals[k] += cells[i * width + k]
