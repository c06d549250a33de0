"""Leaf values for losses that a quantile of the residuals minimises."""

from libc.stdint cimport int64_t

from headwood._core.losses.base cimport Block, Loss
from headwood._core.memory cimport Memory, address
from headwood._core.random cimport below, hash64
from headwood._core.threads cimport run_tasks
from headwood._core.trees.division cimport Span
from headwood._core.trees.partition cimport Partition
from headwood._core.trees.scores cimport Scores

import numpy as np

cdef packed struct Residual:
    double value
    float weight

cdef struct Selecting:
    Block block
    void* loss
    Py_ssize_t first_output
    Py_ssize_t width
    const Span* spans
    int n_spans  # per leaf
    const int64_t* starts  # of each leaf's residuals
    Residual* residuals
    double* values


def quantiles_of(Loss loss, Py_ssize_t first_output, Py_ssize_t width):
    """Return the quantile of the residuals that minimises the loss, for each of some outputs."""
    return np.array([loss.quantile_of(first_output + k) for k in range(width)])


def quantile_values(Scores scores, Py_ssize_t first_output, Py_ssize_t width, Partition partition,
                    counts):
    """Return the quantile of the residuals that minimises the loss, for each leaf and output."""
    cdef Memory memory = Memory()
    cdef Py_ssize_t n_leaves = len(counts)
    values = np.empty((n_leaves, width))
    cdef Selecting job = Selecting(
        scores.block, <void*>scores.loss, first_output, width, partition.spans,
        2 * partition.n_shards, <int64_t*>memory.hold(np.r_[0, np.cumsum(counts)], np.int64),
        <Residual*>memory.zeros(partition.n_rows * sizeof(Residual)), <double*>address(values),
    )
    with nogil:
        run_tasks(select_in_leaf, &job, n_leaves, partition.n_shards)
    return values


cdef void select_in_leaf(void* context, Py_ssize_t leaf, int thread) noexcept nogil:
    cdef Selecting job = (<Selecting*>context)[0]
    cdef Residual* own = job.residuals + job.starts[leaf]
    cdef Py_ssize_t k, count = job.starts[leaf + 1] - job.starts[leaf]
    cdef double total
    for k in range(job.width):
        total = gather_residuals(job.block, job.first_output + k, job.spans + leaf * job.n_spans,
                                 job.n_spans, own)
        total *= (<Loss>job.loss).quantile_of(job.first_output + k)
        job.values[leaf * job.width + k] = select(own, count, total) if count else 0


cdef double gather_residuals(Block block, Py_ssize_t output, const Span* spans, int n_spans,
                             Residual* out) noexcept nogil:
    """Write the rows' residuals and weights, and return their total weight.

    Weights become integers, as shares of the largest, so that their sums do not depend on order.
    """
    cdef const double* weights = block.weights
    cdef double total = 0, largest = 0
    cdef Py_ssize_t s, i, cell
    for s in range(n_spans if weights != NULL else 0):
        for i in range(spans[s].count):
            largest = max(largest, weights[spans[s].rows[i]])
    for s in range(n_spans):
        for i in range(spans[s].count):
            cell = spans[s].rows[i] * block.n_outputs + output
            out.value, out.weight = block.y[cell] - block.raw[cell], 1
            if weights != NULL:
                out.weight = <int>(weights[spans[s].rows[i]] / largest * 2.0 ** 23 + 0.5)
            total += out.weight
            out += 1
    return total


cdef double select(Residual* items, Py_ssize_t count, double wanted) noexcept nogil:
    """Return the least value with `wanted` weight at or below it, in linear expected time."""
    cdef Py_ssize_t n_below, n_equal
    cdef double pivot, weight
    while True:
        pivot = items[below(hash64(0, count), count)].value
        n_below = move_to_front(items, count, pivot, False, &weight)
        if n_below and weight >= wanted:
            count = n_below
            continue
        items, count, wanted = items + n_below, count - n_below, wanted - weight
        n_equal = move_to_front(items, count, pivot, True, &weight)
        if weight >= wanted or n_equal == count or n_equal == 0:
            return pivot
        items, count, wanted = items + n_equal, count - n_equal, wanted - weight


cdef inline Py_ssize_t move_to_front(Residual* items, Py_ssize_t count, double pivot, bint equal,
                                     double* weight) noexcept nogil:
    """Gather, count and weigh the items below the pivot, or `equal` to it, without a branch."""
    cdef Py_ssize_t i, n_moved = 0
    cdef double total = 0
    cdef Residual item
    for i in range(count):
        item = items[i]
        items[i] = items[n_moved]
        items[n_moved] = item
        n_moved += item.value == pivot if equal else item.value < pivot
    for i in range(n_moved):
        total += items[i].weight
    weight[0] = total
    return n_moved
