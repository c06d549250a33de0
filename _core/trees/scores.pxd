from headwood._core.losses.base cimport Block, Loss
from headwood._core.memory cimport Memory


cdef class Scores:
    cdef Memory memory
    cdef Loss loss
    cdef Block block
    cdef Py_ssize_t block_rows  # taken at a time, so that their cells stay in the first cache
    cdef int n_threads
    cdef double* buffers

    cdef double* buffer(self, int thread, int which) noexcept nogil


cdef void differentiate(Loss loss, Block block, double* gradient, double* hessian) noexcept nogil
