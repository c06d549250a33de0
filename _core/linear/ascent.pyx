"""Epochs of stochastic dual coordinate ascent.

`visits.pyx` chooses the rows, `steps.pxd` has what happens at a visit, and `pull.pyx` the weights.
Parts of the rows take their visits at once, in stretches between two snapshots. On a cluster each
worker has an ascent of its own rows, and the client takes the snapshots.
"""

cimport cython

from headwood._core.linear.lines cimport Lines
from headwood._core.linear.matrix cimport Matrix, checked_address
from headwood._core.linear.pull cimport Pull
from headwood._core.linear.steps cimport (
    BATCH,
    LEAST_TRAVEL,
    N_LINES,
    TRAVEL,
    Climb,
    claim_cells,
    step_batch,
)
from headwood._core.linear.visits cimport Visits
from headwood._core.losses.base cimport Loss
from headwood._core.memory cimport address, aligned_zeros
from headwood._core.threads cimport run_tasks

import numpy as np

from headwood._core.losses import Softmax

cdef enum:
    WIDE_BATCH = 4  # rows of several outputs
    SHORT_ROW = 64  # entries
    MANY_ROWS = 4096  # from which neither batches nor runs slow the convergence
    MAX_SNAPSHOTS = 16
    ENTRIES_PER_MERGE = 8  # visited for each line of weights merged, so that merging stays cheap
    PROBE_SPACING = 64
    MIN_PROBES = 400


