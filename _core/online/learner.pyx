"""The table of cells as Python sees it, and the pass that trains it batch by batch."""

cimport cython
from libc.math cimport INFINITY, expm1, isnan, log
from libc.stdint cimport int64_t

from headwood._core.losses.base cimport Block, Loss, n_cells, rows_of
from headwood._core.memory cimport address
from headwood._core.online.batches cimport (
    BATCHES_AHEAD,
    GROUP,
    Batch,
    Batches,
    Reader,
    fetch_cells,
    load,
)
from headwood._core.online.cells cimport QUAD, Arrears, Cells, Upkeep
from headwood._core.online.steps cimport (
    Model,
    Stepper,
    Track,
    cells_of,
    gather_current,
    score,
    update,
)
from headwood._core.optimizers.rules cimport ADAGRAD, FTRL, read_rule
from headwood._core.simd cimport LANES, Floats, float_lane, floats_of, inlined, scatter_quads
from headwood._core.threads cimport run_tasks

import numpy as np

from headwood._core.losses import Huber

cdef enum:
    CACHED_TABLE = 1 << 17  # bytes, beyond which a batch's cells are fetched ahead
    PAGE = 1 << 12
    HUGE_PAGE = 1 << 21

cdef double MAX_SCORE = 1e19  # whose square overflows float32: a named optimizer has diverged


