from libc.stdint cimport int32_t, int64_t, uint8_t

from headwood._core.memory cimport Memory
from headwood._core.trees.descent cimport Trees
from headwood._core.trees.edges cimport Edges
from headwood._core.trees.features cimport Features


cdef class Predictor:
    cdef Memory memory
    cdef Trees trees
    cdef Edges edges
    cdef Py_ssize_t n_features, n_outputs, width
    cdef const int64_t* sources
    cdef const int64_t* first_outputs
    cdef const int64_t* by_output
    cdef const double* values
    cdef const int32_t* first_features  # of each column, and one more: where its features start
    cdef uint8_t* zero_bins

    cdef run(self, Features features, const int64_t* trees, Py_ssize_t n_trees, baseline, scores,
             leaves, int n_threads)
    cdef void bin_rows(self, Features features, Py_ssize_t first, Py_ssize_t count, uint8_t* tile,
                       Py_ssize_t pitch) noexcept nogil
    cdef void bin_sparse(self, Features features, Py_ssize_t first, Py_ssize_t count,
                         uint8_t* tile, Py_ssize_t pitch) noexcept nogil
