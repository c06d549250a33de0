from libc.stdint cimport int32_t, int64_t


cdef struct Strided:
    const char* data
    Py_ssize_t stride  # in bytes
    bint wide  # 64-bit items rather than 32-bit


cdef class Features:
    cdef readonly Py_ssize_t n_rows
    cdef Strided* columns  # NULL if the features are sparse
    cdef Py_ssize_t n_adjacent  # the first columns, if those lie side by side over 16 bytes or more
    cdef Strided data, indices, indptr
    cdef object owners


cdef inline double value_at(Strided array, Py_ssize_t i) noexcept nogil:
    cdef const char* item = array.data + i * array.stride
    return (<const double*>item)[0] if array.wide else (<const float*>item)[0]


cdef inline int64_t index_at(Strided array, Py_ssize_t i) noexcept nogil:
    cdef const char* item = array.data + i * array.stride
    return (<const int64_t*>item)[0] if array.wide else (<const int32_t*>item)[0]


cdef inline Strided from_item(Strided array, Py_ssize_t start) noexcept nogil:
    array.data += start * array.stride
    return array


cdef Strided strided(object array, int axis=*) except *
