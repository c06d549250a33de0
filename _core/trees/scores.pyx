"""The raw scores of a set of rows, kept up to date as trees are added."""

cimport cython
from libc.stdint cimport uint32_t

from headwood._core.elementary cimport log1p, total
from headwood._core.losses.base cimport n_cells, rows_of, weigh
from headwood._core.memory cimport address
from headwood._core.simd cimport inlined
from headwood._core.threads cimport run_tasks
from headwood._core.trees.partition cimport Partition

import numpy as np

cdef enum:
    BLOCK_CELLS = 512
    UPDATED_ROWS = 1024  # at a time
    TAMED_FROM = 3  # nats above the mean

cdef struct Update:
    double* raw
    Py_ssize_t n_rows
    Py_ssize_t n_outputs
    const uint32_t* leaves
    const double* steps
    Py_ssize_t width

cdef struct Summing:
    void* scores
    Py_ssize_t step  # in rows, from block to block
    double* sums  # of each block's losses and weights


@cython.final
cdef class Scores:
    """A view of C-ordered float64 `raw`, with its targets and weights (or None).

    `loss` is None for a head that computes its own loss.
    """

    def __init__(self, Loss loss, y, raw, weights, int n_threads):
        self.loss, self.n_threads, self.memory = loss, n_threads, Memory()
        self.block.y = <double*>self.memory.hold(y, np.float64)
        self.block.raw = <double*>self.memory.hold(raw, np.float64)
        if weights is not None:
            self.block.weights = <double*>self.memory.hold(weights, np.float64)
        self.block.n_rows, self.block.n_outputs = raw.shape
        self.block_rows = max(1, BLOCK_CELLS // self.block.n_outputs)
        self.buffers = <double*>self.memory.zeros(
            2 * n_threads * max(BLOCK_CELLS, self.block.n_outputs) * sizeof(double)
        )

    def add(self, Partition partition, values, Py_ssize_t first_output, double weight):
        """Add `weight` times the row of `values` for each row's leaf, from `first_output` on."""
        weighted = np.empty_like(values)
        cdef const double* given = <double*>address(values)
        cdef double* steps = <double*>address(weighted)
        cdef Py_ssize_t i
        for i in range(<Py_ssize_t>values.size):
            steps[i] = weight * given[i]
        cdef Update update = Update(<double*>self.block.raw + first_output, self.block.n_rows,
                                    self.block.n_outputs, partition.leaves, steps, values.shape[1])
        with nogil:
            run_tasks(update_rows, &update, (update.n_rows - 1) // UPDATED_ROWS + 1, self.n_threads)

    def mean_loss(self, Py_ssize_t max_cells=0):
        """Return the weighted mean loss, of evenly spread blocks if there are over `max_cells`."""
        cdef Py_ssize_t i, step = self.block_rows
        if max_cells:
            step *= (n_cells(self.block) - 1) // max_cells + 1
        cdef Py_ssize_t n_blocks = (self.block.n_rows - 1) // step + 1
        sums = np.empty(2 * n_blocks)  # one pair per block, so that threads do not matter
        cdef Summing job = Summing(<void*>self, step, <double*>address(sums))
        cdef double loss = 0, weight = 0
        with nogil:
            run_tasks(sum_block, &job, n_blocks, self.n_threads if n_blocks > 4 else 1)
        for i in range(n_blocks):
            loss, weight = loss + job.sums[2 * i], weight + job.sums[2 * i + 1]
        return loss / weight

    def tamed_loss(self):
        """Return the mean of log likelihoods, of which those far above it count logarithmically."""
        cdef Py_ssize_t i, k, n_rows = self.block.n_rows, width = self.block.n_outputs
        memory = np.empty(n_cells(self.block))
        cdef double* losses = <double*>address(memory)
        cdef double weight, loss, limit, summed = 0, total_weight = 0, excess = 0
        self.loss.values(self.block, losses)
        for i in range(n_rows):
            weight, loss = 1 if self.block.weights == NULL else self.block.weights[i], 0
            for k in range(width):
                loss += losses[i * width + k]
            losses[i], summed, total_weight = loss, summed + weight * loss, total_weight + weight
        limit = summed / total_weight + TAMED_FROM
        for i in range(n_rows):
            if losses[i] > limit:
                weight = 1 if self.block.weights == NULL else self.block.weights[i]
                excess += weight * (losses[i] - limit - log1p(losses[i] - limit))
        return (summed - excess) / total_weight

    def derivatives(self):
        """Return the weighted gradients and hessians that trees grow on."""
        both = np.empty((2, self.block.n_rows, self.block.n_outputs))
        cdef double* gradient = <double*>address(both)
        differentiate(self.loss, self.block, gradient, gradient + n_cells(self.block))
        return both

    def recentre(self, Py_ssize_t first_output, Py_ssize_t stop_output, double[::1] moved):
        """Move some outputs of all rows by one Newton step each, and add the steps to `moved`."""
        both = self.derivatives()
        cdef const double* gradient = <double*>address(both)
        cdef const double* hessian = gradient + n_cells(self.block)
        cdef Py_ssize_t i, k, width = self.block.n_outputs
        cdef double slope, bend
        for k in range(first_output, stop_output):
            slope, bend = 0, 1e-300
            for i in range(self.block.n_rows):
                slope, bend = slope + gradient[i * width + k], bend + hessian[i * width + k]
            for i in range(self.block.n_rows):
                (<double*>self.block.raw)[i * width + k] -= slope / bend
            moved[k] -= slope / bend

    cdef double* buffer(self, int thread, int which) noexcept nogil:
        """Return one of a thread's two buffers, each of which holds a block's cells."""
        return self.buffers + (2 * thread + which) * max(BLOCK_CELLS, self.block.n_outputs)


cdef void differentiate(Loss loss, Block block, double* gradient, double* hessian) noexcept nogil:
    loss.derivatives(block, gradient, hessian)
    loss.guard_hessian(block, hessian)
    weigh(block, gradient)
    weigh(block, hessian)


cdef void update_rows(void* context, Py_ssize_t block, int thread) noexcept nogil:
    cdef Update update = (<Update*>context)[0]
    if update.width == 1:
        add_steps(update, block * UPDATED_ROWS, 1)
    else:
        add_steps(update, block * UPDATED_ROWS, update.width)


cdef inline inlined add_steps(Update update, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef const double* step
    for i in range(first, min(first + UPDATED_ROWS, update.n_rows)):
        step = update.steps + update.leaves[i] * width
        for k in range(width):
            update.raw[i * update.n_outputs + k] += step[k]


cdef void sum_block(void* context, Py_ssize_t number, int thread) noexcept nogil:
    cdef Summing job = (<Summing*>context)[0]
    cdef Block block = rows_of((<Scores>job.scores).block, number * job.step,
                               (<Scores>job.scores).block_rows)
    cdef double* cells = (<Scores>job.scores).buffer(thread, 0)
    cdef double* sums = job.sums + 2 * number
    (<Scores>job.scores).loss.values(block, cells)
    weigh(block, cells)
    sums[0] = total(cells, n_cells(block))
    sums[1] = block.n_rows if block.weights == NULL else total(block.weights, block.n_rows)
