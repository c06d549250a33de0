cimport cython

from headwood._core.linear.lines cimport Lines


@cython.final
cdef class Plane:
    cdef Lines lines
    cdef object copies, snapshots, cells, factors


@cython.final
cdef class Pull:
    cdef readonly int n_parts
    cdef Plane columns, intercepts
    cdef Py_ssize_t n_columns, n_outputs
    cdef double even_reach  # that of every column, or zero if they differ
    cdef object first_centre
    cdef double[:, :, ::1] sums
    cdef double[::1] momentum

    cdef void expect_snapshots(self, Py_ssize_t count) noexcept nogil
    cdef (Py_ssize_t, Py_ssize_t) share_of(self, Py_ssize_t part) noexcept nogil
    cdef void merge_share(self, int part, Py_ssize_t snapshot) noexcept nogil
