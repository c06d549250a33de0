cdef class Memory:
    cdef list arrays

    cdef void* zeros(self, Py_ssize_t n_bytes) except NULL
    cdef void* aligned(self, object array) except NULL
    cdef void* hold(self, object array, object dtype) except NULL


cdef object aligned_empty(tuple shape)
cdef object aligned_zeros(tuple shape, object dtype=*)
cdef void* address(object array) except? NULL
