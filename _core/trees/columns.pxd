from libc.stdint cimport uint8_t, uint32_t

from headwood._core.memory cimport Memory


cdef struct Entries:  # the rows of a column, ascending, that are not in its default bin
    uint32_t* rows
    uint8_t* bins
    Py_ssize_t count

cdef struct Column:
    uint8_t* bins  # one per row, or NULL if only the entries are stored
    Entries entries
    uint8_t default


cdef class Columns:
    cdef Memory memory
    cdef Column* columns
    cdef readonly Py_ssize_t n_rows, n_features

    cdef Entries entries(self, Py_ssize_t feature, Entries scratch) noexcept nogil
    cdef Entries new_scratch(self, Memory memory) except *


cdef inline Py_ssize_t whole_lines(Py_ssize_t n_rows) noexcept nogil:
    """Return the bytes of a column of bins, which is read in whole vectors."""
    return (n_rows + 63) & -64
