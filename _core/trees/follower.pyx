"""A worker's side of a planned tree: it divides its rows as ordered, and sums the places asked."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

from headwood._core.memory cimport Memory, address
from headwood._core.threads cimport run_tasks
from headwood._core.trees.division cimport Span
from headwood._core.trees.evaluator cimport Evaluator, Request
from headwood._core.trees.layout cimport COUNT, Layout
from headwood._core.trees.partition cimport Partition
from headwood._core.trees.quantise cimport Terms
from headwood._core.trees.split cimport Split

import numpy as np


@cython.final
cdef class Follower:
    """Sums the cells at `positions` of a histogram, where -1 stands for one that is always zero."""

    cdef Memory memory
    cdef Partition partition
    cdef Terms terms
    cdef Evaluator evaluator
    cdef const int64_t[::1] positions
    cdef bint needs_totals  # to restore default bins
    cdef int32_t* histogram
    cdef Split* splits
    cdef Py_ssize_t n_applied, n_splits
    cdef const uint32_t* owners

    def __init__(self, Layout layout, Partition partition, Terms terms, positions):
        self.partition, self.terms, self.positions = partition, terms, positions
        self.memory, self.needs_totals = Memory(), layout.omits_defaults()
        self.evaluator = Evaluator(layout, terms, None, partition.n_shards)
        # It starts a cache line into its memory, so that cell -1 exists.
        self.histogram = <int32_t*>self.memory.zeros(4 * self.evaluator.histogram_size + 64) + 16
        self.splits = <Split*>self.memory.zeros(partition.max_leaves * sizeof(Split))

    def begin(self):
        """Put all the rows in place 0."""
        self.n_splits = 0
        with nogil:
            run_tasks(start_task, <void*>self, self.partition.n_shards, self.partition.n_shards)

    def divide(self, splits):
        """Apply further splits to the rows in the bag."""
        memcpy(self.splits + self.n_splits, address(splits), len(splits) * sizeof(Split))
        self.n_applied, self.n_splits = self.n_splits, self.n_splits + len(splits)
        with nogil:
            run_tasks(divide_task, <void*>self, self.partition.n_shards, self.partition.n_shards)

    def sum(self, const int64_t[::1] places):
        """Return a row of cells for each place."""
        sums = np.empty((places.shape[0], self.positions.shape[0]), np.int32)
        cdef int32_t* out = <int32_t*>address(sums)
        cdef Py_ssize_t i
        with nogil:
            for i in range(places.shape[0] if self.positions.shape[0] else 0):
                self.sum_place(self.partition.spans_of(places[i]), out)
                out += self.positions.shape[0]
        return sums

    def finish(self, owners):
        """Give every row the leaf that owns its place."""
        self.owners = <uint32_t*>address(owners)
        with nogil:
            run_tasks(finish_task, <void*>self, self.partition.n_shards, self.partition.n_shards)

    cdef void sum_place(self, const Span* spans, int32_t* out) noexcept nogil:
        cdef Request request
        cdef Py_ssize_t i
        request.histogram, request.splittable, request.best.score = self.histogram, False, 0
        if self.needs_totals:
            self.terms.total(spans, self.partition.n_shards, request.search.sums)
        request.search.sums[COUNT] = 0
        for i in range(self.partition.n_shards):
            request.search.sums[COUNT] += spans[i].count
        self.evaluator.evaluate(spans, &request, 1)
        for i in range(self.positions.shape[0]):
            out[i] = self.histogram[self.positions[i]]


cdef void start_task(void* follower, Py_ssize_t shard, int thread) noexcept nogil:
    (<Follower>follower).partition.start(shard, (<Follower>follower).terms.bag)


cdef void divide_task(void* follower, Py_ssize_t shard, int thread) noexcept nogil:
    cdef Py_ssize_t j
    for j in range((<Follower>follower).n_applied, (<Follower>follower).n_splits):
        (<Follower>follower).partition.divide(shard, 0, (<Follower>follower).splits, j)


cdef void finish_task(void* follower, Py_ssize_t shard, int thread) noexcept nogil:
    (<Follower>follower).partition.finish(
        shard, (<Follower>follower).splits, (<Follower>follower).n_splits,
        (<Follower>follower).owners,
    )
