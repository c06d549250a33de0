"""Copy some rows of some dense columns."""

from libc.stdint cimport int64_t

from headwood._core.trees.features cimport Features
from headwood._core.trees.strips cimport STRIP, Real, Strip, open_strip, read_column

import numpy as np


def take_columns(Features features, const int64_t[::1] rows, const int64_t[::1] columns):
    """Return the values with a column per row, in float32 if that is exact."""
    shape = len(columns), len(rows)
    if any([features.columns[j].wide for j in columns]):
        return take_into[double](np.empty(shape), features, rows, columns)
    return take_into[float](np.empty(shape, np.float32), features, rows, columns)


cdef take_into(Real[:, ::1] out, Features features, const int64_t[::1] rows,
               const int64_t[::1] columns):
    cdef Py_ssize_t i, j, number, first, count
    cdef const float* singles
    cdef const double* doubles
    cdef Strip strip
    with nogil:
        for number in range((rows.shape[0] + STRIP - 1) // STRIP):
            first = number * STRIP
            count = min(rows.shape[0] - first, <Py_ssize_t>STRIP)
            open_strip(&strip, features, &rows[0], first, count)
            for j in range(columns.shape[0]):
                if features.columns[columns[j]].wide:
                    read_column(&strip, features, columns[j], &doubles)
                    for i in range(count):
                        out[j, first + i] = <Real>doubles[i]
                else:
                    read_column(&strip, features, columns[j], &singles)
                    for i in range(count):
                        out[j, first + i] = singles[i]
    return out.base
