"""The caller's feature values, read in place."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc

import numpy as np


@cython.final
cdef class Features:
    """A view of a float matrix of any strides, a list of float columns, or a CSR matrix.

    The `derived` columns follow those of dense `values`.
    """

    def __cinit__(self, values, Py_ssize_t n_rows, Py_ssize_t n_columns, derived=()):
        cdef Py_ssize_t j
        cdef Strided first_row
        self.n_rows, self.owners = n_rows, (values, derived)
        if not isinstance(values, (np.ndarray, list)):
            self.data, self.indices = strided(values.data), strided(values.indices)
            self.indptr = strided(values.indptr)
            return
        self.columns = <Strided*>PyMem_Malloc((n_columns + len(derived)) * sizeof(Strided))
        if self.columns == NULL:
            raise MemoryError()
        if isinstance(values, list):
            for j in range(n_columns):
                self.columns[j] = strided(values[j])
        else:
            self.columns[0], first_row = strided(values, 0), strided(values, 1)
            for j in range(1, n_columns):
                self.columns[j] = self.columns[0]
                self.columns[j].data += j * first_row.stride
            if first_row.stride == 4 << first_row.wide and n_columns * first_row.stride >= 16:
                self.n_adjacent = n_columns
        for j in range(len(derived)):
            self.columns[n_columns + j] = strided(derived[j])

    def __dealloc__(self):
        PyMem_Free(self.columns)


cdef Strided strided(object array, int axis=0) except *:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Strided result = Strided(<const char*>view.buf, view.strides[axis], view.itemsize == 8)
    PyBuffer_Release(&view)
    return result
