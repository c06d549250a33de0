"""Epochs of stochastic dual coordinate ascent, on the problem with a proximal term.

The term is `damping[j] / 2 * (w[j] - centre[j])**2`. The invariant between epochs is

    pull = X.T @ (row_weights * dual) + damping * centre,

and the weights that go with it are `reach * shrunk(pull, l1)`, with `reach = 1 / (l2 + damping)`.
The intercept is the last line: it has damping but no penalty. A column of zero reach stays zero.

Each thread owns a copy of `pull` and a share of the rows. It multiplies its own changes by the
number of threads, in place of those it cannot see, and the copies are averaged several times an
epoch (CoCoA+: Ma et al. 2015). The mean of those snapshots becomes the next centre.

A dual step is one long chain of dependent arithmetic. With one output and short rows, a batch of
rows is therefore scored first, and stepped together in one vector.
"""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from headwood._core.fetch cimport prefetch_bytes
from headwood._core.linear.matrix cimport Matrix, checked_address
from headwood._core.linear.rows cimport (
    MEASURE,
    MEASURE_SCALED,
    MEASURE_SHRUNK,
    SCATTER,
    Operands,
    Row,
    apply,
    prefetch_row,
    row_at,
    shrunk,
    stride_for,
)
from headwood._core.losses.base cimport Block, Loss
from headwood._core.memory cimport aligned_zeros
from headwood._core.random cimport below, hash64
from headwood._core.rows cimport Rows
from headwood._core.simd cimport inlined, outlined, prefetch, prefetch_to_write
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    ROWS_AHEAD = 4  # or two batches
    BATCH = 8
    RUN = 8  # neighbouring rows whose dual variables share a cache line
    SHORT_ROW = 64  # entries
    MANY_ROWS = 4096  # from which neither batches nor runs slow the convergence
    MAX_SNAPSHOTS = 16
    ENTRIES_PER_MERGE = 8  # visited for each line of weights merged, so that merging stays cheap
    LONGEST_REST = 3  # a row that does not move is visited every 2, 4, then 2**3 epochs
    PROBE_SPACING = 64
    MIN_PROBES = 400

cdef enum:  # lines of a thread's workspace; the first three are sums over an epoch
    LOSS, ROW_GAP, DRIFT, Y, RAW, CURVATURE, DUAL, CHANGE, GAPS, N_LINES = GAPS + 3

cdef struct Stretch:  # the visits between two snapshots
    Py_ssize_t start
    Py_ssize_t stop
    Py_ssize_t end  # of the part's visits in this epoch
    double lag  # the share of the epoch's mean that was taken before them


