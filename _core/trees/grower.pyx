"""Grow one tree leaf-wise: always split the leaf whose best split gains most.

The grower decides, on one thread, from integer sums alone. It reaches the rows only through the
partition and the evaluator, which work on shards of them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from headwood._core.memory cimport Memory, address
from headwood._core.random cimport hash64
from headwood._core.threads cimport run_tasks
from headwood._core.trees.evaluator cimport Evaluator, Request
from headwood._core.trees.frontier cimport Entry, Frontier
from headwood._core.trees.layout cimport COUNT, GRADIENT, HESSIAN, WIDE, Layout
from headwood._core.trees.partition cimport Partition
from headwood._core.trees.quantise cimport Terms
from headwood._core.trees.rules cimport N_HANDICAPS, Rules
from headwood._core.trees.scan cimport Candidate, Search, prepare, step_of
from headwood._core.trees.split cimport Split

import numpy as np

from .split import SPLIT_DTYPE

cdef enum:
    SHARED_DIVISION = 2048  # rows from which a leaf is worth dividing on several threads

cdef struct Leaf:
    int32_t sums[WIDE]
    double low
    double high
    int depth
    Candidate best


@cython.final
cdef class Grower:
    """Grows trees on one set of rows, with a thread for each shard of `partition`."""

    cdef Memory memory
    cdef Partition partition
    cdef Terms terms
    cdef Rules rules
    cdef Evaluator evaluator
    cdef Frontier frontier
    cdef Leaf* leaves
    cdef uint64_t* paths  # [leaf][word], for interaction constraints
    cdef Split* splits
    cdef Py_ssize_t n_splits

    def __init__(self, Layout layout, Partition partition, Terms terms, Rules rules,
                 Py_ssize_t pool_bytes):
        self.partition, self.terms, self.rules, self.memory = partition, terms, rules, Memory()
        self.evaluator = Evaluator(layout, terms, rules, partition.n_shards)
        self.frontier = Frontier(rules.max_leaves, self.evaluator.histogram_size, pool_bytes)
        self.leaves = <Leaf*>self.memory.zeros(rules.max_leaves * sizeof(Leaf))
        self.paths = <uint64_t*>self.memory.zeros(rules.max_leaves * rules.n_words * 8)
        self.splits = <Split*>self.memory.zeros(rules.max_leaves * sizeof(Split))

    def grow(self):
        """Grow a tree on the current terms, leave every row in its leaf, and return the splits."""
        with nogil:
            self.grow_tree()
        splits = np.empty(self.n_splits, SPLIT_DTYPE)
        memcpy(address(splits), self.splits, self.n_splits * sizeof(Split))
        return splits

    cdef void grow_tree(self) noexcept nogil:
        cdef Leaf* root = self.leaves
        cdef int n_shards = self.partition.n_shards
        memcpy(root.sums, self.terms.totals, sizeof(root.sums))
        root.low, root.high, root.depth, self.n_splits = -INFINITY, INFINITY, 0, 0
        memset(self.paths, 0xFF, self.rules.n_words * sizeof(uint64_t))
        self.rules.shuffle(self.terms.key)
        run_tasks(start_task, <void*>self, n_shards, n_shards)
        if self.rules.n_features:
            self.evaluate(0, -1, NULL)
        while self.frontier.size and self.n_splits + 1 < self.rules.max_leaves:
            self.split(self.frontier.pop())
        self.frontier.clear()
        run_tasks(finish_task, <void*>self, n_shards, n_shards)

    cdef void split(self, Entry entry) noexcept nogil:
        cdef int n_shards = self.partition.n_shards
        cdef int32_t small = entry.leaf, large = self.n_splits + 1
        cdef Split* split = &self.splits[self.n_splits]
        split[0] = self.leaves[entry.leaf].best.split
        split.leaf = entry.leaf
        split.gain = (entry.gain / 2 * self.terms.gradient_unit
                      * (self.terms.gradient_unit / self.terms.hessian_unit))
        run_tasks(divide_task, <void*>self, n_shards,
                  n_shards if self.leaves[entry.leaf].sums[COUNT] >= SHARED_DIVISION else 1)
        self.make_children(small, large)
        self.n_splits += 1
        if self.leaves[small].sums[COUNT] > self.leaves[large].sums[COUNT]:
            small, large = large, small
        if not self.splittable(large):
            self.frontier.release(entry.histogram)
        elif entry.histogram != NULL:
            self.evaluate(small, large, entry.histogram)
        else:
            self.evaluate(small, -1, NULL)
            self.evaluate(large, -1, NULL)

    cdef void make_children(self, int32_t old, int32_t new) noexcept nogil:
        """Share out the sums and constraints of leaf `old`, which becomes the left child."""
        cdef Search parent = self.search_for(old)
        cdef Leaf* left = &self.leaves[old]
        cdef Leaf* right = &self.leaves[new]
        cdef int32_t feature = left.best.split.feature
        cdef Py_ssize_t k, n_words = self.rules.n_words
        cdef double middle
        left.depth += 1
        right.low, right.high, right.depth = left.low, left.high, left.depth
        for k in range(WIDE):
            right.sums[k], left.sums[k] = left.sums[k] - left.best.left[k], left.best.left[k]
        self.rules.extend(self.paths + old * n_words, feature)
        memcpy(self.paths + new * n_words, self.paths + old * n_words, n_words * sizeof(uint64_t))
        if self.rules.directions != NULL and self.rules.directions[feature]:
            middle = (step_of(&parent, left.sums) + step_of(&parent, right.sums)) / 2
            if self.rules.directions[feature] > 0:  # values rise, so steps fall
                left.low = right.high = middle
            else:
                left.high = right.low = middle

    cdef bint splittable(self, int32_t leaf) noexcept nogil:
        return (self.n_splits + 1 < self.rules.max_leaves
                and self.leaves[leaf].depth < self.rules.max_depth
                and self.leaves[leaf].sums[COUNT] // 2 >= self.rules.min_rows)

    cdef Search search_for(self, int32_t leaf) noexcept nogil:
        cdef uint64_t draw = hash64(~self.terms.key, 2 * self.n_splits + (leaf == self.n_splits))
        cdef Search search
        memcpy(search.sums, self.leaves[leaf].sums, sizeof(search.sums))
        search.low, search.high = self.leaves[leaf].low, self.leaves[leaf].high
        search.l2 = max(self.rules.l2, self.rules.min_hessian) / self.terms.hessian_unit
        search.l2 = min(max(search.l2, 1.0), 1e18)  # no division by zero, and no overflow
        search.l1 = min(self.rules.l1 / self.terms.gradient_unit, 1e18)
        search.n_planes = self.terms.n_planes
        search.key_plane = GRADIENT + (draw >> 16 & 0xFFFF) % self.terms.n_directions
        search.handicaps = self.rules.handicaps + draw % N_HANDICAPS
        search.sample = self.rules.sample(draw, self.paths + leaf * self.rules.n_words)
        prepare(&search, self.rules)
        return search

    cdef void evaluate(self, int32_t leaf, int32_t sibling,
                       int32_t* parent_histogram) noexcept nogil:
        """Queue a leaf, and its sibling unless that is -1, if they have splits that gain."""
        cdef int32_t[2] leaves = [leaf, sibling]
        cdef int i, n_requests = 1 if sibling < 0 else 2
        cdef Request[2] requests
        cdef Request* request
        if sibling < 0 and not self.splittable(leaf):
            return
        requests[0].histogram = self.frontier.take_histogram()
        requests[1].histogram = parent_histogram
        for i in range(n_requests):
            request = &requests[i]
            request.splittable = self.splittable(leaves[i])
            request.search = self.search_for(leaves[i])
            request.best.score = <float>score_to_beat(&request.search)
        self.evaluator.evaluate(self.partition.spans_of(leaf), requests, n_requests)
        for i in range(n_requests):
            request = &requests[i]
            if request.best.split.feature < 0:
                self.frontier.release(request.histogram)
                continue
            self.leaves[leaves[i]].best = request.best
            self.frontier.push(Entry(
                request.best.score * request.search.gain_per_score - request.search.gain_lost,
                leaves[i], request.histogram,
            ))


cdef double score_to_beat(const Search* search) noexcept nogil:
    """Return the score of a gain that dithering alone would hardly ever produce."""
    cdef double variance = 0, hessian = search.sums[HESSIAN] + search.l2
    cdef int plane
    for plane in range(GRADIENT, search.n_planes):
        variance += 1 + search.centres[plane] * search.centres[plane]
    variance *= min(search.sums[COUNT] / (4 * hessian), 1.0)
    return (search.gain_lost + 32 * variance) / search.gain_per_score


cdef void start_task(void* grower, Py_ssize_t shard, int thread) noexcept nogil:
    (<Grower>grower).partition.start(shard, (<Grower>grower).terms.bag)


cdef void divide_task(void* grower, Py_ssize_t shard, int thread) noexcept nogil:
    (<Grower>grower).partition.divide(shard, 0, (<Grower>grower).splits, (<Grower>grower).n_splits)


cdef void finish_task(void* grower, Py_ssize_t shard, int thread) noexcept nogil:
    (<Grower>grower).partition.finish(shard, (<Grower>grower).splits, (<Grower>grower).n_splits)
