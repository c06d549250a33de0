cimport cython


@cython.final
cdef class Pull:
    cdef readonly int n_parts
    cdef Py_ssize_t n_columns, n_outputs, stride
    cdef Py_ssize_t copy_size  # in cells
    cdef double l1
    cdef double even_reach  # that of every column, or zero if they differ
    cdef double* copies
    cdef double* dampings
    cdef double* reaches
    cdef double* mean  # of the snapshots, or NULL if the last epoch took only one
    cdef double[:, :, ::1] all_copies
    cdef double[:, ::1] means, centres, latest, moves
    cdef object keep_alive

    cdef void merge(self, int part, Py_ssize_t snapshot, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t first_damped(self) noexcept nogil
    cdef void shift(self, Py_ssize_t line, const double* pushes) noexcept nogil
