"""X as the kernels see it, and the checks on every array that they are handed."""

from libc.string cimport memcmp

from headwood._core.memory cimport address

import numpy as np

cdef double WORK_PER_THREAD = 30000  # multiply-adds that repay waking a thread
cdef object FLOAT64 = np.dtype(np.float64)


cdef class Matrix:
    """Some rows of a C-ordered array or of a checked CSR array, which is never copied.

    Kernels add a last column of ones, so weights have shape (n_columns + 1, n_outputs).
    """

    def __init__(self, source, int n_threads=1, positions=None):
        cdef Rows* rows = &self.rows
        self.source, self.positions, self.n_threads = source, positions, max(n_threads, 1)
        rows.n_rows, rows.n_columns = source.shape
        if isinstance(source, np.ndarray):
            values = self.arrays = source
        else:
            values, indices, pointer = self.arrays = source.data, source.indices, source.indptr
            index_type = np.int32 if indices.itemsize == 4 else np.int64
            rows.indices = <char*>checked_address(indices, values.shape, index_type)
            rows.pointer = <char*>checked_address(pointer, (rows.n_rows + 1,), index_type)
            rows.index_size = indices.itemsize
        rows.value_size = values.itemsize
        rows.n_stored = self.n_entries = values.size
        value_type = np.float32 if rows.value_size == 4 else np.float64
        rows.values = <char*>checked_address(values, values.shape, value_type)
        if positions is not None:
            rows.chosen = <Py_ssize_t*>checked_address(positions, (len(positions),), np.intp)
            if len(positions) and not 0 <= positions.min() <= positions.max() < rows.n_rows:
                raise IndexError(f"Row positions must lie in [0, {rows.n_rows}).")
            self.n_entries = <Py_ssize_t>(self.n_entries / max(rows.n_rows, 1.0) * len(positions))
            rows.n_rows = len(positions)

    @property
    def n_rows(self):
        return self.rows.n_rows

    @property
    def n_columns(self):
        return self.rows.n_columns

    @property
    def is_sparse(self):
        return self.rows.index_size != 0

    def take(self, rows):
        """Return a view of some of these rows. Its `n_entries` is an estimate."""
        positions = rows if self.positions is None else self.positions[rows]
        return Matrix(self.source, self.n_threads, positions)

    def with_threads(self, n_threads):
        return Matrix(self.source, n_threads, self.positions)

    cdef Rows rows_without_ones(self) noexcept:
        """Return the rows, with no values to read if all are 1, as in one-hot or hashed data."""
        cdef Rows rows = self.rows
        if rows.index_size == 4 and are_ones(rows.values, rows.n_stored, rows.value_size):
            rows.value_size = 0
        return rows

    cdef int count_parts(self, double work, double work_per_part) noexcept:
        """Return how many threads should share some work, given what each extra one adds.

        Results depend on this number, and not on which threads run the parts.
        """
        return <int>max(1, min(<double>self.n_threads, work / (WORK_PER_THREAD + work_per_part)))


cdef bint are_ones(const char* values, Py_ssize_t count, int size) noexcept nogil:
    if count == 0 or ((<const float*>values)[0] if size == 4 else (<const double*>values)[0]) != 1:
        return False
    return memcmp(values, values + size, (count - 1) * size) == 0  # each equals the next


cdef void* checked_address(object array, tuple shape, object dtype=FLOAT64) except? NULL:
    """Return where a C-ordered array of this shape and type starts, or NULL for None."""
    if array is not None and (array.shape != shape or array.dtype != dtype):
        raise ValueError(
            f"Expected {np.dtype(dtype)} of shape {shape}, got {array.dtype} of {array.shape}."
        )
    return address(array)
