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
    MOST_WALKERS = 512

cdef struct Walker:  # a row on its way down a tree
    int32_t node
    uint16_t row
    uint16_t slot  # for its leaf


cdef Py_ssize_t tile_rows(Py_ssize_t n_rows) noexcept nogil:
    """Return the rows in a tile: one vector, if a few of those hold them all."""
    return TILE if n_rows > 2 * <Py_ssize_t>sizeof(Bytes) else sizeof(Bytes)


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

    cdef void replay(self, Py_ssize_t tree, const uint8_t* tile, Py_ssize_t pitch,
                     uint8_t* leaves) noexcept nogil:
        """Write the leaf of all `pitch` rows of a tile, which holds each feature's bins in turn."""
        if pitch == TILE:
            replay_vectors(self, tree, tile, VECTORS, leaves)
        else:
            replay_vectors(self, tree, tile, 1, leaves)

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
    """Move all walkers a step at a time, so that none waits for another's load or branch."""
    cdef Py_ssize_t i, n_left
    cdef const Node* node
    cdef Walker walker
    while n_walkers:
        n_left = 0
        for i in range(n_walkers):
            walker = walkers[i]
            node = &nodes[walker.node]
            walker.node = node.children[
                goes_right(tile[node.feature * pitch + walker.row], node.last_left, node.also_right)
            ]
            walkers[n_left], leaves[walker.slot] = walker, ~walker.node
            n_left += walker.node >= 0
        n_walkers = n_left


cdef inline inlined replay_vectors(Trees self, Py_ssize_t tree, const uint8_t* tile,
                                   Py_ssize_t n_vectors, uint8_t* leaves) noexcept nogil:
    cdef Bytes[VECTORS] labels
    cdef Bytes old, shift, limit, new = bytes_of(0)
    cdef const Bytes* bins
    cdef const Step* step
    cdef Py_ssize_t j, k
    for k in range(n_vectors):
        labels[k] = bytes_of(0)
    for j in range(self.starts[tree], self.starts[tree + 1]):
        step = &self.steps[j]
        bins = <const Bytes*>(tile + <size_t>step.feature * n_vectors * sizeof(Bytes))
        old, new = as_bytes(ints_of(step.leaf)), add_wrapping(new, bytes_of(1))
        shift, limit = as_bytes(ints_of(step.shift)), as_bytes(ints_of(step.limit))
        if step.shift:
            for k in range(n_vectors):
                labels[k] = relabel(labels[k], old, new, add_wrapping(bins[k], shift), limit)
        else:
            for k in range(n_vectors):
                labels[k] = relabel(labels[k], old, new, shift,
                                    test_bits(self.splits[j].also_right, bins[k]))
    for k in range(n_vectors):
        (<Bytes*>leaves)[k] = labels[k]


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
