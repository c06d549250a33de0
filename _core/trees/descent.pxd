from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from headwood._core.memory cimport Memory
from headwood._core.trees.split cimport Split


cdef enum:
    BATCH = 8  # trees that are descended together
    BYTE_LEAVES = 256  # the most that `replay` can tell apart

cdef struct Step:  # a split as `replay` wants it, with each byte four times over
    uint32_t feature
    uint32_t leaf
    uint32_t shift
    uint32_t limit

cdef struct Node:  # a split as `walk` wants it; a leaf is its own left child and never goes right
    uint64_t also_right
    uint32_t feature
    uint32_t left  # the right child follows it
    uint32_t leaf
    uint32_t last_left


cdef class Trees:
    cdef Memory memory
    cdef const Split* splits
    cdef const int64_t* starts
    cdef Py_ssize_t n_trees, most_splits
    cdef Step* steps
    cdef Node* nodes

    cdef void replay(self, Py_ssize_t tree, const uint8_t* tile, Py_ssize_t pitch,
                     uint8_t* leaves) noexcept nogil
    cdef void walk(self, const int64_t* trees, Py_ssize_t n_trees, const uint8_t* row,
                   Py_ssize_t pitch, uint32_t* leaves) noexcept nogil


cdef Py_ssize_t tile_rows(Py_ssize_t n_rows) noexcept nogil
