"""Chains that step by an optimizer's rule, on gradients estimated from batches of rows.

A position z stands for the point `centre + root @ z`. Each chain is one task, and its rows are
hashes of its step, so the draws do not depend on the threads.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from headwood._core.bayes.energy cimport Energy
from headwood._core.bayes.products cimport multiply, multiply_by_transpose
from headwood._core.linear.rows cimport (
    GATHER,
    SCATTER,
    VECTOR,
    Operands,
    apply,
    operands,
    prefetch_row,
    row_at,
    stride_for,
)
from headwood._core.losses.base cimport Block
from headwood._core.optimizers.rules cimport LANGEVIN, SGD, Rule, read_rule
from headwood._core.optimizers.steps cimport Arrays, rate_for, step_span
from headwood._core.random cimport hash64
from headwood._core.simd cimport inlined, prefetch
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    BLOCK_ROWS = 64

cdef enum:  # the vectors that a chain keeps
    POSITION
    FIRST_SLOT
    SECOND_SLOT
    POINT
    GRADIENT  # with respect to the point
    SLOPE  # with respect to the position
    N_VECTORS


cdef class BatchChains:
    """Chains that start at the centre.

    A batch is `batch_size` picks from `urn`, which lists rows with repeats. The estimate of the
    loss's gradient is `known + mean(factors[i] * outer(X[i], gradient[i] - anchors[i]))` over the
    picks i, so `anchors` are control variates if `known` is their weighted sum.
    """

    cdef Energy energy
    cdef Rule rule
    cdef bint shares_rate
    cdef const double[::1] centre, factors, known, rates
    cdef const double[:, ::1] root, anchors
    cdef const Py_ssize_t[::1] urn
    cdef const double[:, :, ::1] noise
    cdef double[:, :, ::1] vectors, blocks, visited
    cdef double[:, :, :, ::1] tables  # the point and the batch's gradient, padded as `apply` needs
    cdef Py_ssize_t batch_size, n_steps
    cdef uint64_t seed

    def __init__(self, Energy energy not None, centre, root, batches, rule, slots, bint shares_rate,
                 Py_ssize_t n_chains, uint64_t seed):
        self.energy, self.centre, self.root, self.seed = energy, centre, root, seed
        self.batch_size, self.urn, self.factors, self.anchors, self.known = batches
        self.rule, self.shares_rate = read_rule(rule, 0), shares_rate
        vectors = np.zeros((n_chains, N_VECTORS, energy.size))
        vectors[:, FIRST_SLOT : FIRST_SLOT + len(slots)] = slots
        self.vectors = vectors
        stride = stride_for(energy.n_outputs, VECTOR)
        self.blocks = np.zeros((n_chains, 4, BLOCK_ROWS * energy.n_outputs + stride))
        self.tables = np.zeros((n_chains, 2, energy.X.n_columns, stride))

    def advance(self, rates, noise, int n_threads):
        """Take a step at each rate, and return the positions by chain and step.

        `noise` has the same shape. The Langevin rule takes it as its own, and for the variational
        rule, which has none, it is added to the gradient.
        """
        self.rates, self.noise, self.visited = rates, noise, np.empty_like(noise)
        with nogil:
            run_tasks(advance_chain, <void*>self, self.vectors.shape[0], n_threads)
        self.n_steps += len(rates)
        return self.visited.base

    cdef void step(self, Py_ssize_t chain, Py_ssize_t step) noexcept nogil:
        cdef Py_ssize_t j, size = self.energy.size
        cdef double* position = &self.vectors[chain, POSITION, 0]
        cdef double* point = &self.vectors[chain, POINT, 0]
        cdef double* gradient = &self.vectors[chain, GRADIENT, 0]
        cdef const double* noise = &self.noise[chain, step, 0]
        cdef uint64_t key = hash64(hash64(self.seed, chain), self.n_steps + step)
        multiply_by_transpose(position, &self.root[0, 0], point, 1, size, size)
        for j in range(size):
            point[j] += self.centre[j]
            gradient[j] = self.energy.precision[j] * (point[j] - self.energy.prior_mean[j])
            gradient[j] += self.known[j] + (0 if self.rule.kind == LANGEVIN else noise[j])
        if self.energy.n_outputs == 1:
            add_batch(self, chain, key, 1, point, gradient)
        else:
            self.add_padded_batch(chain, key, point, gradient)
        multiply(gradient, &self.root[0, 0], &self.vectors[chain, SLOPE, 0], 1, size, size)
        self.descend(chain, self.rates[step], noise)
        memcpy(&self.visited[chain, step, 0], position, 8 * size)

    cdef void add_padded_batch(
        self, Py_ssize_t chain, uint64_t key, const double* point, double* gradient
    ) noexcept nogil:
        cdef Py_ssize_t j, k, width = self.energy.n_outputs, n_columns = self.tables.shape[2]
        cdef double* sums = &self.tables[chain, 1, 0, 0]
        for j in range(n_columns):
            memcpy(&self.tables[chain, 0, j, 0], point + j * width, 8 * width)
        memset(sums, 0, 8 * n_columns * self.tables.shape[3])
        add_batch(self, chain, key, width, &self.tables[chain, 0, 0, 0], sums)
        for j in range(n_columns):
            for k in range(width):
                gradient[j * width + k] += self.tables[chain, 1, j, k]

    cdef void descend(self, Py_ssize_t chain, double rate, const double* noise) noexcept nogil:
        cdef Py_ssize_t j, size = self.energy.size
        cdef Rule rule = self.rule
        cdef double variance = 0
        cdef Arrays arrays = Arrays(
            <char*>&self.vectors[chain, SLOPE, 0],
            <char*>&self.vectors[chain, POSITION, 0],
            <char*>&self.vectors[chain, FIRST_SLOT, 0],
            <char*>&self.vectors[chain, SECOND_SLOT, 0],
            <char*>noise,
        )
        if self.shares_rate:
            step_span(rule, arrays, 8 * size, False)  # at rate zero, which moves only the slots
            for j in range(size):
                variance += self.vectors[chain, SECOND_SLOT, j]
            rule.rate = rate
            rule.kind, rate = SGD, rate_for(&rule, variance / size)
        rule.rate = rate
        step_span(rule, arrays, 8 * size, False)


cdef void advance_chain(void* context, Py_ssize_t chain, int thread) noexcept nogil:
    cdef Py_ssize_t step
    for step in range((<BatchChains>context).rates.shape[0]):
        (<BatchChains>context).step(chain, step)


cdef inline inlined add_batch(
    BatchChains chains, Py_ssize_t chain, uint64_t key, Py_ssize_t width, double* point,
    double* gradient,
) noexcept nogil:
    """Add a batch's estimate to a gradient. A row's padding runs on into the next row's cells."""
    cdef Operands on = operands(point, stride_for(width, VECTOR), NULL)
    cdef Py_ssize_t rows[BLOCK_ROWS]
    cdef Py_ssize_t i, k, n_rows, done = 0
    cdef double* y = &chains.blocks[chain, 0, 0]
    cdef double* raw = &chains.blocks[chain, 1, 0]
    cdef double* cells = &chains.blocks[chain, 2, 0]
    cdef double factor
    while done < chains.batch_size:
        n_rows = min(chains.batch_size - done, BLOCK_ROWS)
        pick_rows(chains, key, done, n_rows, rows)
        for i in range(n_rows):
            on.table, on.cells = point, raw + i * width
            apply(GATHER, row_at(&chains.energy.X, rows[i]), &on)
            for k in range(width):
                raw[i * width + k] += chains.energy.offset[rows[i]]
                y[i * width + k] = chains.energy.y[rows[i] * width + k]
        chains.energy.loss.derivatives(Block(y, raw, NULL, n_rows, width), cells,
                                       &chains.blocks[chain, 3, 0])
        for i in range(n_rows):
            factor = chains.factors[rows[i]] / chains.batch_size
            for k in range(width):
                cells[i * width + k] = factor * (cells[i * width + k] - chains.anchors[rows[i], k])
            on.table, on.cells = gradient, cells + i * width
            apply(SCATTER, row_at(&chains.energy.X, rows[i]), &on)
        done += n_rows


cdef void pick_rows(
    BatchChains chains, uint64_t key, Py_ssize_t first, Py_ssize_t count, Py_ssize_t* rows
) noexcept nogil:
    """Draw rows, and start to fetch them: in a tall X nearly every one misses the cache."""
    cdef Py_ssize_t i
    for i in range(count):
        rows[i] = chains.urn[hash64(key, first + i) % <uint64_t>chains.urn.shape[0]]
    for i in range(count):
        prefetch_row(&chains.energy.X, rows[i])
        prefetch(&chains.factors[rows[i]])
        prefetch(&chains.anchors[rows[i], 0])
