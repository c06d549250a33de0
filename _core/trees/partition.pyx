"""Which rows are in which leaf.

The rows are cut into shards, one per thread, that never mix. In each shard a leaf is a span of
row numbers, which a split copies into the same place in the other of two buffers: left rows from
the front and right rows from the back. Every span thus stays sorted, one way or the other.
Rows outside the bag have spans of their own, and follow the splits once the tree is grown.
"""

cimport cython
from libc.string cimport memcpy, memset

from headwood._core.memory cimport address
from headwood._core.simd cimport outlined
from headwood._core.threads cimport run_tasks
from headwood._core.trees.columns cimport Column, Entries, whole_lines
from headwood._core.trees.division cimport AHEAD, divide_rows
from headwood._core.trees.split cimport LAST_BIN, goes_right

import numpy as np

cdef struct Routing:
    void* partition
    const Split* splits
    Py_ssize_t n_splits


@cython.final
cdef class Partition:
    """The rows of `columns`, divided among up to `max_leaves` leaves."""

    def __init__(self, Columns columns, Py_ssize_t max_leaves, int n_shards):
        self.columns, self.n_rows, self.n_shards = columns, columns.n_rows, n_shards
        self.max_leaves = max_leaves
        self.memory, self.half = Memory(), self.n_rows + 2 * AHEAD
        self.buffers = <uint32_t*>self.memory.zeros(2 * self.half * sizeof(uint32_t))
        self.spans = <Span*>self.memory.zeros(max_leaves * 2 * n_shards * sizeof(Span))
        self.flips = <uint8_t*>self.memory.zeros(whole_lines(self.n_rows))
        self.leaves = <uint32_t*>self.memory.zeros(self.n_rows * sizeof(uint32_t))

    def route(self, splits):
        """Send every row down a tree that was grown on the same bins."""
        cdef Routing job = Routing(<void*>self, <Split*>address(splits), len(splits))
        memset(self.spans, 0, (job.n_splits + 1) * 2 * self.n_shards * sizeof(Span))
        with nogil:
            run_tasks(route_shard, &job, self.n_shards, self.n_shards)

    def count_rows(self, Py_ssize_t n_leaves):
        """Return the number of rows in each leaf of the finished tree."""
        counts = np.zeros(n_leaves, np.uint32)
        cdef uint32_t* out = <uint32_t*>address(counts)
        cdef Py_ssize_t i
        for i in range(n_leaves * 2 * self.n_shards):
            out[i // (2 * self.n_shards)] += self.spans[i].count
        return counts

    def copy_leaves(self):
        """Return the leaf of each row in the finished tree."""
        leaves = np.empty(self.n_rows, np.uint32)
        memcpy(address(leaves), self.leaves, leaves.nbytes)
        return leaves

    cdef Span* spans_of(self, Py_ssize_t leaf) noexcept nogil:
        return self.spans + leaf * 2 * self.n_shards

    cdef Py_ssize_t first_row(self, int shard) noexcept nogil:
        return self.n_rows * shard // self.n_shards

    cdef void start(self, int shard, Bag bag) noexcept nogil:
        """Put a shard's rows in the root."""
        cdef Py_ssize_t i, first = self.first_row(shard), n_inside = 0
        cdef Py_ssize_t count = self.first_row(shard + 1) - first
        cdef uint32_t* rows = self.buffers + first
        for i in range(count):
            rows[i] = first + i
        if bag.limit >> 31:
            n_inside = count
        elif bag.limit:
            flip_outside(bag, first, first + count, self.flips)
            n_inside = divide_flipped(Span(rows, count), rows + self.half, self.flips, False)
            rows += self.half
            memset(self.flips + first, 0, count)
        self.spans[shard] = Span(rows, n_inside)
        self.spans[self.n_shards + shard] = Span(rows + n_inside, count - n_inside)

    cdef void divide(self, int shard, int outside, const Split* splits,
                     Py_ssize_t j) noexcept nogil:
        """Apply split j to a shard's rows in the bag, or to those `outside` it."""
        cdef Span* left = self.spans_of(splits[j].leaf) + outside * self.n_shards + shard
        cdef Span* right = self.spans_of(j + 1) + outside * self.n_shards + shard
        cdef Column* column = &self.columns.columns[splits[j].feature]
        cdef bint in_first = left.rows < self.buffers + self.half
        cdef uint32_t* out = left.rows + (self.half if in_first else -self.half)
        cdef Py_ssize_t n_left = 0
        if left.count and column.bins != NULL:
            n_left = divide_rows(left[0], out, column.bins, &splits[j])
        elif left.count:
            n_left = divide_sparse(left[0], out, column, &splits[j], self.flips)
        right[0], left[0] = Span(out + n_left, left.count - n_left), Span(out, n_left)

    cdef void finish(self, int shard, const Split* splits, Py_ssize_t n_splits,
                     const uint32_t* owners) noexcept nogil:
        """Route a shard's rows outside the bag, and write each row's leaf, or that leaf's owner."""
        cdef Py_ssize_t i, j, leaf
        cdef uint32_t* leaves = self.leaves
        cdef uint32_t owner
        cdef Span span
        for j in range(n_splits):
            self.divide(shard, 1, splits, j)
        for leaf in range(n_splits + 1):
            owner = leaf if owners == NULL else owners[leaf]
            for j in range(2):
                span = self.spans_of(leaf)[j * self.n_shards + shard]
                for i in range(span.count):
                    leaves[span.rows[i]] = owner


cdef void route_shard(void* context, Py_ssize_t shard, int thread) noexcept nogil:
    cdef Routing job = (<Routing*>context)[0]
    (<Partition>job.partition).start(shard, Bag(0, 0, NULL))
    (<Partition>job.partition).finish(shard, job.splits, job.n_splits, NULL)


cdef outlined flip_outside(Bag bag, Py_ssize_t first, Py_ssize_t stop,
                           uint8_t* flips) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, stop):
        flips[i] = not in_bag(bag, i if bag.numbers == NULL else bag.numbers[i])


cdef Py_ssize_t divide_flipped(Span span, uint32_t* out, const uint8_t* flips,
                               bint usually_right) noexcept nogil:
    """Send rows the usual way, or the other way where their flip is 1."""
    cdef Split split = Split(1 if usually_right else 2, 0, 0, 0, LAST_BIN, True)
    return divide_rows(span, out, flips, &split)


cdef Py_ssize_t divide_sparse(Span span, uint32_t* out, const Column* column,
                              const Split* split, uint8_t* flips) noexcept nogil:
    """Mark the entries that part from the default bin, divide by the marks, and clear them."""
    cdef uint32_t one_end = span.rows[0], other_end = span.rows[span.count - 1]
    cdef Entries entries = column.entries
    cdef Py_ssize_t i, first = count_before(entries, min(one_end, other_end))
    cdef Py_ssize_t stop = count_before(entries, max(one_end, other_end) + 1)
    cdef bint usual = goes_right(column.default, split.last_left, split.also_right)
    for i in range(first, stop):
        flips[entries.rows[i]] = usual ^ goes_right(entries.bins[i], split.last_left,
                                                    split.also_right)
    cdef Py_ssize_t n_left = divide_flipped(span, out, flips, usual)
    for i in range(first, stop):
        flips[entries.rows[i]] = 0
    return n_left


cdef inline Py_ssize_t count_before(Entries entries, uint32_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = entries.count
    while low < high:
        middle = (low + high) // 2
        if entries.rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low
