from libc.stdint cimport int64_t

from headwood._core.rows cimport Rows
from headwood._core.simd cimport Floats

cdef enum:
    GROUP = 16  # columns are padded to this many at every level, so that sums round alike


cdef class Batches:
    cdef Rows X
    cdef const Py_ssize_t* order
    cdef readonly Py_ssize_t n_visits, batch_size
    cdef Py_ssize_t stride, skipped, capacity
    cdef bint has_intercept
    cdef object owners

    # The batch that was loaded last, seen through its distinct columns.
    cdef Py_ssize_t n_rows, n_vectors
    cdef int64_t* offsets  # of each column in the table, in bytes
    cdef float* peaks  # each column's value of greatest magnitude

    # Its entries, if it has several rows.
    cdef int64_t* starts
    cdef int64_t* places  # among the distinct columns
    cdef int64_t* lookup
    cdef float* values

    cdef Py_ssize_t most_entries(self) noexcept nogil
    cdef void load(self, Py_ssize_t first) noexcept nogil
    cdef Py_ssize_t read_row(self, Py_ssize_t visit, int64_t* offsets, float* values) noexcept nogil
    cdef Py_ssize_t merge_columns(self) noexcept nogil
    cdef void fetch_ahead(self, Py_ssize_t first, const char* table) noexcept nogil
    cdef void multiply(self, const Floats* by_column, double* by_row) noexcept nogil
    cdef void spread(self, const double* by_row, double factor, Floats* by_column) noexcept nogil
    cdef double squared_norm(self, const Floats* factors) noexcept nogil
