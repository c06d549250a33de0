from libc.stdint cimport int64_t, uint8_t

from headwood._core.memory cimport Memory
from headwood._core.trees.features cimport Features


cdef struct Table:  # where a feature's edges lie, in either precision
    Py_ssize_t heap
    Py_ssize_t ascending
    int depth  # of the heap


cdef class Edges:
    cdef Memory memory
    cdef Py_ssize_t n_features
    cdef Table* tables
    cdef double* doubles
    cdef float* floors  # a float32 exceeds an edge if it exceeds the edge's floor
    cdef float* nearest

    cdef uint8_t find_bin(self, Py_ssize_t feature, double value) noexcept nogil
    cdef void bin_dense(self, Features features, const int64_t* sources, const int64_t* rows,
                        Py_ssize_t first, Py_ssize_t count, uint8_t* bins,
                        Py_ssize_t pitch) noexcept nogil
