"""The values of a grown tree's leaves, from all the rows in them and from unrounded derivatives."""

from cython.parallel cimport prange
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport uint32_t

from headwood._core.elementary cimport clip
from headwood._core.memory cimport Memory, address
from headwood._core.random cimport below, hash64
from headwood._core.simd cimport inlined
from headwood._core.trees.gradients cimport Gradients
from headwood._core.trees.partition cimport Partition, Span
from headwood._core.trees.rules cimport Rules
from headwood._core.trees.scores cimport Scores
from headwood._core.trees.split cimport Split

import numpy as np

cdef enum:
    CHUNK = 2048  # the fewest rows that are summed apart
    MAX_CHUNKS = 64

cdef packed struct Residual:
    double value
    float weight


def newton_values(Gradients gradients, Py_ssize_t first_output, Partition partition,
                  Py_ssize_t n_leaves, Rules rules, double max_value):
    """Return each leaf's penalised Newton step for each of the tree's outputs."""
    cdef Py_ssize_t i, chunk, width = gradients.width, size = 2 * n_leaves * width
    # The chunks do not depend on the number of threads, so neither does the rounding.
    cdef Py_ssize_t n_chunks = max(1, min(partition.n_rows // max(CHUNK, 64 * n_leaves), MAX_CHUNKS))
    cdef Py_ssize_t first, stop, pitch = size + 8
    tables, values = np.zeros(n_chunks * pitch), np.empty((n_leaves, width))
    cdef double* sums = <double*>address(tables)
    cdef double* out = <double*>address(values)
    cdef const float* pairs = gradients.of_tree(first_output)
    cdef double gradient, hessian
    for chunk in prange(n_chunks, nogil=True, num_threads=partition.n_shards, schedule="static"):
        first = partition.n_rows * chunk // n_chunks
        stop = partition.n_rows * (chunk + 1) // n_chunks
        if width == 1:
            sum_rows(pairs, partition.leaves, first, stop, 2, sums + chunk * pitch)
        else:
            sum_rows(pairs, partition.leaves, first, stop, 2 * width, sums + chunk * pitch)
    for chunk in range(1, n_chunks):
        for i in range(size):
            sums[i] += sums[chunk * pitch + i]
    for i in range(n_leaves * width):
        gradient = sums[2 * i] * gradients.gradient_unit
        gradient = copysign(max(fabs(gradient) - rules.l1, 0.0), gradient)
        hessian = max(sums[2 * i + 1] * gradients.hessian_unit + rules.l2, rules.min_hessian)
        out[i] = clip(-gradient / hessian, -max_value, max_value) if hessian > 0 else 0
    return values


cdef inline inlined sum_rows(const float* pairs, const uint32_t* leaves, Py_ssize_t first,
                             Py_ssize_t stop, Py_ssize_t per_row, double* sums) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double* leaf
    for i in range(first, stop):
        leaf = sums + leaves[i] * per_row
        for k in range(per_row):
            leaf[k] += pairs[i * per_row + k]


def quantile_values(Scores scores, Py_ssize_t first_output, Py_ssize_t width, Partition partition,
                    const uint32_t[::1] counts):
    """Return the quantile of the residuals that minimises the loss, for each leaf and output."""
    cdef Memory memory = Memory()
    cdef Residual* residuals = <Residual*>memory.zeros(partition.n_rows * sizeof(Residual))
    cdef Py_ssize_t[::1] stops = np.cumsum(counts, dtype=np.intp)
    cdef double[:, ::1] values = np.zeros((counts.shape[0], width))
    cdef Py_ssize_t leaf, k
    cdef Residual* own
    for leaf in prange(counts.shape[0], nogil=True, num_threads=partition.n_shards,
                       schedule="dynamic"):
        own = residuals + stops[leaf] - counts[leaf]
        for k in range(width):
            values[leaf, k] = select(own, counts[leaf], scores.loss.quantile * gather_residuals(
                scores, first_output + k, partition.spans_of(leaf), 2 * partition.n_shards, own
            ))
    return values.base


cdef double gather_residuals(Scores scores, Py_ssize_t output, const Span* spans, int n_spans,
                             Residual* out) noexcept nogil:
    """Write the rows' residuals and weights, and return their total weight.

    Weights become integers, as shares of the largest, so that their sums do not depend on order.
    """
    cdef const double* weights = scores.block.weights
    cdef double total = 0, largest = 0
    cdef Py_ssize_t s, i, cell
    for s in range(n_spans if weights != NULL else 0):
        for i in range(spans[s].count):
            largest = max(largest, weights[spans[s].rows[i]])
    for s in range(n_spans):
        for i in range(spans[s].count):
            cell = spans[s].rows[i] * scores.block.n_outputs + output
            out.value, out.weight = scores.block.y[cell] - scores.block.raw[cell], 1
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
    """Gather the items below the pivot, or `equal` to it, without a branch; count and weigh them."""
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
    cdef double[::1] means = values.base[:, 0].copy(), sizes = np.array(counts, np.float64)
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
