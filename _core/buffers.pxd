"""The memory of an array whose type is known only at run time."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer


cdef inline char* address_of(object array) except? NULL:
    """Return where a C-ordered array starts, or NULL for None. The caller keeps it alive."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef char* start = <char*>view.buf
    PyBuffer_Release(&view)
    return start