@cython.final
cdef class Learner:
    """Trains and reads a table of cells, of shape (n_columns + 2, n_outputs, 4 or 8).

    `tracks` is float64 of shape (n_outputs, TRACK_SIZE). Both start as zeros.
    """

    TRACK_SIZE = sizeof(Track) // sizeof(double)

    cdef Model model
    cdef Py_ssize_t n_outputs, stride, n_bytes
    cdef object owners

    def __init__(self, table, tracks, rule, bint is_scaled, double l1, double l2, double decay):
        cdef Model* model = &self.model
        self.owners = table, tracks
        model.table, model.tracks = <char*>address(table), <Track*>address(tracks)
        self.n_outputs, model.cell_size = table.shape[1], 4 * table.shape[2]
        self.stride, self.n_bytes = self.n_outputs * model.cell_size, table.nbytes
        model.rule = read_rule(rule, 0)
        if model.rule.kind == FTRL:
            model.leader_l1, model.leader_l2, l1, l2 = l1, l2, 0, 0
        cdef int64_t intercept = (len(table) - 2) * self.stride
        model.upkeep = Upkeep(l1, l2, -log(decay) if decay else 0, is_scaled, intercept)

    def claim_memory(self, int n_threads):
        """Have threads take the pages of a table of zeros, which a pass would do one by one."""
        with nogil:
            run_tasks(claim_task, <void*>self, self.n_bytes // HUGE_PAGE, n_threads)

    def weights(self, const Py_ssize_t[::1] columns):
        """Return the up-to-date weights of some columns, or their averages. Nothing changes."""
        cdef double[:, ::1] out = np.empty((columns.shape[0], self.n_outputs))
        cdef int64_t offsets[LANES]
        cdef Py_ssize_t group, first, lane, k, n_columns = columns.shape[0]
        cdef Floats weights
        with nogil:
            for group in range((n_columns + LANES - 1) // LANES):
                first = group * LANES
                for lane in range(LANES):
                    offsets[lane] = columns[min(first + lane, n_columns - 1)] * self.stride
                for k in range(self.n_outputs):
                    weights = self.published(k, offsets)
                    for lane in range(min(<Py_ssize_t>LANES, n_columns - first)):
                        out[first + lane, k] = float_lane(weights, lane)
        return out.base

    def settle(self):
        """Do the upkeep that has been put off in every cell, but leave the stamps as they were.

        The table is then fit only to be merged with others.
        """
        cdef int64_t offsets[LANES]
        cdef Py_ssize_t group, lane, k, last = self.n_bytes // self.stride - 1
        cdef Cells cells
        with nogil:
            for group in range(last // LANES + 1 if self.model.cell_size > QUAD else 0):
                for lane in range(LANES):
                    offsets[lane] = min(group * LANES + lane, last) * self.stride
                for k in range(self.n_outputs):
                    gather_current(&self.model, k, offsets, &cells)
                    scatter_quads(cells_of(&self.model, k), offsets, &cells.weight)

    cdef Floats published(self, Py_ssize_t k, const int64_t* offsets) noexcept nogil:
        cdef Cells cells
        cdef double forgetting = self.model.upkeep.forgetting
        cdef double n_steps = self.model.tracks[k].n_steps
        gather_current(&self.model, k, offsets, &cells)
        if forgetting == 0 or n_steps == 0:
            return cells.weight
        return cells.average / floats_of(-expm1(-forgetting * n_steps))  # it started at zero

    def learn(self, Batches batches not None, objective, y, weights, raw, rates, bint is_repeat):
        """Take a step for each batch, and tell whether all numbers stayed finite.

        `y`, `weights` (or None) and `raw` have a row per visit. To `raw` are added the scores from
        before each step. `rates` has one entry, or one per batch. `objective` is a `Loss`, or a
        function from a slice of the visits to their gradient and hessian.
        """
        cdef Pass walk = Pass(self, batches, objective, rates, is_repeat)
        cdef Block visits = Block(
            <double*>address(y), <double*>address(raw), <double*>address(weights),
            batches.n_visits, self.n_outputs,
        )
        if y.shape[1] != self.n_outputs:  # then no output has cells of y that could be unknown
            visits.y = visits.raw
        with nogil:
            walk.run(visits)
        if walk.error is not None:
            raise walk.error
        return walk.is_finite


cdef void claim_task(void* learner, Py_ssize_t part, int thread) noexcept nogil:
    cdef char* start = (<Learner>learner).model.table + part * HUGE_PAGE
    cdef Py_ssize_t page
    for page in range(HUGE_PAGE // PAGE):
        start[page * PAGE] = 0


@cython.final
cdef class Pass:
    """One call's walk over its batches."""

    cdef Learner learner
    cdef Batches batches
    cdef Loss loss  # None if `derive` gives the derivatives
    cdef object derive, error, memory
    cdef const double* rates
    cdef bint has_schedule, is_repeat, is_finite, is_kinked, is_robust
    cdef double max_step
    cdef Py_ssize_t room
    cdef char* scratch

    def __init__(self, Learner learner, Batches batches, objective, rates, bint is_repeat):
        self.learner, self.batches, self.is_repeat = learner, batches, is_repeat
        self.rates, self.has_schedule = <double*>address(rates), len(rates) > 1
        if isinstance(objective, Loss):
            self.loss = objective
            self.max_step, self.is_kinked = self.loss.max_step, not isnan(self.loss.quantile)
            self.is_robust = self.is_kinked or isinstance(objective, Huber)
        else:
            self.derive, self.max_step = objective, INFINITY
        self.room = min(batches.capacity, batches.reader.X.n_columns + 1 + GROUP) // LANES
        cdef Py_ssize_t n_vectors = (5 * learner.n_outputs + 3) * self.room + 1
        cdef Py_ssize_t n_doubles = (2 * learner.n_outputs + 3) * batches.batch_size
        self.memory = np.empty(n_vectors * LANES // 2 + n_doubles)
        self.scratch = <char*>address(self.memory)
        self.scratch += -<size_t>self.scratch % sizeof(Floats)

    cdef inline Stepper stepper(self, Py_ssize_t n_outputs, Py_ssize_t n_rows) noexcept nogil:
        cdef Stepper on
        on.model, on.max_step, on.room = self.learner.model, self.max_step, self.room
        on.max_score = INFINITY if on.model.upkeep.is_scaled else MAX_SCORE
        on.is_repeat, on.is_kinked, on.is_robust = self.is_repeat, self.is_kinked, self.is_robust
        on.has_diverged, on.cell_probe = False, floats_of(0)
        on.cells = <Cells*>self.scratch
        on.inverse_scales = <Floats*>(on.cells + n_outputs * on.room)
        on.arrears = <Arrears*>(on.inverse_scales + n_outputs * on.room)
        on.by_column = <Floats*>(on.arrears + on.room)
        on.gradient = <double*>(on.by_column + on.room)
        on.hessian = on.gradient + n_outputs * n_rows
        on.row_gradient = on.hessian + n_outputs * n_rows
        on.row_hessian = on.row_gradient + n_rows
        on.by_row = on.row_hessian + n_rows
        return on

    cdef void run(self, Block visits) noexcept nogil:
        """Choose a loop. The usual ones are compiled for single rows and one output."""
        cdef Py_ssize_t size = self.batches.batch_size
        cdef Stepper on = self.stepper(visits.n_outputs, size)
        cdef bint is_single = size == 1 and visits.n_outputs == 1
        if is_single and on.model.cell_size == QUAD:
            on.model.cell_size = QUAD
            walk_rows(self, on, visits)
        elif is_single and on.model.upkeep.is_scaled:
            on.model.cell_size, on.model.upkeep.is_scaled = 2 * QUAD, True
            on.model.rule.kind = ADAGRAD
            walk_rows(self, on, visits)
        elif size == 1:
            walk_batches(self, on, visits, 1)
        else:
            walk_batches(self, on, visits, size)

    cdef bint call_derive(
        self, Py_ssize_t first, Py_ssize_t n_rows, double* gradient, double* hessian
    ) noexcept with gil:
        """Write the derivatives from a head in Python, or keep its exception and return False."""
        cdef const double[:, ::1] slopes, bends
        cdef Py_ssize_t i, k, n_outputs = self.learner.n_outputs
        try:
            slopes, bends = self.derive(slice(first, first + n_rows))
        except BaseException as error:
            self.error = error
            return False
        for i in range(n_rows):
            for k in range(n_outputs):
                gradient[i * n_outputs + k] = slopes[i, k]
                hessian[i * n_outputs + k] = max(bends[i, k], 0.0)
        return True


cdef inline inlined walk_rows(Pass self, Stepper on, Block visits) noexcept nogil:
    """Walk single rows of one output, whose numbers then stay in registers."""
    cdef double[3] held
    on.row_gradient, on.row_hessian, on.by_row = &held[0], &held[1], &held[2]
    visits.n_outputs = 1
    walk_batches(self, on, visits, 1)


cdef inline inlined walk_batches(
    Pass self, Stepper on, Block visits, Py_ssize_t size
) noexcept nogil:
    """Take the steps, and set `is_finite`.

    Each waits for the one before. So a later batch is loaded, and its cells are asked for, while
    the loss is being worked out.
    """
    cdef Reader reader = self.batches.reader
    cdef Batch* slots = self.batches.slots
    cdef Batch batch
    cdef Block rows
    cdef double[2] held
    # To copy a block that was only just filled in would stall the processor.
    cdef Block one_cell = Block(&held[0], &held[1], NULL, 1, 1)
    cdef Py_ssize_t k, number, slot = 0, n_batches = (visits.n_rows + size - 1) // size
    cdef bint fetches = self.learner.n_bytes > CACHED_TABLE and reader.X.index_size and size == 1
    for number in range(min(n_batches, <Py_ssize_t>BATCHES_AHEAD)):
        load_batch(&reader, number, size, &slots[number])
    for number in range(n_batches):
        batch, rows = slots[slot], rows_of(visits, number * size, size)
        rows.n_rows = 1 if size == 1 else rows.n_rows
        for k in range(rows.n_outputs):
            score(&on, batch, k, rows)
        if self.loss is not None and n_cells(rows) == 1:
            held[0], held[1] = rows.y[0], rows.raw[0]
            differentiate(self.loss, &one_cell, on.gradient, on.hessian)
        elif self.loss is not None:
            differentiate(self.loss, &rows, on.gradient, on.hessian)
        elif not (
            is_finite(on.has_diverged, on.cell_probe)
            and self.call_derive(number * size, rows.n_rows, on.gradient, on.hessian)
        ):
            return
        if number + BATCHES_AHEAD < n_batches:  # into the slot before this one
            load_batch(&reader, number + BATCHES_AHEAD, size, &slots[before(slot)])
        for k in range(rows.n_outputs):
            update(&on, batch, k, rows, self.rates[number * self.has_schedule])
        if fetches and number + BATCHES_AHEAD < n_batches:
            fetch_cells(&slots[before(slot)], on.model.table)
        slot = 0 if slot == BATCHES_AHEAD else slot + 1
    self.is_finite = is_finite(on.has_diverged, on.cell_probe)


cdef inline inlined differentiate(
    Loss loss, const Block* rows, double* gradient, double* hessian
) noexcept nogil:
    loss.derivatives(rows[0], gradient, hessian)
    loss.guard_hessian(rows[0], hessian)


cdef inline Py_ssize_t before(Py_ssize_t slot) noexcept nogil:
    return slot - 1 if slot else BATCHES_AHEAD


cdef inline inlined load_batch(
    const Reader* reader, Py_ssize_t number, Py_ssize_t size, Batch* batch
) noexcept nogil:
    cdef Py_ssize_t first = number * size
    load(reader, first, 1 if size == 1 else min(size, reader.n_visits - first), batch)


cdef inline bint is_finite(bint has_diverged, Floats cell_probe) noexcept nogil:
    cdef int lane
    for lane in range(LANES):
        has_diverged |= isnan(float_lane(cell_probe, lane))
    return not has_diverged
