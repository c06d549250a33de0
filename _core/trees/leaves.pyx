"""The values of a grown tree's leaves, from all the rows in them.

Derivatives are summed on a grid some 2**16 times finer than that of the integer terms. Float64 adds
such numbers exactly, so the sums depend neither on the order of the rows nor on who holds them.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from headwood._core.elementary cimport clip, shrunk
from headwood._core.losses.base cimport Block, Loss
from headwood._core.memory cimport Memory, address
from headwood._core.random cimport below, hash64
from headwood._core.simd cimport inlined
from headwood._core.threads cimport run_tasks
from headwood._core.trees.division cimport Span
from headwood._core.trees.gradients cimport Gradients
from headwood._core.trees.partition cimport Partition
from headwood._core.trees.quantise cimport Terms
from headwood._core.trees.rules cimport Rules
from headwood._core.trees.scores cimport Scores
from headwood._core.trees.split cimport Split

import numpy as np

cdef enum:
    CHUNK = 2048  # the fewest rows that are summed apart
    MAX_CHUNKS = 64
    FEW_LEAVES = 64  # up to which a row would often wait for the one before it to reach its leaf
    COPIES = 8  # of each of those leaves, which rows take in turn
    COPIED_SUMS = 2 * COPIES * FEW_LEAVES

cdef packed struct Residual:
    double value
    float weight

cdef struct Summing:
    const float* pairs
    Py_ssize_t per_row
    const uint32_t* leaves
    Py_ssize_t n_rows
    Py_ssize_t n_leaves
    Py_ssize_t n_chunks
    double* sums  # [chunk][leaf][output][gradient, hessian]
    Py_ssize_t pitch  # from chunk to chunk
    double anchors[2]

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


def sum_leaves(Terms terms, Py_ssize_t first_output, Partition partition, Py_ssize_t n_leaves):
    """Return the sums of gradients and of hessians, flat, for each leaf and each of its outputs."""
    cdef Py_ssize_t i, chunk, width = terms.gradients.width, size = 2 * n_leaves * width
    # The chunks do not depend on the number of threads, so neither does the rounding.
    cdef Py_ssize_t n_chunks = partition.n_rows // max(CHUNK, 64 * n_leaves)
    n_chunks = max(1, min(n_chunks & ~1, MAX_CHUNKS))
    cdef Py_ssize_t pitch = size + 8
    tables = np.zeros(n_chunks * pitch)
    cdef double* sums = <double*>address(tables)
    cdef Summing job = Summing(terms.gradients.of_tree(first_output), 2 * width, partition.leaves,
                               partition.n_rows, n_leaves, n_chunks, sums, pitch, terms.anchors)
    with nogil:
        run_tasks(sum_chunk, &job, n_chunks, partition.n_shards)
    for chunk in range(1, n_chunks):
        for i in range(size):
            sums[i] += sums[chunk * pitch + i]
    return tables[:size]


def newton_values(Gradients gradients, leaf_sums, Rules rules, double max_value):
    """Return each leaf's penalised Newton step for each of the tree's outputs."""
    cdef Py_ssize_t i, n_values = len(leaf_sums) // 2
    values = np.empty((n_values // gradients.width, gradients.width))
    cdef const double* sums = <double*>address(leaf_sums)
    cdef double* out = <double*>address(values)
    cdef double gradient, hessian
    for i in range(n_values):
        gradient = shrunk(sums[2 * i] * gradients.gradient_unit, rules.l1)
        hessian = max(sums[2 * i + 1] * gradients.hessian_unit + rules.l2, rules.min_hessian)
        out[i] = clip(-gradient / hessian, -max_value, max_value) if hessian > 0 else 0
    return values


cdef void sum_chunk(void* context, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef Summing job = (<Summing*>context)[0]
    cdef double* sums = job.sums + chunk * job.pitch
    cdef double[COPIED_SUMS] copies
    cdef Py_ssize_t i
    if job.per_row != 2:
        sum_rows(job, chunk, job.per_row, 1, sums)
    elif job.n_leaves > FEW_LEAVES:
        sum_rows(job, chunk, 2, 1, sums)
    else:
        memset(copies, 0, 2 * COPIES * job.n_leaves * sizeof(double))
        sum_rows(job, chunk, 2, COPIES, copies)
        for i in range(2 * COPIES * job.n_leaves):
            sums[i // (2 * COPIES) * 2 + i % 2] += copies[i]


cdef inline inlined sum_rows(Summing job, Py_ssize_t chunk, Py_ssize_t per_row, Py_ssize_t n_copies,
                             double* sums) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double* leaf
    cdef double first = job.anchors[0], second = job.anchors[1]
    for i in range(job.n_rows * chunk // job.n_chunks, job.n_rows * (chunk + 1) // job.n_chunks):
        leaf = sums + (job.leaves[i] * n_copies + (i & n_copies - 1)) * per_row
        for k in range(per_row // 2):
            leaf[2 * k] += job.pairs[i * per_row + 2 * k] + first - first
            leaf[2 * k + 1] += job.pairs[i * per_row + 2 * k + 1] + second - second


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


def make_monotone(splits, double[:, ::1] values, const uint32_t[::1] counts, Rules rules):
    """Clip a one-output tree's values so that it keeps to the monotone constraints exactly.

    Below a constrained split, one side stays under the midpoint of the two sides' means and the
    other over it. The grower has already chosen splits that need little clipping.
    """
    cdef const Split* split = <Split*>address(splits)
    cdef Py_ssize_t j, left, right, n_splits = len(splits)
    cdef double[::1] means = values[:, 0].copy(), sizes = np.array(counts, np.float64)
    cdef double[::1] middles = np.empty(n_splits)
    cdef double[::1] low = np.full(n_splits + 1, -INFINITY), high = np.full(n_splits + 1, INFINITY)
    for j in range(n_splits - 1, -1, -1):  # undo the splits, merging each new leaf into its parent
        left, right = split[j].leaf, j + 1
        middles[j] = (means[left] + means[right]) / 2
        sizes[left] += sizes[right]
        means[left] += (means[right] - means[left]) * sizes[right] / sizes[left]
    for j in range(n_splits):
        left, right = split[j].leaf, j + 1
        low[right], high[right] = low[left], high[left]
        if rules.directions[split[j].feature] > 0:
            high[left] = low[right] = clip(middles[j], low[left], high[left])
        elif rules.directions[split[j].feature] < 0:
            low[left] = high[right] = clip(middles[j], low[left], high[left])
    for j in range(n_splits + 1):
        values[j, 0] = clip(values[j, 0], low[j], high[j])
