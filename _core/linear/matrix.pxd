cdef struct Rows:
    const char* values
    const char* indices
    const char* pointer
    const Py_ssize_t* chosen  # where each row lies in the arrays above, or NULL for all in order
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    int value_size  # in bytes: 4 or 8
    int index_size  # in bytes: 4, 8, or 0 if the rows are dense


cdef class Matrix:
    cdef Rows rows
    cdef object source, positions, arrays
    cdef readonly Py_ssize_t n_entries
    cdef readonly int n_threads

    cdef int count_parts(self, double work, double work_per_part) noexcept


cdef void* checked_address(object array, tuple shape, object dtype=*) except? NULL
