"""Find the leaves of binned rows, in two ways.

`replay` takes a tile of rows, a byte each, through a tree's splits in the order they were made.
It does the work of every split for every row, but for a whole vector of rows at once and without
a branch or a gather. `walk` follows rows from the root, where they are few or trees very large.
"""

cimport cython
from libc.stdint cimport uint16_t

from headwood._core.simd cimport (
    Bytes,
    add_wrapping,
    as_bytes,
    bytes_of,
    inlined,
    ints_of,
    relabel,
    test_bits,
)
from headwood._core.trees.split cimport goes_right
from headwood._core.trees.step cimport step_of

import numpy as np

from .split import SPLIT_DTYPE

cdef enum:
    MOST_WALKERS = 4 * WALKED_ROWS

cdef struct Walker:  # a row on its way down a tree
    int32_t node
    uint16_t row
    uint16_t slot  # for its leaf


cdef Py_ssize_t tile_rows(Py_ssize_t n_rows, int n_threads) noexcept nogil:
    """Return the rows in a tile: one vector, if whole tiles would leave much idle."""
    return TILE if 2 * n_rows > TILE * min(n_threads, 2) else sizeof(Bytes)


@cython.final
cdef class Trees:
    """Trees whose splits are `splits[starts[t]:starts[t + 1]]`."""

    def __init__(self, splits, starts):
        self.memory, self.n_trees = Memory(), len(starts) - 1
        self.splits = <Split*>self.memory.hold(splits, SPLIT_DTYPE)
        self.starts = <int64_t*>self.memory.hold(starts, np.int64)
        self.most_splits = np.diff(starts).max(initial=0)
        self.steps = <Step*>self.memory.zeros(len(splits) * sizeof(Step))
        self.nodes = <Node*>self.memory.zeros(len(splits) * sizeof(Node))
        cdef int32_t** links = <int32_t**>self.memory.zeros((self.most_splits + 1) * sizeof(void*))
        cdef Py_ssize_t j, tree
        for j in range(len(splits)):
            self.steps[j] = step_of(&self.splits[j])
        for tree in range(self.n_trees):
            link(self.nodes, self.splits, self.starts[tree], self.starts[tree + 1], links)

    cdef void replay(self, const int64_t* trees, Py_ssize_t n_trees, const uint8_t* tile,
                     Py_ssize_t pitch, uint8_t* leaves) noexcept nogil:
        """Write the leaves of all `pitch` rows of a tile, for each of up to BATCH trees.

        A tile holds each feature's bins in turn.
        """
        cdef Py_ssize_t k
        if pitch != TILE:
            replay_together(self, trees, n_trees, <const Bytes*>tile, <Bytes*>leaves)
            return
        for k in range(n_trees):
            replay_tile(self, trees[k], <const Bytes*>tile, <Bytes*>(leaves + k * TILE))

    cdef void walk(self, const int64_t* trees, Py_ssize_t n_trees, const uint8_t* tile,
                   Py_ssize_t pitch, Py_ssize_t n_rows, uint32_t* leaves) noexcept nogil:
        """Write the leaves of a tile's first rows, `pitch` for each of up to MOST_WALKED trees."""
        cdef Walker[MOST_WALKERS] walkers
        cdef Py_ssize_t i, k, root, n_walkers = 0
        for k in range(n_trees):
            if n_walkers + n_rows > MOST_WALKERS:
                finish_walks(walkers, n_walkers, self.nodes, tile, pitch, leaves)
                n_walkers = 0
            root = self.starts[trees[k]]
            for i in range(n_rows):
                walkers[n_walkers + i], leaves[k * pitch + i] = Walker(root, i, k * pitch + i), 0
            n_walkers += n_rows if root < self.starts[trees[k] + 1] else 0
        finish_walks(walkers, n_walkers, self.nodes, tile, pitch, leaves)


