"""Grow one tree leaf-wise: always split the leaf whose best split gains most.

The grower decides, on one thread, from integer sums alone. A subclass gets it those sums:
`LocalGrower` from rows in memory, and the planner from other machines.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from headwood._core.memory cimport address
from headwood._core.random cimport hash64
from headwood._core.threads cimport run_tasks
from headwood._core.trees.layout cimport COUNT, GRADIENT, HESSIAN, Layout
from headwood._core.trees.partition cimport Partition
from headwood._core.trees.rules cimport N_HANDICAPS
from headwood._core.trees.scan cimport prepare, step_of

import numpy as np

from .split import SPLIT_DTYPE

cdef enum:
    SHARED_DIVISION = 4096  # rows from which a leaf is worth dividing on several threads


cdef class Grower:
    """The order of splits, and what each leaf inherits."""

    def __init__(self, Layout layout, Terms terms, Rules rules, int n_threads):
        self.terms, self.rules, self.memory = terms, rules, Memory()
        self.evaluator = Evaluator(layout, terms, rules, n_threads)
        self.leaves = <Leaf*>self.memory.zeros(rules.max_leaves * sizeof(Leaf))
        self.paths = <uint64_t*>self.memory.zeros(rules.max_leaves * rules.n_words * 8)
        self.splits = <Split*>self.memory.zeros(rules.max_leaves * sizeof(Split))

    cdef void open_root(self) noexcept nogil:
        """Queue leaf 0 if it has a split that gains."""

    cdef void open_children(self, Entry parent, int32_t small, int32_t large) noexcept nogil:
        """Do the same for the two leaves of the latest split."""

    cdef void grow_tree(self) noexcept nogil:
        cdef Leaf* root = self.leaves
        memcpy(root.sums, self.terms.sums, sizeof(root.sums))
        root.low, root.high, root.depth, self.n_splits = -INFINITY, INFINITY, 0, 0
        root.key = hash64(~self.terms.key, 0)
        memset(self.paths, 0xFF, self.rules.n_words * sizeof(uint64_t))
        self.rules.shuffle(self.terms.key)
        if self.rules.n_features:
            self.open_root()
        while self.frontier.size and self.n_splits + 1 < self.rules.max_leaves:
            self.split(self.frontier.pop())
        self.frontier.clear()

    cdef void split(self, Entry entry) noexcept nogil:
        cdef int32_t small = entry.leaf, large = self.n_splits + 1
        cdef Split* split = &self.splits[self.n_splits]
        split[0] = self.leaves[entry.leaf].best.split
        split.leaf = entry.leaf
        split.gain = (entry.gain / 2 * self.terms.gradient_unit
                      * (self.terms.gradient_unit / self.terms.hessian_unit))
        self.make_children(small, large)
        self.n_splits += 1
        if self.leaves[small].sums[COUNT] > self.leaves[large].sums[COUNT]:
            small, large = large, small
        self.open_children(entry, small, large)

    cdef void make_children(self, int32_t old, int32_t new) noexcept nogil:
        """Share out the sums and constraints of leaf `old`, which becomes the left child."""
        cdef Search parent = self.search_for(old)
        cdef Leaf* left = &self.leaves[old]
        cdef Leaf* right = &self.leaves[new]
        cdef int32_t feature = left.best.split.feature
        cdef Py_ssize_t k, n_words = self.rules.n_words
        cdef double middle
        left.depth += 1
        left.key, right.key = hash64(left.key, 0), hash64(left.key, 1)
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
        cdef uint64_t draw = self.leaves[leaf].key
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

    cdef void make_request(self, Request* request, int32_t leaf, int32_t* histogram) noexcept nogil:
        request.histogram, request.splittable = histogram, self.splittable(leaf)
        request.search = self.search_for(leaf)
        request.best.score = <float>score_to_beat(&request.search)

    cdef void queue(self, int32_t leaf, const Candidate* best, double gain,
                    int32_t* histogram) noexcept nogil:
        self.leaves[leaf].best = best[0]
        self.frontier.push(Entry(gain, leaf, histogram))

    cdef object copy_splits(self):
        splits = np.empty(self.n_splits, SPLIT_DTYPE)
        memcpy(address(splits), self.splits, self.n_splits * sizeof(Split))
        return splits


@cython.final
cdef class LocalGrower(Grower):
    """Grows trees on rows in memory, with a thread for each shard of `partition`."""

    cdef Partition partition

    def __init__(self, Layout layout, Partition partition, Terms terms, Rules rules,
                 Py_ssize_t pool_bytes):
        Grower.__init__(self, layout, terms, rules, partition.n_shards)
        self.frontier = Frontier(rules.max_leaves, self.evaluator.histogram_size, pool_bytes)
        self.partition = partition

    def grow(self):
        """Grow a tree on the current terms, leave every row in its leaf, and return the splits."""
        cdef int n_shards = self.partition.n_shards
        with nogil:
            run_tasks(start_task, <void*>self, n_shards, n_shards)
            self.grow_tree()
            run_tasks(finish_task, <void*>self, n_shards, n_shards)
        return self.copy_splits()

    cdef void open_root(self) noexcept nogil:
        self.evaluate(0, -1, NULL)

    cdef void open_children(self, Entry parent, int32_t small, int32_t large) noexcept nogil:
        cdef int n_shards = self.partition.n_shards
        cdef int32_t n_rows = self.leaves[small].sums[COUNT] + self.leaves[large].sums[COUNT]
        run_tasks(divide_task, <void*>self, n_shards, n_shards if n_rows >= SHARED_DIVISION else 1)
        if not self.splittable(large):
            self.frontier.release(parent.histogram)
        elif parent.histogram != NULL:
            self.evaluate(small, large, parent.histogram)
        else:
            self.evaluate(small, -1, NULL)
            self.evaluate(large, -1, NULL)

    cdef void evaluate(self, int32_t leaf, int32_t sibling,
                       int32_t* parent_histogram) noexcept nogil:
        """Queue a leaf, and its sibling unless that is -1, if they have splits that gain."""
        cdef int32_t[2] leaves = [leaf, sibling]
        cdef int i, n_requests = 1 if sibling < 0 else 2
        cdef Request[2] requests
        cdef Request* request
        if sibling < 0 and not self.splittable(leaf):
            return
        self.make_request(&requests[0], leaf, self.frontier.take_histogram())
        if sibling >= 0:
            self.make_request(&requests[1], sibling, parent_histogram)
        self.evaluator.evaluate(self.partition.spans_of(leaf), requests, n_requests)
        for i in range(n_requests):
            request = &requests[i]
            if request.best.split.feature < 0:
                self.frontier.release(request.histogram)
            else:
                self.queue(leaves[i], &request.best, gain_of(request), request.histogram)


cdef double score_to_beat(const Search* search) noexcept nogil:
    """Return the score of a gain that dithering alone would hardly ever produce."""
    cdef double variance = 0, hessian = search.sums[HESSIAN] + search.l2
    cdef int plane
    for plane in range(GRADIENT, search.n_planes):
        variance += 1 + search.centres[plane] * search.centres[plane]
    variance *= min(search.sums[COUNT] / (4 * hessian), 1.0)
    return (search.gain_lost + 32 * variance) / search.gain_per_score


cdef void start_task(void* grower, Py_ssize_t shard, int thread) noexcept nogil:
    (<LocalGrower>grower).partition.start(shard, (<Grower>grower).terms.bag)


cdef void divide_task(void* grower, Py_ssize_t shard, int thread) noexcept nogil:
    cdef Py_ssize_t latest = (<Grower>grower).n_splits - 1
    (<LocalGrower>grower).partition.divide(shard, 0, (<Grower>grower).splits, latest)


cdef void finish_task(void* grower, Py_ssize_t shard, int thread) noexcept nogil:
    cdef Py_ssize_t n_splits = (<Grower>grower).n_splits
    (<LocalGrower>grower).partition.finish(shard, (<Grower>grower).splits, n_splits, NULL)
