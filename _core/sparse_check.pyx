"""One-pass checks of a compressed sparse matrix, made before anything follows its indices."""

from libc.stdint cimport int32_t, int64_t

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum:
    BLOCK = 64  # a loop of known length is vectorised even at -O2


def is_valid_pointer(const index_t[::1] pointer, Py_ssize_t n_entries):
    """Tell whether a non-empty index pointer starts at 0, never falls and stays in n_entries."""
    cdef Py_ssize_t i, last = pointer.shape[0] - 1
    cdef bint falls = False
    with nogil:
        for i in range(last):
            falls |= pointer[i + 1] < pointer[i]
    return pointer[0] == 0 and pointer[last] <= n_entries and not falls


def is_canonical(const index_t[::1] pointer, const index_t[::1] indices, Py_ssize_t n_columns):
    """Tell whether the indices of every row rise strictly and lie in [0, n_columns).

    The pointer must be valid. Rows rise strictly if the indices, read as one sequence, fail to
    rise only where a row starts; and then just the ends of each row need a range check.
    """
    cdef Py_ssize_t row, start, stop, n_rows = pointer.shape[0] - 1
    cdef Py_ssize_t n_falls
    cdef bint outside = False
    if pointer[n_rows] == 0:
        return True
    with nogil:
        n_falls = count_falls(&indices[0], pointer[n_rows])
        for row in range(n_rows):
            start, stop = pointer[row], pointer[row + 1]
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