cdef void finish_walks(Walker* walkers, Py_ssize_t n_walkers, const Node* nodes,
                       const uint8_t* tile, Py_ssize_t pitch, uint32_t* leaves) noexcept nogil:
    """Move all walkers a step at a time, so that none waits for another's load or branch.

    Those that have arrived are dropped in a loop of its own, as loads wait for its stores.
    """
    cdef Py_ssize_t i, n_left
    cdef const Node* node
    cdef Walker walker
    while n_walkers:
        for i in range(n_walkers):
            node = &nodes[walkers[i].node]
            walkers[i].node = node.children[goes_right(
                tile[node.feature * pitch + walkers[i].row], node.last_left, node.also_right
            )]
        n_left = 0
        for i in range(n_walkers):
            walker = walkers[i]
            walkers[n_left], leaves[walker.slot] = walker, ~walker.node
            n_left += walker.node >= 0
        n_walkers = n_left


cdef inline void replay_tile(Trees self, Py_ssize_t tree, const Bytes* tile,
                             Bytes* leaves) noexcept nogil:
    cdef Bytes[VECTORS] labels
    cdef Bytes new = bytes_of(0)
    cdef Py_ssize_t j, k
    for k in range(VECTORS):
        labels[k] = bytes_of(0)
    for j in range(self.starts[tree], self.starts[tree + 1]):
        new = add_wrapping(new, bytes_of(1))
        apply_split(&self.steps[j], &self.splits[j], tile, VECTORS, new, labels)
    for k in range(VECTORS):
        leaves[k] = labels[k]


cdef inline void replay_together(Trees self, const int64_t* trees, Py_ssize_t n_trees,
                                 const Bytes* tile, Bytes* leaves) noexcept nogil:
    """With one vector of rows, each split waits for the last, so the trees take turns."""
    cdef Bytes[BATCH] labels
    cdef Py_ssize_t[BATCH] firsts, stops
    cdef Bytes new = bytes_of(0)
    cdef Py_ssize_t j, k, longest = 0
    for k in range(BATCH):
        labels[k], firsts[k], stops[k] = bytes_of(0), 0, 0
    for k in range(n_trees):
        firsts[k], stops[k] = self.starts[trees[k]], self.starts[trees[k] + 1]
        longest = max(longest, stops[k] - firsts[k])
    for j in range(longest):
        new = add_wrapping(new, bytes_of(1))
        for k in range(BATCH):
            if firsts[k] + j < stops[k]:
                apply_split(&self.steps[firsts[k] + j], &self.splits[firsts[k] + j], tile, 1, new,
                            &labels[k])
    for k in range(BATCH):
        leaves[k] = labels[k]


cdef inline inlined apply_split(const Step* step, const Split* split, const Bytes* tile,
                                Py_ssize_t n_vectors, Bytes new, Bytes* labels) noexcept nogil:
    """The branches share no operand, or GCC would hoist their loads and run out of registers."""
    cdef const Bytes* bins
    cdef Bytes old, shift, limit
    cdef Py_ssize_t k
    if step.shift:
        bins, old = tile + <size_t>step.feature * n_vectors, as_bytes(ints_of(step.leaf))
        shift, limit = as_bytes(ints_of(step.shift)), as_bytes(ints_of(step.limit))
        for k in range(n_vectors):
            labels[k] = relabel(labels[k], old, new, add_wrapping(bins[k], shift), limit)
    else:
        bins, old = tile + split.feature * n_vectors, bytes_of(split.leaf)
        for k in range(n_vectors):
            labels[k] = relabel(labels[k], old, new, bytes_of(0),
                                test_bits(split.also_right, bins[k]))


cdef void link(Node* nodes, const Split* splits, Py_ssize_t first, Py_ssize_t stop,
               int32_t** links) noexcept nogil:
    """Turn a tree's splits into nodes. `links` keeps where each leaf hangs."""
    cdef Py_ssize_t j, leaf, new
    for j in range(first, stop):
        leaf, new = splits[j].leaf, j - first + 1
        nodes[j].also_right, nodes[j].feature = splits[j].also_right, splits[j].feature
        nodes[j].last_left = splits[j].last_left
        nodes[j].children[0], nodes[j].children[1] = ~leaf, ~new
        if j > first:
            links[leaf][0] = j
        links[leaf], links[new] = &nodes[j].children[0], &nodes[j].children[1]
