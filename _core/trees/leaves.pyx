"""The Newton steps of a grown tree's leaves, from all the rows in them.

Derivatives are summed on a grid some 2**16 times finer than that of the integer terms. Float64 adds
such numbers exactly, so the sums depend neither on the order of the rows nor on who holds them.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from headwood._core.elementary cimport clip, shrunk
from headwood._core.memory cimport address
from headwood._core.simd cimport inlined
from headwood._core.threads cimport run_tasks
from headwood._core.trees.gradients cimport Gradients
from headwood._core.trees.partition cimport Partition
from headwood._core.trees.quantise cimport Terms
from headwood._core.trees.rules cimport Rules

import numpy as np

cdef enum:
    CHUNK = 2048  # the fewest rows that are summed apart
    MAX_CHUNKS = 64
    FEW_LEAVES = 64  # up to which a row would often wait for the one before it to reach its leaf
    COPIES = 8  # of each of those leaves, which rows take in turn
    COPIED_SUMS = 2 * COPIES * FEW_LEAVES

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


def sum_leaves(Terms terms, Py_ssize_t first_output, Partition partition, Py_ssize_t n_leaves):
    """Return the sums of gradients and of hessians, flat, for each leaf and each of its outputs."""
    cdef Py_ssize_t i, chunk, width = terms.gradients.width, size = 2 * n_leaves * width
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
