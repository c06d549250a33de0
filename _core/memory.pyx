"""Raw pointers into NumPy arrays, for kernels that keep them in structs."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy

import numpy as np


cdef class Memory:
    """The owner of a kernel's arrays: its pointers are good for as long as it lives."""

    def __cinit__(self):
        self.arrays = []

    cdef void* zeros(self, Py_ssize_t n_bytes) except NULL:
        return self.hold(aligned_zeros(n_bytes), np.uint8)

    cdef void* aligned(self, object array) except NULL:
        """Return a copy of a contiguous array that starts a cache line."""
        return memcpy(self.zeros(array.nbytes), address(array), array.nbytes)

    cdef void* hold(self, object array, object dtype) except NULL:
        """Return the data of `array`, copied only if it is not contiguous or not of `dtype`."""
        self.arrays.append(np.ascontiguousarray(array, dtype))
        return address(self.arrays[len(self.arrays) - 1])


cdef object aligned_zeros(Py_ssize_t n_bytes):
    """Return zero bytes that start a cache line. Pages are taken when they are first touched."""
    padded = np.zeros(n_bytes + 63, np.uint8)
    cdef Py_ssize_t start = -<size_t>address(padded) & 63
    return padded[start:start + n_bytes]


cdef void* address(object array) except NULL:
    """Return the data of a contiguous array, at a fraction of the cost of a memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data
