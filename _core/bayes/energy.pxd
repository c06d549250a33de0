from headwood._core.losses.base cimport Loss
from headwood._core.memory cimport Memory
from headwood._core.rows cimport Rows


cdef class Energy:
    cdef Memory memory
    cdef Loss loss
    cdef object matrix  # which owns X
    cdef Rows X
    cdef const double* y
    cdef const double* weights
    cdef const double* offset
    cdef const double* precision
    cdef const double* prior_mean
    cdef Py_ssize_t n_outputs, size, n_parts, block_size, unchecked_work
    cdef int n_threads

    # The sweep in progress.
    cdef Py_ssize_t count
    cdef Py_ssize_t stride  # of a column in `table`: whole vectors if X is sparse
    cdef bint wants_gradient
    cdef double* table  # the points, by column of X, then point, then output
    cdef double* sums  # for each part of the rows, an array laid out like `table`
    cdef double* scratch  # four blocks for each thread

    cdef int evaluate(self, const double* points, Py_ssize_t count, bint wants_gradient,
                      double* out) except -1 nogil
    cdef void sweep(self, const double* points, double* out) noexcept nogil
