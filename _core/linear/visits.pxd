cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t


@cython.final
cdef class Visits:
    cdef uint32_t[::1] order  # the row of each visit; a part's start at `first(part)`
    cdef Py_ssize_t[::1] counts  # of each part's visits
    cdef uint8_t[::1] rests  # for each row, the logarithm of the epochs between its visits
    cdef uint32_t[::1] blocks, runs
    cdef Py_ssize_t n_rows, n_parts, n_epochs, run, runs_per_block
    cdef uint64_t seed

    cdef Py_ssize_t deal(self) noexcept nogil
    cdef Py_ssize_t first(self, Py_ssize_t part) noexcept nogil
    cdef void list_part(self, Py_ssize_t part) noexcept nogil
