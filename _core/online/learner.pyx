"""The pass: for each batch, gather its cells, score it, take a step, and put the cells back.

Outputs share the rows and the loss, and nothing else. The work is in proportion to the batch's
non-zeros times the outputs, whatever the size of the table.
"""

cimport cython
from libc.math cimport INFINITY, expm1, fabs, isnan, log
from libc.stdint cimport int64_t

from headwood._core.losses.base cimport Block, Loss, rows_of
from headwood._core.memory cimport address
from headwood._core.online.batches cimport GROUP, Batches
from headwood._core.online.cells cimport QUAD, Cells, Upkeep, catch_up, penalised, rescale, stamp
from headwood._core.online.pace cimport Pace, damped, gradient_factor, observe, reach, tamed
from headwood._core.optimizers.rules cimport ADAGRAD, FTRL, Rule, apply_rule, read_rule
from headwood._core.simd cimport (
    LANES,
    Floats,
    float_lane,
    floats_of,
    gather_quads,
    inlined,
    scatter_quads,
)

import numpy as np

from headwood._core.losses import Huber

cdef enum:
    CACHED_TABLE = 1 << 20  # bytes, beyond which a row's cells are fetched one row ahead

cdef double MAX_SCORE = 1e19  # whose square overflows float32: a named optimizer has diverged

cdef struct Track:  # the history of one output
    double distinct_weight  # of the rows, each counted once: the penalty stands against these
    double summed_weight  # of the rows' gradients, in the sum of the batches' mean gradients
    double n_steps
    double clock  # the sum over steps of the rate times the step's share of the penalty
    Pace pace

cdef struct Work:  # scratch memory for one batch
    Cells* cells  # by output, then by column
    Floats* inverse_scales  # likewise
    Floats* by_column
    double* gradient  # by row, then by output
    double* hessian
    double* row_gradient  # by row, for the output in hand and weighted
    double* row_hessian
    double* by_row


@cython.final
cdef class Learner:
    """Trains and reads a table of cells, of shape (n_columns + 2, n_outputs, 4 or 8).

    `tracks` is float64 of shape (n_outputs, TRACK_SIZE). Both start as zeros.
    """

    TRACK_SIZE = sizeof(Track) // sizeof(double)

    cdef char* table
    cdef Track* tracks
    cdef Py_ssize_t n_outputs, cell_size, stride
    cdef bint is_lazy, is_large
    cdef Rule rule
    cdef Upkeep upkeep
    cdef double leader_l1, leader_l2  # the penalties, where FTRL applies them itself
    cdef object owners

    def __init__(self, table, tracks, rule, bint is_scaled, double l1, double l2, double decay):
        self.owners = table, tracks
        self.table, self.tracks = <char*>address(table), <Track*>address(tracks)
        self.n_outputs, self.cell_size = table.shape[1], 4 * table.shape[2]
        self.stride = self.n_outputs * self.cell_size
        self.is_lazy, self.is_large = self.cell_size > QUAD, table.nbytes > CACHED_TABLE
        self.rule = read_rule(rule, 0)
        if self.rule.kind == FTRL:
            self.leader_l1, self.leader_l2, l1, l2 = l1, l2, 0, 0
        cdef int64_t intercept = (len(table) - 2) * self.stride
        self.upkeep = Upkeep(l1, l2, -log(decay) if decay else 0, is_scaled, intercept)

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

    cdef Floats published(self, Py_ssize_t k, const int64_t* offsets) noexcept nogil:
        cdef Cells cells
        cdef double forgetting = self.upkeep.forgetting, n_steps = self.tracks[k].n_steps
        self.gather(k, offsets, &cells)
        if forgetting == 0 or n_steps == 0:
            return cells.weight
        return cells.average / floats_of(-expm1(-forgetting * n_steps))  # it started at zero

    cdef inline inlined gather(
        self, Py_ssize_t k, const int64_t* offsets, Cells* cells
    ) noexcept nogil:
        cdef const char* table = self.table + k * self.cell_size
        cdef const Track* track = &self.tracks[k]
        gather_quads(table, offsets, &cells.weight)
        if self.is_lazy:
            catch_up(cells, table, offsets, &self.upkeep, &self.rule, track.clock, track.n_steps)

    def learn(self, Batches batches not None, objective, y, weights, raw, rates, bint is_repeat):
        """Take a step for each batch, and tell whether all numbers stayed finite.

        `y`, `weights` (or None) and `raw` have a row per visit. To `raw` are added the scores from
        before each step. `rates` has one entry, or one per batch. `objective` is a `Loss`, or a
        function from a slice of the visits to their gradient and hessian.
        """
        cdef Pass one_pass = Pass(self, batches, objective, is_repeat)
        cdef Block visits = Block(
            <double*>address(y), <double*>address(raw), <double*>address(weights),
            batches.n_visits, self.n_outputs,
        )
        if y.shape[1] != self.n_outputs:  # then no output has cells of y that could be unknown
            visits.y = visits.raw
        cdef const double* rate = <double*>address(rates)
        cdef bint has_schedule = len(rates) > 1
        with nogil:
            one_pass.run(visits, rate, has_schedule)
        return one_pass.is_finite()


