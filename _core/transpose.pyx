"""CSC to CSR, a block of rows at a time.

Column by column, as SciPy goes, a tall matrix's result is swept through memory once per column.
"""

from libc.stdint cimport int32_t, int64_t

import numpy as np

ctypedef fused Index:
    int32_t
    int64_t

ctypedef fused Real:
    float
    double

cdef enum:
    BLOCK_ENTRIES = 8192  # that stay in the cache while they are written
    ENTRIES_PER_COLUMN = 16  # in a block, so that going round the columns stays cheap


def transpose(const Real[::1] data, const Index[::1] rows, const Index[::1] starts,
              Py_ssize_t n_rows):
    """Return the data, indices and pointer of a checked CSC matrix's rows.

    If the columns are canonical, so are the rows.
    """
    cdef Py_ssize_t i, j, entry, place, end, stop = 0, n_columns = starts.shape[0] - 1
    cdef Py_ssize_t block = max(<Py_ssize_t>BLOCK_ENTRIES, ENTRIES_PER_COLUMN * n_columns)
    cdef Py_ssize_t block_rows = 1 + n_rows // (1 + rows.shape[0] // block)
    cdef Index[::1] cursors = np.array(starts), columns = np.empty_like(rows)
    cdef Index[::1] pointer = np.zeros(n_rows + 2, columns.base.dtype)
    cdef Real[::1] values = np.empty_like(data)
    with nogil:
        for entry in range(rows.shape[0]):
            pointer[<Py_ssize_t>rows[entry] + 2] += 1
        for i in range(2, n_rows + 2):
            pointer[i] += pointer[i - 1]
        while stop < n_rows:  # pointer[i + 1] moves from the start of row i to its end
            stop += block_rows
            for j in range(n_columns):
                entry, end = cursors[j], starts[j + 1]
                while entry < end and rows[entry] < stop:
                    i = <Py_ssize_t>rows[entry] + 1
                    place = pointer[i]
                    values[place], columns[place], pointer[i] = data[entry], j, place + 1
                    entry += 1
                cursors[j] = entry
    return values.base, columns.base, pointer.base[:n_rows + 1]
