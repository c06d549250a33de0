"""One-pass checks of a compressed sparse matrix, made before anything follows its indices."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport strchr

import numpy as np

cdef object ndarray = np.ndarray

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum:
    BLOCK = 64  # a loop of known length is vectorised even at -O2
    STRETCH = 4096

cdef struct Vector:
    const void* data
    Py_ssize_t length  # -1 if the array is not one that kernels can read
    Py_ssize_t item_size


def is_valid_pointer(const index_t[::1] pointer, Py_ssize_t n_entries):
    """Tell whether a non-empty index pointer starts at 0, never falls and stays in n_entries."""
    cdef Py_ssize_t last = pointer.shape[0] - 1
    return rises_from_zero(&pointer[0], last) and pointer[last] <= n_entries


def is_canonical(const index_t[::1] pointer, const index_t[::1] indices, Py_ssize_t n_columns):
    """Tell whether, under a valid pointer, each row's indices rise and lie in [0, n_columns)."""
    return rows_rise(&pointer[0], &indices[0], pointer.shape[0] - 1, n_columns)


def is_ready(pointer, indices, data, Py_ssize_t n_rows, Py_ssize_t n_columns,
             bint needs_order=True):
    """Tell whether any three objects are, as they stand, a CSR matrix of floats.

    With `needs_order`, it must be canonical too.
    """
    cdef Vector starts = vector_of(pointer, b"ilq"), columns = vector_of(indices, b"ilq")
    if starts.length <= 0 or starts.length - 1 != n_rows or starts.item_size != columns.item_size:
        return False
    if columns.length < 0 or vector_of(data, b"fd").length != columns.length:
        return False
    if starts.item_size == 4:
        return is_whole(<const int32_t*>starts.data, columns, n_rows, n_columns, needs_order)
    return is_whole(<const int64_t*>starts.data, columns, n_rows, n_columns, needs_order)


cdef Vector vector_of(array, const char* formats) except *:
    """Accept a contiguous 1-D array. The format of a swapped or unaligned one has a prefix."""
    cdef Py_buffer view
    cdef Vector vector = Vector(NULL, -1, 0)
    if type(array) is not ndarray or array.dtype.kind not in "if":
        return vector
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    if view.ndim == 1 and view.strides[0] == view.itemsize and strchr(formats, view.format[0]):
        vector = Vector(view.buf, view.shape[0], view.itemsize)
    PyBuffer_Release(&view)
    return vector


cdef bint is_whole(const index_t* pointer, Vector indices, Py_ssize_t n_rows,
                   Py_ssize_t n_columns, bint needs_order) noexcept:
    if pointer[n_rows] != indices.length or not rises_from_zero(pointer, n_rows):
        return False
    if needs_order:
        return rows_rise(pointer, <const index_t*>indices.data, n_rows, n_columns)
    return are_within(<const index_t*>indices.data, indices.length, n_columns)


cdef bint rises_from_zero(const index_t* pointer, Py_ssize_t n_rows) noexcept:
    cdef Py_ssize_t i, start = 0
    cdef int32_t falls = 0
    with nogil:
        while start + BLOCK <= n_rows:
            for i in range(BLOCK):
                falls |= pointer[start + i + 1] < pointer[start + i]
            start += BLOCK
        for i in range(start, n_rows):
            falls |= pointer[i + 1] < pointer[i]
    return pointer[0] == 0 and not falls


cdef bint are_within(const index_t* indices, Py_ssize_t n, Py_ssize_t size) noexcept:
    """Tell whether all lie in [0, size)."""
    cdef Py_ssize_t i, start = 0
    cdef index_t signs = 0, last = min(size - 1, INT32_MAX) if index_t is int32_t else size - 1
    with nogil:
        while start + BLOCK <= n:
            for i in range(BLOCK):
                signs |= margin(indices[start + i], last)
            start += BLOCK
        for i in range(start, n):
            signs |= margin(indices[i], last)
    return signs >= 0


cdef inline index_t margin(index_t index, index_t last) noexcept nogil:
    """Return a number that is negative unless 0 <= index <= last. The difference may wrap."""
    return index | <index_t>(<uint64_t>last - <uint64_t>index)


cdef bint rows_rise(const index_t* pointer, const index_t* indices, Py_ssize_t n_rows,
                    Py_ssize_t n_columns) noexcept:
    """Check the order and the range of the indices.

    Rows rise strictly if the indices, read as one sequence, fail to rise only where a row starts;
    and then just the ends of each row need a range check.
    """
    cdef Py_ssize_t row, start, stop, end, n_falls = 0, counted = 1, n_entries = pointer[n_rows]
    cdef bint outside = False
    with nogil:
        for row in range(n_rows):
            start, stop = pointer[row], pointer[row + 1]
            if stop > counted:  # a little ahead, so that the rows' ends are still in the cache
                end = min(stop + STRETCH, n_entries)
                n_falls += count_falls(indices + counted - 1, end - counted + 1)
                counted = end
            if start < stop:
                outside |= (indices[start] < 0) | (indices[stop - 1] >= n_columns)
                if start > 0:
                    n_falls -= indices[start] <= indices[start - 1]
    return n_falls == 0 and not outside


cdef Py_ssize_t count_falls(const index_t* values, Py_ssize_t n) noexcept nogil:
    """Count the values that are no greater than the one before."""
    cdef Py_ssize_t i, start = 1, total = 0
    cdef int32_t in_block
    while start + BLOCK <= n:
        in_block = 0
        for i in range(BLOCK):
            in_block += values[start + i] <= values[start + i - 1]
        total += in_block
        start += BLOCK
    for i in range(start, n):
        total += values[i] <= values[i - 1]
    return total
