"""A linear model on a single row, where building a design matrix would be most of the work."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from headwood._core.memory cimport address

import numpy as np

cdef object empty = np.empty, ndarray = np.ndarray, FLOAT64 = np.dtype(np.float64)

cdef struct View:  # of an array with one axis or two, whose items have 4 or 8 bytes
    const char* data
    Py_ssize_t n_rows, length, row_stride, stride
    bint wide

cdef struct Row:
    View values
    View indices  # its data is NULL if the row is dense
    Py_ssize_t n_passed  # categorical columns so far; a sparse row has none
    Py_ssize_t shift  # the columns that they have added to the design

cdef struct Entry:
    Py_ssize_t column
    double value


@cython.final
cdef class OneRow:
    """Reads the `values` of a one-row table as entries of the design matrix.

    `n_levels` has an entry for each categorical column of X, and column `skipped`, if not -1, is
    left out. The methods return None where the general path must take over: for a list of
    columns, or NaN or infinity.
    """

    cdef const Py_ssize_t[::1] categoricals  # their positions in X, ascending, and then -1
    cdef const Py_ssize_t[::1] n_levels
    cdef Py_ssize_t skipped, width

    def __init__(self, Py_ssize_t n_columns, dict n_levels, Py_ssize_t skipped):
        positions = sorted(n_levels)
        self.categoricals = np.array([*positions, -1], np.intp)
        self.n_levels = np.array([n_levels[position] for position in positions], np.intp)
        self.skipped, self.width = skipped, n_columns + sum(n_levels.values()) - len(n_levels)

    def entries(self, values):
        """Return the row's columns and numbers, ending with a 1 in the column after the last."""
        if isinstance(values, list):
            return None
        cdef Row row = row_of(values)
        cdef Py_ssize_t i, length = row.values.length
        cdef Entry entry
        columns, numbers = empty(length + 1, np.intp), empty(length + 1)
        cdef Py_ssize_t* column = <Py_ssize_t*>address(columns)
        cdef double* number = <double*>address(numbers)
        for i in range(length):
            entry = self.entry(&row, i)
            if not isfinite(entry.value):
                return None
            column[i], number[i] = entry.column, entry.value
        column[length], number[length] = self.width, 1
        return columns, numbers

    def scores(self, values, coef, intercept):
        """Return shape (1, n_outputs), from `coef` and `intercept` shaped as in scikit-learn."""
        if isinstance(values, list) or not are_doubles(coef):
            return None
        cdef Row row = row_of(values)
        cdef View weights = view_of(coef), constants
        cdef double constant = 0
        if isinstance(intercept, float):
            constant = intercept
            constants = View(<char*>&constant, 1, weights.n_rows, 0, 0, True)
        elif are_doubles(intercept):
            constants = view_of(intercept)
        else:
            return None
        if weights.length != self.width or constants.length != weights.n_rows:
            return None
        raw = empty((1, weights.n_rows))
        return raw if self.multiply(&row, &weights, &constants, <double*>address(raw)) else None

    cdef bint multiply(self, Row* row, const View* weights, const View* constants,
                       double* raw) noexcept:
        """Write each output's score, and tell whether all are finite."""
        cdef Py_ssize_t i, k
        cdef Entry entry
        cdef const char* weight
        cdef bint is_finite = True
        for k in range(weights.n_rows):
            raw[k] = 0
        for i in range(row.values.length):
            entry = self.entry(row, i)
            if entry.value != 0:
                weight = weights.data + entry.column * weights.stride
                for k in range(weights.n_rows):
                    raw[k] += entry.value * (<const double*>(weight + k * weights.row_stride))[0]
        for k in range(weights.n_rows):
            raw[k] += number_at(constants, k)
            is_finite &= isfinite(raw[k]) != 0
        return is_finite

    cdef inline Entry entry(self, Row* row, Py_ssize_t i) noexcept:
        """Return entry i, having been asked for all before it. A gap is a zero in column 0."""
        cdef Py_ssize_t j = i if row.indices.data == NULL else index_at(&row.indices, i)
        cdef Py_ssize_t start = j + row.shift
        cdef double value = number_at(&row.values, i)
        if j != self.categoricals[row.n_passed]:
            return Entry(0, 0) if j == self.skipped else Entry(start, value)
        row.shift += self.n_levels[row.n_passed] - 1
        row.n_passed += 1
        return Entry(start + <Py_ssize_t>value, 1) if value >= 0 else Entry(0, 0)


cdef bint are_doubles(array) except -1:
    return type(array) is ndarray and array.dtype == FLOAT64 and 1 <= array.ndim <= 2


cdef Row row_of(values) except *:
    cdef Row row
    memset(&row, 0, sizeof(Row))
    if isinstance(values, ndarray):
        row.values = view_of(values)
    else:
        row.values = view_of(values.data)
        row.indices = view_of(values.indices)
    return row


cdef View view_of(array) except *:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    cdef int last = buffer.ndim - 1
    cdef View view = View(<const char*>buffer.buf, buffer.shape[0] if last else 1,
                          buffer.shape[last], buffer.strides[0], buffer.strides[last],
                          buffer.itemsize == 8)
    PyBuffer_Release(&buffer)
    return view


cdef inline double number_at(const View* view, Py_ssize_t i) noexcept:
    cdef const char* item = view.data + i * view.stride
    return (<const double*>item)[0] if view.wide else (<const float*>item)[0]


cdef inline Py_ssize_t index_at(const View* view, Py_ssize_t i) noexcept:
    cdef const char* item = view.data + i * view.stride
    return (<const int64_t*>item)[0] if view.wide else (<const int32_t*>item)[0]
