from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from headwood._core.memory cimport Memory
from headwood._core.simd cimport LANES
from headwood._core.trees.split cimport Split
from headwood._core.trees.step cimport Step


cdef enum:
    VECTORS = 8  # per tile: enough to hide latency, and few enough to stay in registers
    TILE = VECTORS * 4 * LANES
    BATCH = 8  # trees in one call of `replay`, and whose values are added together
    MOST_WALKED = 64  # trees in one call of `walk`
    WALKED_ROWS = 128  # the widest tile that `walk` takes
    BYTE_LEAVES = 256  # the most that `replay` can tell apart

cdef struct Node:  # a split as `walk` wants it
    uint64_t also_right
    uint32_t feature
    uint32_t last_left
    int32_t[2] children  # other nodes, or the complements of leaves


cdef class Trees:
    cdef Memory memory
    cdef const Split* splits
    cdef const int64_t* starts
    cdef Py_ssize_t n_trees, most_splits
    cdef Step* steps
    cdef Node* nodes

    cdef void replay(self, const int64_t* trees, Py_ssize_t n_trees, const uint8_t* tile,
                     Py_ssize_t pitch, uint8_t* leaves) noexcept nogil
    cdef void walk(self, const int64_t* trees, Py_ssize_t n_trees, const uint8_t* tile,
                   Py_ssize_t pitch, Py_ssize_t n_rows, uint32_t* leaves) noexcept nogil


cdef Py_ssize_t tile_rows(Py_ssize_t n_rows, int n_threads) noexcept nogil
