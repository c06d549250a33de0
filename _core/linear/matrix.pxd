from headwood._core.rows cimport Rows


cdef class Matrix:
    cdef Rows rows
    cdef readonly object source
    cdef object positions, arrays
    cdef readonly Py_ssize_t n_entries
    cdef readonly int n_threads

    cdef Rows rows_without_ones(self) noexcept
    cdef int count_parts(self, double work, double work_per_part) noexcept


cdef void* checked_address(object array, tuple shape, object dtype=*) except? NULL
