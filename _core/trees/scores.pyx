"""The raw scores of a set of rows, kept up to date as trees are added."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport uint32_t

from headwood._core.losses.base cimport n_cells, rows_of, weigh
from headwood._core.memory cimport address
from headwood._core.simd cimport inlined
from headwood._core.trees.partition cimport Partition

import numpy as np

cdef enum:
    BLOCK_CELLS = 512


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
        cdef double* raw = <double*>self.block.raw + first_output
        cdef Py_ssize_t i, width = values.shape[1], n_outputs = self.block.n_outputs
        cdef Py_ssize_t first, stop
        cdef int shard
        for i in range(<Py_ssize_t>values.size):
            steps[i] = weight * given[i]
        for shard in prange(partition.n_shards, nogil=True, num_threads=partition.n_shards):
            first, stop = partition.first_row(shard), partition.first_row(shard + 1)
            if width == 1:
                add_steps(raw, n_outputs, partition.leaves, first, stop, steps, 1)
            else:
                add_steps(raw, n_outputs, partition.leaves, first, stop, steps, width)

    def mean_loss(self, Py_ssize_t max_cells=0):
        """Return the weighted mean loss, of evenly spread blocks if there are over `max_cells`."""
        cdef Py_ssize_t i, step = self.block_rows
        if max_cells:
            step *= (n_cells(self.block) - 1) // max_cells + 1
        cdef Py_ssize_t n_blocks = (self.block.n_rows - 1) // step + 1
        sums = np.empty(2 * n_blocks)  # one pair per block, so that threads do not matter
        cdef double* pairs = <double*>address(sums)
        cdef double loss = 0, weight = 0
        for i in prange(n_blocks, nogil=True, num_threads=self.n_threads if n_blocks > 4 else 1):
            sum_block(self.loss, rows_of(self.block, i * step, self.block_rows),
                      self.buffer(threadid(), 0), pairs + 2 * i)
        for i in range(n_blocks):
            loss, weight = loss + pairs[2 * i], weight + pairs[2 * i + 1]
        return loss / weight

    def derivatives(self):
        """Return the weighted gradients and hessians that trees grow on."""
        both = np.empty((2, self.block.n_rows, self.block.n_outputs))
        cdef double* gradient = <double*>address(both)
        differentiate(self.loss, self.block, gradient, gradient + n_cells(self.block))
        return both

    cdef double* buffer(self, int thread, int which) noexcept nogil:
        """Return one of a thread's two buffers, each of which holds a block's cells."""
        return self.buffers + (2 * thread + which) * max(BLOCK_CELLS, self.block.n_outputs)


cdef void differentiate(Loss loss, Block block, double* gradient, double* hessian) noexcept nogil:
    loss.derivatives(block, gradient, hessian)
    loss.guard_hessian(block, hessian)
    weigh(block, gradient)
    weigh(block, hessian)


cdef inline inlined add_steps(double* raw, Py_ssize_t n_outputs, const uint32_t* leaves,
                              Py_ssize_t first, Py_ssize_t stop, const double* steps,
                              Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef const double* step
    for i in range(first, stop):
        step = steps + leaves[i] * width
        for k in range(width):
            raw[i * n_outputs + k] += step[k]


cdef void sum_block(Loss loss, Block block, double* cells, double* sums) noexcept nogil:
    loss.values(block, cells)
    weigh(block, cells)
    sums[0] = total(cells, n_cells(block))
    sums[1] = block.n_rows if block.weights == NULL else total(block.weights, block.n_rows)


cdef double total(const double* values, Py_ssize_t count) noexcept nogil:
    """Sum in eight lanes: it vectorises, and rounds alike at every level."""
    cdef double[8] lanes = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i, k
    for i in range(count // 8):
        for k in range(8):
            lanes[k] += values[8 * i + k]
    for k in range(count % 8):
        lanes[k] += values[count - 1 - k]
    return lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] + lanes[6] + lanes[7]