@cython.final
cdef class Ascent:
    """The state of the ascent.

    Attributes
    ----------
    dual : ndarray of shape (n_rows, n_outputs)
        The dual variables, which are changed in place.
    pull : Pull
    n_parts : int
        Those that step at once, in all `n_shards` ascents if they have as many as this one.
    batch : int
        The rows of each part that step without seeing one another.
    n_visits : int
        Those of the last epoch.
    """

    cdef readonly object dual
    cdef readonly Pull pull
    cdef readonly Py_ssize_t n_parts, batch, n_visits
    cdef object keep_alive, bends
    cdef Loss loss
    cdef Climb shared  # what is the same for all parts
    cdef double[:, :, ::1] workspace
    cdef double[:, ::1] lags
    cdef Visits visits
    cdef Py_ssize_t n_entries
    cdef Py_ssize_t snapshot, n_snapshots  # of the epoch under way

    def __init__(
        self, Matrix X not None, Loss loss not None, y, row_weights, offset, dual, double l1,
        seed, bint is_narrow=False, Py_ssize_t n_shards=1,
    ):
        cdef Py_ssize_t n_rows = X.rows.n_rows, n_columns = X.rows.n_columns, width = y.shape[1]
        self.keep_alive, self.dual = (X, y, row_weights, offset), dual
        self.n_entries, self.loss = X.n_entries, loss
        n_parts = X.count_parts(min(X.n_entries + 16.0 * n_rows, 200.0 * n_rows), n_columns + 1)
        self.pull = Pull(n_columns, width, n_parts, l1, is_narrow)
        self.n_parts = n_parts * n_shards
        is_many = X.is_sparse and n_rows >= MANY_ROWS
        is_brief = is_many and X.n_entries < SHORT_ROW * n_rows
        in_runs = width == 1 and (is_brief or not X.is_sparse)  # neighbours share lines, or pages
        self.visits = Visits(n_rows, n_parts, seed, n_rows >= MANY_ROWS, in_runs)
        if width == 1:
            self.batch = BATCH if is_brief else 1
        else:
            self.batch = WIDE_BATCH if is_many and not isinstance(loss, Softmax) else 1
        self.workspace = aligned_zeros(
            (n_parts, N_LINES + 4, max(self.batch * self.pull.columns.lines.stride, BATCH))
        )
        self.lags = np.empty((len(self.visits.order), width))

        cdef Climb* shared = &self.shared
        shared.X, shared.l1, shared.n_parts = X.rows_without_ones(), l1, self.n_parts
        shared.y = <double*>checked_address(y, (n_rows, width))
        shared.row_weights = <double*>checked_address(row_weights, (n_rows,))
        shared.offset = <double*>checked_address(offset, (n_rows, width))
        shared.duals = <double*>checked_address(dual, (n_rows, width))
        shared.order, shared.rests = &self.visits.order[0], &self.visits.rests[0]
        shared.reaches = self.pull.columns.lines.reaches
        shared.stride = self.pull.columns.lines.stride
        shared.is_narrow = self.pull.columns.lines.is_narrow
        shared.line = self.workspace.shape[2]

    def damp(self, damping, double l2, frozen):
        """Change the damping of the pull."""
        self.pull.damp(damping, l2, frozen)

    def run_epoch(self, double caution, double restful, bends=None):
        """Visit the rows in random order.

        Parameters
        ----------
        caution : float
            Steps assume this many times a row's true curvature; `n_parts * batch` is always safe.
        restful : float
            A row rests if it moves by no more than this share of the last epoch's mean move.
        bends : ndarray of shape (n_rows, 1), optional
            Receives the curvature of the loss in each row that is visited.

        Returns
        -------
        ndarray of shape (2, n_outputs)
            Estimates of the loss and of the rows' part of the duality gap, during the epoch.
        """
        cdef Py_ssize_t snapshot
        self.begin_epoch(caution, restful, bends)
        self.n_snapshots = self.count_snapshots()
        self.pull.expect_snapshots(self.n_snapshots)
        with nogil:
            for snapshot in range(self.n_snapshots):
                self.take_stretch(snapshot)
        return self.sums()

    cpdef begin_epoch(self, double caution, double restful, bends):
        """Choose the visits of an epoch, and their order."""
        cdef Climb* shared = &self.shared
        shared.caution, shared.even_reach = caution, self.pull.even_reach
        shared.intercept_reach = self.pull.intercepts.lines.reaches[0]
        shared.bends = <double*>checked_address(bends, (shared.X.n_rows, 1))
        self.bends = bends
        with nogil:
            self.clear_sums(restful)
            self.n_visits = self.visits.deal()
            self.space_probes()

    def run_stretch(self, pull, Py_ssize_t snapshot, Py_ssize_t n_snapshots):
        """Take a shard's steps from a given pull up to a snapshot, and return its copy's change."""
        if not 0 <= snapshot < n_snapshots:
            raise ValueError(f"An epoch of {n_snapshots} stretches has no stretch {snapshot}.")
        self.pull.set(pull)
        before, self.n_snapshots = self.pull.get(), n_snapshots  # as the pull has rounded it
        with nogil:
            self.take_stretch(snapshot)
        return self.pull.get() - before

    cpdef sums(self):
        """Return what `run_epoch` does, for the epoch so far."""
        cdef Py_ssize_t line, k
        cdef double[:, ::1] sums = np.empty((TRAVEL, self.pull.n_outputs))
        for line in range(TRAVEL):
            for k in range(self.pull.n_outputs):
                sums[line, k] = self.total(line, k)
        return sums.base

    def witness(self):
        """Return a copy of the dual variables that best certify the last epoch's weights.

        Under damping these are their mean over the snapshots, and otherwise the latest.
        """
        witness = self.dual.copy()
        cdef double* cells = <double*>address(witness)
        cdef Py_ssize_t part, first, visit, k, width = self.pull.n_outputs
        with nogil:
            for part in range(self.pull.n_parts if self.keeps_lags() else 0):
                first = self.visits.first(part)
                for visit in range(first, first + self.visits.counts[part]):
                    for k in range(width):
                        cells[self.shared.order[visit] * width + k] -= self.lags[visit, k]
        return witness

    cdef void take_stretch(self, Py_ssize_t snapshot) noexcept nogil:
        self.snapshot = snapshot
        run_tasks(climb_task, <void*>self, self.pull.n_parts, self.pull.n_parts)
        run_tasks(merge_task, <void*>self, self.pull.n_parts, self.pull.n_parts)

    cdef inline bint keeps_lags(self) noexcept nogil:
        return self.n_snapshots > 1 and not self.shared.even_reach

    cdef double total(self, Py_ssize_t line, Py_ssize_t output) noexcept nogil:
        """Add up one output's sums over the parts, and over the places in a batch."""
        cdef Py_ssize_t part, place
        cdef double result = 0
        for part in range(self.pull.n_parts):
            for place in range(self.batch):
                result += self.workspace[part, line, place * self.pull.n_outputs + output]
        return result

    cdef void clear_sums(self, double restful) noexcept nogil:
        cdef Py_ssize_t k, place
        cdef double least
        for k in range(self.pull.n_outputs):
            least = restful * self.total(TRAVEL, k) / self.shared.X.n_rows
            for place in range(self.batch):
                self.workspace[:, LEAST_TRAVEL, place * self.pull.n_outputs + k] = least
        self.workspace[:, :LEAST_TRAVEL] = 0

    cdef void space_probes(self) noexcept nogil:
        """Choose how often the loss is measured, so that the estimate has enough rows."""
        cdef Py_ssize_t spacing = PROBE_SPACING * self.batch
        while spacing > self.batch and self.n_visits * self.batch < MIN_PROBES * spacing:
            spacing >>= 1
        self.shared.probe_mask = spacing - 1

    cdef Py_ssize_t count_snapshots(self) noexcept nogil:
        cdef double n_entries = <double>self.n_entries * self.n_visits / self.shared.X.n_rows
        cdef double count = n_entries / ENTRIES_PER_MERGE / (self.shared.X.n_columns + 1)
        return max(1, min(<Py_ssize_t>count, <Py_ssize_t>MAX_SNAPSHOTS, self.n_visits // 128))

    cdef void climb(self, int part) noexcept nogil:
        """Take the steps of a part's next stretch."""
        cdef Py_ssize_t snapshot = self.snapshot, count = self.n_snapshots
        cdef Py_ssize_t first = self.visits.first(part), n_visits = self.visits.counts[part]
        cdef Py_ssize_t visit = first + n_visits * snapshot // count
        cdef Py_ssize_t stop = first + n_visits * (snapshot + 1) // count
        cdef Py_ssize_t width = self.pull.n_outputs
        cdef Climb on = self.shared
        cdef Lines columns = self.pull.columns.lines, intercepts = self.pull.intercepts.lines
        on.pull = <double*>(columns.copies + part * columns.copy_size)
        on.intercepts = <double*>(intercepts.copies + part * intercepts.copy_size)
        on.work = &self.workspace[part, 0, 0]
        on.end, on.lag = first + n_visits, snapshot * (snapshot + 1.0) / (count * (count + 1.0))
        on.lags = &self.lags[visit, 0] if self.keeps_lags() else NULL
        if self.pull.n_parts > 1:  # other cores wrote to this copy; a stream fetches it fastest
            claim_cells(on.pull, min(columns.copy_size, 1 << 20) // sizeof(double))
        if width > 1:
            climb_outputs(on, self.loss, visit, stop, self.batch, width)
            return
        cdef Py_ssize_t n_batched = (stop - visit) // BATCH * BATCH if self.batch > 1 else 0
        climb_batches(on, self.loss, visit, visit + n_batched)
        if on.lags != NULL:
            on.lags += n_batched
        climb_rows(on, self.loss, visit + n_batched, stop)


# Each loop is compiled for its own shape of batch.


cdef void climb_outputs(
    Climb on, Loss loss, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t batch, Py_ssize_t width
) noexcept nogil:
    on.stride = max(on.stride, 2)
    while start < stop:
        step_batch(&on, loss, start, min(batch, stop - start), max(width, 2))
        start += batch


cdef void climb_batches(Climb on, Loss loss, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t batch
    on.stride, on.line, on.is_narrow = 1, BATCH, False
    for batch in range((stop - start) // BATCH):
        step_batch(&on, loss, start + batch * BATCH, BATCH, 1)


cdef void climb_rows(Climb on, Loss loss, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t visit
    on.stride, on.line, on.is_narrow = 1, BATCH, False
    for visit in range(start, stop):
        step_batch(&on, loss, visit, 1, 1)


cdef void climb_task(void* ascent, Py_ssize_t part, int thread) noexcept nogil:
    (<Ascent>ascent).climb(part)


cdef void merge_task(void* ascent, Py_ssize_t part, int thread) noexcept nogil:
    (<Ascent>ascent).pull.merge_share(part, (<Ascent>ascent).snapshot)