@cython.final
cdef class Ascent:
    """The state of the ascent. Set `centre`, `add_pull` if the duals are not zero, then `damp`.

    Attributes
    ----------
    dual : ndarray of shape (n_rows, n_outputs)
        The dual variables, which are changed in place.
    mean_dual : ndarray of shape (n_rows, n_outputs)
        Their mean over the last epoch's snapshots, which matches `centre`. It is kept up only
        while columns differ in reach: without damping, the latest duals certify better.
    centre : ndarray of shape (n_columns + 1, n_outputs)
    n_parts, batch : int
        The copies of `pull`, and the rows of each that step without seeing one another.
    """

    cdef readonly object dual, mean_dual, centre
    cdef readonly int n_parts
    cdef readonly Py_ssize_t batch
    cdef readonly Py_ssize_t n_visits
    cdef object keep_alive
    cdef Loss loss
    cdef Rows X
    cdef const double* y
    cdef const double* row_weights
    cdef const double* offset
    cdef double[:, ::1] duals, mean_duals, centres, mean_pull
    cdef double[:, :, ::1] pulls, workspace
    cdef double[::1] dampings, reaches
    cdef uint32_t[::1] order, runs
    cdef Py_ssize_t[::1] counts  # of each part's visits
    cdef uint8_t[::1] rests
    cdef Py_ssize_t n_outputs, stride, n_entries, n_epochs, probe_mask, run
    cdef Py_ssize_t snapshot, n_snapshots  # of the epoch under way
    cdef uint64_t seed
    cdef double l1, caution
    cdef double even_reach  # that of every column, or zero if they differ

    def __init__(
        self, Matrix X not None, Loss loss not None, y, row_weights, offset, dual, double l1, seed
    ):
        cdef Py_ssize_t n_rows = X.rows.n_rows, n_lines = X.rows.n_columns + 1
        if n_rows >= 2**32:
            raise ValueError(f"X has {n_rows} rows; the limit is 2**32 - 1.")
        self.keep_alive = X, y, row_weights, offset
        self.X, self.n_entries, self.loss, self.l1, self.seed = X.rows, X.n_entries, loss, l1, seed
        self.n_outputs, self.stride = y.shape[1], stride_for(y.shape[1])
        shape = (n_rows, self.n_outputs)
        self.y = <double*>checked_address(y, shape)
        self.row_weights = <double*>checked_address(row_weights, shape[:1])
        self.offset = <double*>checked_address(offset, shape)
        checked_address(dual, shape)
        self.duals = self.dual = dual
        self.mean_duals = self.mean_dual = dual.copy()
        self.n_parts = X.count_parts(min(X.n_entries + 16.0 * n_rows, 200.0 * n_rows), n_lines)
        # The copies lie apart: one's intercept must not share a cache line with the next.
        self.pulls = aligned_zeros((self.n_parts, (n_lines + 39) // 8 * 8, self.stride))
        self.centres = aligned_zeros((n_lines, self.stride))
        self.mean_pull = aligned_zeros((n_lines, self.stride))
        self.centre = self.centres.base[:, :self.n_outputs]
        self.dampings, self.reaches = np.zeros(n_lines), np.zeros(n_lines)
        self.workspace = aligned_zeros((self.n_parts, N_LINES + 4, max(self.stride, BATCH)))
        is_brief = X.is_sparse and n_rows >= MANY_ROWS and X.n_entries < SHORT_ROW * n_rows
        self.run = RUN if is_brief else 1
        self.batch = BATCH if is_brief and self.n_outputs == 1 else 1
        self.runs = np.empty((n_rows - 1) // self.run + 1, dtype=np.uint32)
        self.order = np.empty(len(self.runs) * self.run, dtype=np.uint32)
        self.counts = np.empty(self.n_parts, dtype=np.intp)
        self.rests = np.zeros(n_rows, dtype=np.uint8)

    def add_pull(self, pull):
        self.pulls.base[:, :len(pull), :self.n_outputs] += pull

    def damp(self, const double[::1] damping, double l2, frozen):
        """Change the damping, and keep the invariant. The `frozen` lines get no reach."""
        cdef Py_ssize_t j, k, p, n_columns = self.X.n_columns
        cdef double change, stiffness
        cdef bint is_even = min(frozen, default=n_columns) == n_columns
        checked_address(damping.base, (n_columns + 1,))
        with nogil:
            for j in range(n_columns + 1):
                stiffness = damping[j] + (l2 if j < n_columns else 0)
                self.reaches[j] = 1 / stiffness if stiffness > 0 else 0
                is_even &= damping[j] == 0 or j == n_columns
                change, self.dampings[j] = damping[j] - self.dampings[j], damping[j]
                for p in range(self.n_parts if change else 0):
                    for k in range(self.stride):
                        self.pulls[p, j, k] += change * self.centres[j, k]
        self.even_reach = 1 / l2 if is_even and l2 else 0
        for line in frozen:
            self.reaches.base[line] = 0

    def run_epoch(self, double caution):
        """Visit the rows in random order, and move the centre.

        Steps assume `caution` times a row's true curvature; `n_parts * batch` is always safe.

        Returns, for each output, estimates of the loss and of the rows' part of the duality gap
        as they were during the epoch, and the squared length of `damping * (the centre's move)`.
        """
        cdef Py_ssize_t snapshot, n_snapshots, n_lines = self.X.n_columns + 1
        self.caution = caution
        self.workspace[:, :Y] = 0
        with nogil:
            self.shuffle()
            run_tasks(list_task, <void*>self, self.n_parts, self.n_parts)
            self.count_visits()
            n_snapshots = <Py_ssize_t>(
                <double>self.n_entries * self.n_visits / self.X.n_rows / ENTRIES_PER_MERGE / n_lines
            )
            n_snapshots = max(1, min(n_snapshots, <Py_ssize_t>MAX_SNAPSHOTS, self.n_visits // 128))
            for snapshot in range(n_snapshots):
                self.snapshot, self.n_snapshots = snapshot, n_snapshots
                run_tasks(climb_task, <void*>self, self.n_parts, self.n_parts)
                run_tasks(merge_task, <void*>self, self.n_parts, self.n_parts)
        self.n_epochs += 1
        return self.workspace.base[:, :Y, :self.n_outputs].sum(axis=0)

    cdef void shuffle(self) noexcept nogil:
        """Shuffle the runs (Fisher and Yates). Parts that kept their rows would converge slower."""
        cdef uint64_t key = hash64(self.seed, self.n_epochs)
        cdef uint32_t* runs = &self.runs[0]
        cdef Py_ssize_t i, place
        for i in range(self.runs.shape[0]):
            place = below(hash64(key, i), i + 1)
            runs[i] = runs[place]
            runs[place] = i

    cdef void list_visits(self, int part) noexcept nogil:
        """List a part's rows that are not resting.

        Runs are interleaved, so that the rows of a batch are not neighbours, which may be alike.
        """
        cdef Py_ssize_t first = self.first_run(part), n_runs = self.first_run(part + 1) - first
        cdef Py_ssize_t i, place, group, within, count = 0, run = self.run, epoch = self.n_epochs
        cdef uint32_t* runs = &self.runs[first]
        cdef uint32_t* order = &self.order[first * run]
        cdef const uint8_t* rests = &self.rests[0]
        for group in range((n_runs + BATCH - 1) // BATCH):
            for within in range(run):
                for place in range(group * BATCH, min((group + 1) * BATCH, n_runs)):
                    i = order[count] = runs[place] * run + within
                    if i < self.X.n_rows:
                        count += (runs[place] + epoch) & ((1 << rests[i]) - 1) == 0
        self.counts[part] = count

    cdef void count_visits(self) noexcept nogil:
        cdef int part
        self.n_visits, self.probe_mask = 0, PROBE_SPACING - 1
        for part in range(self.n_parts):
            self.n_visits += self.counts[part]
        while self.probe_mask and self.n_visits < MIN_PROBES * (self.probe_mask + 1):
            self.probe_mask >>= 1

    cdef inline Py_ssize_t first_run(self, int part) noexcept nogil:
        return self.runs.shape[0] * part // self.n_parts

    cdef Stretch stretch(self, int part, Py_ssize_t snapshot, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t first = self.first_run(part) * self.run, n_visits = self.counts[part]
        return Stretch(
            first + n_visits * snapshot // count,
            first + n_visits * (snapshot + 1) // count,
            first + n_visits,
            snapshot * (snapshot + 1.0) / (count * (count + 1.0)),
        )

    cdef void climb(self, int part) noexcept nogil:
        cdef Stretch stretch = self.stretch(part, self.snapshot, self.n_snapshots)
        if self.n_parts > 1:  # other cores wrote to this copy; a stream fetches it fastest
            claim_cells(&self.pulls[part, 0, 0], min(self.pulls.shape[1] * self.stride, 1 << 17))
        if self.n_outputs == 1:
            climb(self, part, stretch, 1, 1)
        else:
            climb(self, part, stretch, self.n_outputs, max(self.stride, 2))

    cdef void merge(self, int part, Py_ssize_t snapshot, Py_ssize_t count) noexcept nogil:
        """Average some lines of the copies, and add them to a mean that favours late snapshots."""
        cdef Py_ssize_t n_lines = self.X.n_columns + 1, p, i
        cdef Py_ssize_t size = self.pulls.shape[1] * self.stride
        cdef Py_ssize_t start = n_lines * part // self.n_parts
        cdef Py_ssize_t end = n_lines * (part + 1) // self.n_parts
        cdef Py_ssize_t stop, first, last
        cdef double* pull = &self.pulls[0, 0, 0]
        cdef double* mean = &self.mean_pull[0, 0]
        cdef double share = 1.0 / self.n_parts, newest = 2 / (snapshot + 2.0)
        while start < end:  # in pieces that stay in the cache from one loop to the next
            stop = min(end, start + 1 + 512 // self.stride)
            first, last = start * self.stride, stop * self.stride
            for p in range(1, self.n_parts):
                for i in range(first, last):
                    pull[i] += pull[p * size + i]
            if self.n_parts > 1:
                for i in range(first, last):
                    pull[i] *= share
            if count > 1:
                for i in range(first, last):
                    mean[i] = (1 - newest) * mean[i] + newest * pull[i]
            if snapshot == count - 1 and self.stride == 1:
                recentre(self, part, start, stop, mean if count > 1 else pull, 1)
            elif snapshot == count - 1:
                recentre(self, part, start, stop, mean if count > 1 else pull, self.stride)
            for p in range(1, self.n_parts):
                for i in range(first, last):
                    pull[p * size + i] = pull[i]
            start = stop


cdef void list_task(void* ascent, Py_ssize_t part, int thread) noexcept nogil:
    (<Ascent>ascent).list_visits(part)


cdef void climb_task(void* ascent, Py_ssize_t part, int thread) noexcept nogil:
    (<Ascent>ascent).climb(part)


cdef void merge_task(void* ascent, Py_ssize_t part, int thread) noexcept nogil:
    (<Ascent>ascent).merge(part, (<Ascent>ascent).snapshot, (<Ascent>ascent).n_snapshots)


cdef inline inlined recentre(
    Ascent self, int part, Py_ssize_t start, Py_ssize_t stop, const double* mean, Py_ssize_t stride
) noexcept nogil:
    """Move some lines of the centre to the weights that go with the mean pull."""
    cdef Py_ssize_t j, k, cell
    cdef double* pull = &self.pulls[0, 0, 0]
    cdef double* centre = &self.centres[0, 0]
    cdef double* drift = &self.workspace[part, DRIFT, 0]
    cdef double weight, push, reach, damping, is_penalised, l1 = self.l1
    if self.even_reach and stop <= self.X.n_columns:  # nothing is damped
        reach = self.even_reach
        for cell in range(start * stride, stop * stride):
            centre[cell] = reach * shrunk(mean[cell], l1)
        return
    for j in range(start, stop):
        reach, damping, is_penalised = self.reaches[j], self.dampings[j], j < self.X.n_columns
        for k in range(stride):
            cell = j * stride + k
            weight = reach * shrunk(mean[cell], l1 * is_penalised)
            push = damping * (weight - centre[cell])
            centre[cell] = weight
            pull[cell] += push
            drift[k] += is_penalised * push * push


cdef inline inlined climb(
    Ascent self, int part, Stretch stretch, Py_ssize_t width, Py_ssize_t stride
) noexcept nogil:
    """Take one step in the dual variables of each row of a stretch."""
    cdef Py_ssize_t b, count, visit = stretch.start, line = self.workspace.shape[2]
    cdef double* work = &self.workspace[part, 0, 0]
    cdef Operands pull = Operands(
        &self.pulls[part, 0, 0], stride, work + CHANGE * line, &self.reaches[0], self.l1, 0
    )
    while visit < stretch.stop:
        count = min(self.batch, stretch.stop - visit)
        for b in range(count):
            look_ahead(self, visit + b, stretch.end, width)
            load(self, visit + b, pull, width, work + b, line)
        self.loss.ascend(Block(work + Y * line, work + RAW * line, NULL, count, width),
                         work + CURVATURE * line, work + DUAL * line, work + GAPS * line)
        for b in range(count):
            commit(self, visit + b, pull, width, work, b, line, stretch.lag)
        visit += count


cdef inline inlined load(
    Ascent self, Py_ssize_t visit, Operands pull, Py_ssize_t width, double* cells, Py_ssize_t line
) noexcept nogil:
    """Write what a row's step needs to its `cells` in each line of the workspace."""
    cdef Py_ssize_t k, i = self.order[visit]
    cdef double curvature, weight = 1 if self.row_weights == NULL else self.row_weights[i]
    cdef double* raw = cells + RAW * line
    cdef const double* dual = &self.duals[i, 0]
    score(self, row_at(&self.X, i), pull, width, raw, &curvature)
    curvature *= self.caution * weight
    if self.offset != NULL:
        for k in range(width):
            raw[k] += self.offset[i * width + k]
    for k in range(width):
        cells[Y * line + k] = self.y[i * width + k]
    for k in range(width):
        cells[CURVATURE * line + k], cells[DUAL * line + k] = curvature, dual[k]


cdef inline inlined commit(
    Ascent self, Py_ssize_t visit, Operands pull, Py_ssize_t width, double* work, Py_ssize_t place,
    Py_ssize_t line, double lag
) noexcept nogil:
    """Keep the new dual variables at a row's `place` in the batch, and add their change to pull."""
    cdef Py_ssize_t k, n_moved = 0, i = self.order[visit]
    cdef const double* y = work + Y * line + place
    cdef const double* gaps = work + GAPS * line + place
    cdef double* stepped = work + DUAL * line + place
    cdef double* dual = &self.duals[i, 0]
    cdef double* change = pull.cells
    cdef double* intercept = pull.table + self.X.n_columns * pull.stride
    cdef double weight = 1 if self.row_weights == NULL else self.row_weights[i]
    cdef double importance = weight * (1 << self.rests[i])
    for k in range(width):
        work[ROW_GAP * line + k] += 0 if isnan(y[k]) else importance * gaps[k]
    if visit & self.probe_mask == 0:
        probe(self.loss, Block(y, work + RAW * line + place, NULL, 1, width),
              importance * (self.probe_mask + 1), change, work + LOSS * line)
    for k in range(width):
        change[k] = 0 if isnan(y[k]) else stepped[k] - dual[k]
        n_moved += change[k] != 0
    for k in range(width):
        dual[k] = 0 if isnan(y[k]) else stepped[k]
    if not self.even_reach:
        for k in range(width):
            self.mean_duals[i, k] = dual[k] - lag * change[k]
    if not n_moved:
        self.rests[i] += self.rests[i] < LONGEST_REST
        return
    if self.rests[i]:  # threads share these cache lines, so write only when it matters
        self.rests[i] = 0
    weight *= self.n_parts
    for k in range(width):
        change[k] *= weight
        intercept[k] += change[k]
    apply(SCATTER, row_at(&self.X, i), &pull)


cdef inline inlined look_ahead(
    Ascent self, Py_ssize_t visit, Py_ssize_t end, Py_ssize_t width
) noexcept nogil:
    """Ask for all that a later visit reads, and for the addresses that a yet later one needs."""
    cdef Py_ssize_t ahead = max(2 * self.batch, ROWS_AHEAD)
    if visit + 3 * ahead >= end:
        return
    cdef Py_ssize_t i = self.order[visit + 2 * ahead]
    if self.X.chosen != NULL:
        prefetch(self.X.chosen + self.order[visit + 3 * ahead])
        i = self.X.chosen[i]
    prefetch(self.X.pointer + i * self.X.index_size)
    i = self.order[visit + ahead]
    prefetch_row(&self.X, i)
    prefetch_bytes(self.y + i * width, 1 + (width - 1) * sizeof(double))
    claim_cells(&self.duals[i, 0], width)
    if not self.even_reach:
        claim_cells(&self.mean_duals[i, 0], width)
    if self.row_weights != NULL:
        prefetch(self.row_weights + i)


cdef inline inlined claim_cells(double* cells, Py_ssize_t count) noexcept nogil:
    """Ask for cells that are about to be written."""
    cdef Py_ssize_t line
    for line in range((count + 6) // 8):
        prefetch_to_write(cells + 8 * line)
    prefetch_to_write(cells + count - 1)


cdef inline inlined score(
    Ascent self, Row row, Operands pull, Py_ssize_t width, double* raw, double* curvature
) noexcept nogil:
    """Write a row's raw scores, and its squared length as `reach` measures it."""
    cdef double factor = 1, intercept_reach = pull.scales[self.X.n_columns]
    cdef const double* intercept = pull.table + self.X.n_columns * pull.stride
    cdef Py_ssize_t k
    pull.cells = raw
    if pull.threshold:
        apply(MEASURE_SHRUNK, row, &pull)
    elif self.even_reach:
        apply(MEASURE, row, &pull)
        factor = self.even_reach
    else:
        apply(MEASURE_SCALED, row, &pull)
    curvature[0] = factor * pull.length + intercept_reach
    for k in range(width):
        raw[k] = factor * raw[k] + intercept_reach * intercept[k]


cdef outlined probe(
    Loss loss, Block row, double weight, double* scratch, double* estimate
) noexcept nogil:
    """Add a row's loss to the epoch's estimate."""
    cdef Py_ssize_t k
    loss.values(row, scratch)
    for k in range(row.n_outputs):
        estimate[k] += 0 if isnan(row.y[k]) else weight * scratch[k]
