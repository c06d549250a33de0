"""Find the leaves of binned rows, in two ways.

`replay` takes a tile of rows, a byte each, through a tree's splits in the order they were made.
It does the work of every split for every row, but for a whole vector of rows at once and without
a branch or a gather. `walk` follows one row from the root, for a few rows or very large trees.
"""

cimport cython

from headwood._core.simd cimport (
    LANES,
    Bytes,
    add_wrapping,
    as_bytes,
    bytes_of,
    inlined,
    ints_of,
    relabel,
    test_bits,
)
from headwood._core.trees.split cimport LAST_BIN, goes_right

import numpy as np

from .split import SPLIT_DTYPE

cdef enum:
    VECTORS = 8  # per tile: enough to hide latency, and few enough to stay in registers
    TILE = VECTORS * 4 * LANES
    FOUR_TIMES = 0x01010101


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
        self.nodes = <Node*>self.memory.zeros((2 * len(splits) + self.n_trees) * sizeof(Node))
        cdef uint32_t[::1] node_of_leaf = np.empty(self.most_splits + 1, np.uint32)
        cdef Py_ssize_t j, tree
        for j in range(len(splits)):
            self.steps[j] = step_of(&self.splits[j])
        for tree in range(self.n_trees):
            link(self.nodes, 2 * self.starts[tree] + tree, self.splits + self.starts[tree],
                 self.starts[tree + 1] - self.starts[tree], &node_of_leaf[0])

    cdef void replay(self, Py_ssize_t tree, const uint8_t* tile, Py_ssize_t pitch,
                     uint8_t* leaves) noexcept nogil:
        """Write the leaf of all `pitch` rows of a tile, which holds each feature's bins in turn."""
        if pitch == TILE:
            replay_vectors(self, tree, tile, VECTORS, leaves)
        else:
            replay_vectors(self, tree, tile, 1, leaves)

    cdef void walk(self, const int64_t* trees, Py_ssize_t n_trees, const uint8_t* row,
                   Py_ssize_t pitch, uint32_t* leaves) noexcept nogil:
        """Write one row's leaf in each of up to BATCH trees, at every `pitch`-th place."""
        cdef uint32_t[BATCH] at
        cdef uint32_t child, moved = True
        cdef const Node* node
        cdef Py_ssize_t k, tree
        for k in range(BATCH):
            tree = trees[min(k, n_trees - 1)]
            at[k] = 2 * self.starts[tree] + tree
        while moved:
            moved = False
            for k in range(BATCH):
                node = &self.nodes[at[k]]
                child = node.left + goes_right(row[node.feature * pitch], node.last_left,
                                               node.also_right)
                moved |= child ^ at[k]
                at[k] = child
        for k in range(n_trees):
            leaves[k * pitch] = self.nodes[at[k]].leaf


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


cdef inline Step step_of(const Split* split) noexcept nogil:
    """Turn a numeric split into one signed comparison; a shift of zero marks a categorical.

    Adding 128 maps bins onto signed bytes in order. Adding 127 wraps bin 0 to the top instead,
    which sends missing values right.
    """
    cdef uint32_t shift = 0 if split.categorical else 128 - (split.also_right & 1)
    return Step(split.feature, (split.leaf & 255) * <uint32_t>FOUR_TIMES, shift * FOUR_TIMES,
                ((split.last_left + shift) & 255) * FOUR_TIMES)


cdef void link(Node* nodes, uint32_t root, const Split* splits, Py_ssize_t n_splits,
               uint32_t* node_of_leaf) noexcept nogil:
    cdef Py_ssize_t j
    cdef uint32_t left
    cdef const Split* split
    nodes[root], node_of_leaf[0] = Node(0, 0, root, 0, LAST_BIN), root
    for j in range(n_splits):
        split, left = &splits[j], root + 1 + 2 * j
        nodes[node_of_leaf[split.leaf]] = Node(split.also_right, split.feature, left, 0,
                                               split.last_left)
        nodes[left], node_of_leaf[split.leaf] = Node(0, 0, left, split.leaf, LAST_BIN), left
        nodes[left + 1], node_of_leaf[j + 1] = Node(0, 0, left + 1, j + 1, LAST_BIN), left + 1