@cython.final
cdef class Pass:
    """One call's walk over its batches."""

    cdef Learner model
    cdef Batches batch
    cdef Loss loss  # None if `derive` gives the derivatives
    cdef object derive, memory
    cdef Work work
    cdef Rule rule
    cdef Py_ssize_t room  # in vectors, for the columns of one output
    cdef double max_step, max_score
    cdef bint is_repeat, is_kinked, is_robust
    cdef bint has_diverged  # in a score
    cdef float cell_probe[LANES]  # zeros, until a cell that is not finite leaves a NaN

    def __init__(self, Learner model, Batches batch, objective, bint is_repeat):
        self.model, self.batch, self.rule, self.is_repeat = model, batch, model.rule, is_repeat
        if isinstance(objective, Loss):
            self.loss = objective
            self.max_step, self.is_kinked = self.loss.max_step, not isnan(self.loss.quantile)
            self.is_robust = self.is_kinked or isinstance(objective, Huber)
        else:
            self.derive, self.max_step = objective, INFINITY
        self.max_score = INFINITY if model.upkeep.is_scaled else MAX_SCORE
        self.room = min(batch.capacity, batch.X.n_columns + 1 + GROUP) // LANES
        self.allocate(model.n_outputs, batch.batch_size)

    cdef allocate(self, Py_ssize_t n_outputs, Py_ssize_t n_rows):
        cdef Py_ssize_t n_vectors = (5 * n_outputs + 1) * self.room + 1
        cdef Work* work = &self.work
        self.memory = np.empty(n_vectors * LANES // 2 + (2 * n_outputs + 3) * n_rows)
        cdef char* start = <char*>address(self.memory)
        work.cells = <Cells*>(start + -<size_t>start % sizeof(Floats))
        work.inverse_scales = <Floats*>(work.cells + n_outputs * self.room)
        work.by_column = work.inverse_scales + n_outputs * self.room
        work.gradient = <double*>(work.by_column + self.room)
        work.hessian = work.gradient + n_outputs * n_rows
        work.row_gradient = work.hessian + n_outputs * n_rows
        work.row_hessian = work.row_gradient + n_rows
        work.by_row = work.row_hessian + n_rows

    cdef int run(self, Block visits, const double* rates, bint has_schedule) except -1 nogil:
        cdef Py_ssize_t k, first = 0
        cdef Block rows
        while first < visits.n_rows:
            self.batch.load(first)
            rows = rows_of(visits, first, self.batch.n_rows)
            for k in range(rows.n_outputs):
                self.score(k, rows)
            if self.model.is_large:  # here, the wait overlaps the loss's long chain of arithmetic
                self.batch.fetch_ahead(first, self.model.table)
            self.differentiate(rows, first)
            for k in range(rows.n_outputs):
                self.update(k, rows, rates[0])
            first += rows.n_rows
            rates += has_schedule
        return 0

    cdef bint is_finite(self) noexcept:
        cdef int lane
        for lane in range(LANES):
            self.has_diverged |= isnan(self.cell_probe[lane])
        return not self.has_diverged

    cdef void score(self, Py_ssize_t k, Block rows) noexcept nogil:
        """Gather one output's cells, and add its scores to the rows' raw scores."""
        cdef Cells* cells = self.work.cells + k * self.room
        cdef Floats* inverse_scales = self.work.inverse_scales + k * self.room
        cdef Floats* weights = self.work.by_column
        cdef const Floats* peaks = <Floats*>self.batch.peaks
        cdef const int64_t* offsets = self.batch.offsets
        cdef Py_ssize_t i, v
        for v in range(self.batch.n_vectors):
            self.model.gather(k, offsets + v * LANES, &cells[v])
            if self.model.upkeep.is_scaled:
                inverse_scales[v] = rescale(&cells[v], peaks[v])
            weights[v] = cells[v].weight
        self.batch.multiply(weights, self.work.by_row)
        for i in range(rows.n_rows):
            (<double*>rows.raw)[i * rows.n_outputs + k] += self.work.by_row[i]
            self.has_diverged |= not fabs(self.work.by_row[i]) < self.max_score

    cdef int differentiate(self, Block rows, Py_ssize_t first) except -1 nogil:
        if self.loss is None:
            with gil:
                return self.call_derive(first, rows.n_rows)
        self.loss.derivatives(rows, self.work.gradient, self.work.hessian)
        self.loss.guard_hessian(rows, self.work.hessian)
        return 0

    cdef int call_derive(self, Py_ssize_t first, Py_ssize_t n_rows) except -1:
        cdef const double[:, ::1] gradient, hessian
        cdef Py_ssize_t i, k, n_outputs = self.model.n_outputs
        if not self.is_finite():
            raise FloatingPointError
        gradient, hessian = self.derive(slice(first, first + n_rows))
        for i in range(n_rows):
            for k in range(n_outputs):
                self.work.gradient[i * n_outputs + k] = gradient[i, k]
                self.work.hessian[i * n_outputs + k] = max(hessian[i, k], 0.0)
        return 0

    cdef void update(self, Py_ssize_t k, Block rows, double rate) noexcept nogil:
        """Step one output, unless none of its targets in the batch is known."""
        cdef Track* track = &self.model.tracks[k]
        cdef double weight = self.weigh_rows(k, rows)
        if weight == 0:
            return
        track.summed_weight += weight / rows.n_rows
        if not self.is_repeat or track.distinct_weight == 0:
            track.distinct_weight += weight
        if self.model.upkeep.is_scaled:
            rate = self.step_scaled(k, rate)
        else:
            rate = self.step_plain(k, rate)
        self.put_back(k)
        track.n_steps += 1
        if self.model.is_lazy:
            track.clock += rate * weight / track.distinct_weight

    cdef double weigh_rows(self, Py_ssize_t k, Block rows) noexcept nogil:
        """Take out one output's weighted derivatives, and return the weight of its known rows."""
        cdef Pace* pace = &self.model.tracks[k].pace
        cdef Py_ssize_t i, cell
        cdef double weight, gradient, hessian, residual, total = 0
        for i in range(rows.n_rows):
            cell, gradient, hessian = i * rows.n_outputs + k, 0, 0
            if not isnan(rows.y[cell]):
                weight = 1 if rows.weights == NULL else rows.weights[i]
                total += weight
                gradient = weight * self.work.gradient[cell]
                hessian = 0 if self.is_kinked else weight * self.work.hessian[cell]
                if self.is_robust:  # its slope is capped, so the residual tells how far to go
                    residual = tamed(pace, weight * (rows.y[cell] - rows.raw[cell]))
                    observe(pace, gradient, residual, weight)
                else:
                    observe(pace, gradient, gradient, hessian)
            self.work.row_gradient[i], self.work.row_hessian[i] = gradient, hessian
        return total

    cdef double step_plain(self, Py_ssize_t k, double rate) noexcept nogil:
        """Apply the rule to the batch's mean gradient. Return the rate per unit of its sum."""
        cdef Cells* cells = self.work.cells + k * self.room
        cdef Floats* gradient = self.work.by_column
        cdef const Track* track = &self.model.tracks[k]
        cdef Rule rule = self.rule
        cdef double share, per_row = 1.0 / self.batch.n_rows
        cdef Py_ssize_t v
        rule.rate = rate
        if rule.kind == FTRL:  # its linear term is a sum, which holds each row this many times
            share = track.summed_weight / track.distinct_weight
            rule.l1 += share * self.model.leader_l1
            rule.l2 += share * self.model.leader_l2 / 2
        self.batch.spread(self.work.row_gradient, per_row, gradient)
        for v in range(self.batch.n_vectors):
            apply_rule(
                &rule, gradient[v], &cells[v].weight, &cells[v].first, &cells[v].second,
                penalised(self.batch.offsets + v * LANES, &self.model.upkeep),
            )
        return rate * per_row

    cdef double step_scaled(self, Py_ssize_t k, double rate) noexcept nogil:
        """Go in Adagrad's direction for the scaled columns, as far as the pace says.

        Return the rate per unit of summed gradient.
        """
        cdef Work work = self.work
        cdef Cells* cells = work.cells + k * self.room
        cdef const Floats* inverse = work.inverse_scales + k * self.room
        cdef Floats* direction = work.by_column
        cdef Pace* pace = &self.model.tracks[k].pace
        cdef Rule rule = self.rule
        cdef Floats gradient, move
        cdef Py_ssize_t v, n_vectors = self.batch.n_vectors
        cdef double factor = gradient_factor(pace)
        rule.kind, rule.rate = ADAGRAD, 1  # as constants, so that no other rule is compiled here
        pace.norms += self.batch.squared_norm(inverse)
        self.batch.spread(work.row_gradient, factor, direction)
        for v in range(n_vectors):
            gradient, move = direction[v] * inverse[v], floats_of(0)
            apply_rule(&rule, gradient, &move, &cells[v].first, &cells[v].second, floats_of(0))
            direction[v] = move * inverse[v]
        self.batch.multiply(direction, work.by_row)
        rate *= reach(pace, self.max_step)
        rate = damped(rate, work.by_row, work.row_gradient, work.row_hessian, self.batch.n_rows)
        for v in range(n_vectors):
            cells[v].weight += floats_of(rate) * direction[v]
        return rate * factor

    cdef void put_back(self, Py_ssize_t k) noexcept nogil:
        cdef char* table = self.model.table + k * self.model.cell_size
        cdef const Cells* cells = self.work.cells + k * self.room
        cdef const int64_t* offsets = self.batch.offsets
        cdef double clock = self.model.tracks[k].clock, n_steps = self.model.tracks[k].n_steps
        cdef Floats probe = (<Floats*>self.cell_probe)[0]
        cdef Py_ssize_t v
        for v in range(self.batch.n_vectors):
            probe += floats_of(0) * (cells[v].weight + cells[v].first + cells[v].second)
            scatter_quads(table, offsets + v * LANES, &cells[v].weight)
        (<Floats*>self.cell_probe)[0] = probe
        if self.model.is_lazy:
            for v in range(self.batch.n_vectors):
                stamp(table, offsets + v * LANES, clock, n_steps)
