"""Raw pointers into NumPy arrays, for kernels that keep them in structs."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy

import math

import numpy as np

cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define ALIGNMENT_SLACK 0 /* which would hide an overrun from the sanitizer */
    #else
    #define ALIGNMENT_SLACK 63
    #endif
    """
    const Py_ssize_t ALIGNMENT_SLACK


cdef class Memory:
    """The owner of a kernel's arrays: its pointers are good for as long as it lives."""

    def __cinit__(self):
        self.arrays = []

    cdef void* zeros(self, Py_ssize_t n_bytes) except NULL:
        return self.hold(aligned_zeros((n_bytes,), np.uint8), np.uint8)

    cdef void* aligned(self, object array) except NULL:
        """Return a copy of a contiguous array that starts a cache line."""
        return memcpy(self.zeros(array.nbytes), address(array), array.nbytes)

    cdef void* hold(self, object array, object dtype) except NULL:
        """Return the data of `array`, copied only if it is not contiguous or not of `dtype`."""
        self.arrays.append(np.ascontiguousarray(array, dtype))
        return address(self.arrays[len(self.arrays) - 1])


cdef object aligned_zeros(tuple shape, object dtype=np.float64):
    """Return an array that starts a cache line. Pages are taken when they are first touched."""
    return aligned_by(np.zeros, shape, dtype)


cdef object aligned_empty(tuple shape):
    return aligned_by(np.empty, shape, np.float64)


cdef object aligned_by(allocate, tuple shape, dtype):
    padded = allocate(math.prod(shape) * np.dtype(dtype).itemsize + ALIGNMENT_SLACK, np.uint8)
    return np.ndarray(shape, dtype, padded, -<size_t>address(padded) & ALIGNMENT_SLACK)


cdef void* address(object array) except? NULL:
    """Return where a C-ordered array starts, or NULL for None. It is cheaper than a memoryview."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data
