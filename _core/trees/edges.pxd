from libc.stdint cimport int64_t, uint8_t

from headwood._core.memory cimport Memory
from headwood._core.trees.features cimport Strided


cdef class Edges:
    cdef Memory memory
    cdef const int64_t* starts
    cdef const int64_t* counts
    cdef const float* singles
    cdef const double* doubles

    cdef uint8_t find_bin(self, Py_ssize_t feature, double value) noexcept nogil
    cdef void find_bins(self, Py_ssize_t feature, Strided column, const int64_t* rows,
                        Py_ssize_t count, uint8_t* bins) noexcept nogil
