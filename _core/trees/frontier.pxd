from libc.stdint cimport int32_t

from headwood._core.memory cimport Memory


cdef struct Entry:
    double gain
    int32_t leaf
    int32_t* histogram  # NULL once the pool has taken it back


cdef class Frontier:
    cdef Memory memory
    cdef Entry* heap
    cdef Py_ssize_t size
    cdef int32_t** spare
    cdef Py_ssize_t n_spare

    cdef void push(self, Entry entry) noexcept nogil
    cdef Entry pop(self) noexcept nogil
    cdef int32_t* take_histogram(self) noexcept nogil
    cdef void release(self, int32_t* histogram) noexcept nogil
    cdef void clear(self) noexcept nogil
