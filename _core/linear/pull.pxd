cimport cython


cdef struct Lines:  # arrays with `stride` cells for each line, but for the last two
    double* copies  # of the pull, `copy_size` apart
    double* mean  # of the snapshots: the first copy, if the last epoch took only one
    double* centre
    double* weights
    double* moves  # of the weights in the last epoch
    double* dampings
    double* reaches
    Py_ssize_t stride
    Py_ssize_t copy_size
    Py_ssize_t n_parts


@cython.final
cdef class Pull:
    cdef readonly int n_parts
    cdef Lines lines
    cdef Py_ssize_t n_columns, n_outputs
    cdef Py_ssize_t intercept  # its line, which starts a vector
    cdef double l1
    cdef double even_reach  # that of every column, or zero if they differ
    cdef object copies, planes, factors
    cdef double[:, :, ::1] sums
    cdef double[::1] momentum
    cdef double* snapshots

    cdef (Py_ssize_t, Py_ssize_t) share_of(self, Py_ssize_t part) noexcept nogil
    cdef void merge(self, int part, Py_ssize_t snapshot, Py_ssize_t count) noexcept nogil
