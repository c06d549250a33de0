"""Binned features, column by column: the form in which rows are divided at a split."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from headwood._core.memory cimport address
from headwood._core.simd cimport lowest_bit
from headwood._core.threads cimport run_tasks
from headwood._core.trees.edges cimport Edges
from headwood._core.trees.features cimport Features, Strided, index_at, strided, value_at
from headwood._core.trees.strips cimport STRIP

import numpy as np

cdef enum:
    SPARSE_BELOW = 8  # a column with fewer than one value in this many rows keeps only its entries

cdef struct DenseJob:
    void* edges
    void* features
    const int64_t* sources
    const int64_t* rows  # or NULL for all
    Py_ssize_t n_rows
    uint8_t* bins  # of the piece's first row
    Py_ssize_t pitch

cdef struct SparseJob:
    Column* columns
    Py_ssize_t n_rows
    void* edges
    Strided values
    Strided rows
    const int64_t* starts


@cython.final
cdef class Columns:
    """`n_features` columns of `n_rows` bins. One of the two `read_` methods fills them."""

    def __init__(self, Py_ssize_t n_rows, const uint8_t[::1] commonest_bins):
        cdef Py_ssize_t feature
        self.n_rows, self.n_features = n_rows, commonest_bins.shape[0]
        self.memory = Memory()
        self.columns = <Column*>self.memory.zeros(self.n_features * sizeof(Column))
        for feature in range(self.n_features):
            self.columns[feature].default = commonest_bins[feature]

    def read_dense(self, list pieces, const int64_t[::1] sources, Edges edges, int n_threads):
        """Bin column `sources[j]` into feature j. A piece is features and their rows, or None."""
        cdef Py_ssize_t j, pitch = whole_lines(self.n_rows) | 64  # odd in lines: no aliasing
        cdef uint8_t* bins = <uint8_t*>self.memory.zeros(self.n_features * pitch)
        cdef DenseJob job = DenseJob(<void*>edges, NULL, &sources[0], NULL, 0, bins, pitch)
        cdef Features features
        for j in range(self.n_features):
            self.columns[j].bins = bins + j * pitch
        for features, rows in pieces:
            job.features, job.rows = <void*>features, <int64_t*>address(rows)
            job.n_rows = features.n_rows if rows is None else len(rows)
            with nogil:
                run_tasks(strip_task, &job, (job.n_rows - 1) // STRIP + 1, n_threads)
            job.bins += job.n_rows

    def read_sparse(self, matrix, Edges edges, int n_threads):
        """Bin a CSC matrix with sorted indices and one column per feature."""
        cdef const int64_t[::1] starts = matrix.indptr.astype(np.int64)
        cdef uint32_t* entry_rows = <uint32_t*>self.memory.zeros(matrix.nnz * sizeof(uint32_t))
        cdef uint8_t* entry_bins = <uint8_t*>self.memory.zeros(matrix.nnz)
        cdef Py_ssize_t j
        for j in range(self.n_features):
            self.columns[j].entries = Entries(
                entry_rows + starts[j], entry_bins + starts[j], starts[j + 1] - starts[j]
            )
            if SPARSE_BELOW * self.columns[j].entries.count >= self.n_rows:
                self.columns[j].bins = <uint8_t*>self.memory.zeros(whole_lines(self.n_rows))
        cdef SparseJob job
        job.columns, job.n_rows, job.edges = self.columns, self.n_rows, <void*>edges
        job.values, job.rows, job.starts = strided(matrix.data), strided(matrix.indices), &starts[0]
        with nogil:
            run_tasks(bin_entries, &job, self.n_features, n_threads)

    def describe(self):
        """Return each feature's default bin, and whether it has a missing value."""
        cdef uint8_t[:, ::1] out = np.empty((2, self.n_features), np.uint8)
        cdef Py_ssize_t j
        cdef Column column
        for j in range(self.n_features):
            column = self.columns[j]
            out[0, j] = column.default
            if column.bins != NULL:
                out[1, j] = memchr(column.bins, 0, self.n_rows) != NULL
            else:
                out[1, j] = memchr(column.entries.bins, 0, column.entries.count) != NULL
        return out.base[0], out.base[1].view(bool)

    cdef Entries new_scratch(self, Memory memory) except *:
        return Entries(<uint32_t*>memory.zeros(4 * self.n_rows),
                       <uint8_t*>memory.zeros(self.n_rows), 0)

    cdef Entries entries(self, Py_ssize_t feature, Entries scratch) noexcept nogil:
        """Return a feature's entries, in `scratch` if they have to be searched for."""
        cdef Column column = self.columns[feature]
        cdef uint64_t differing, all_default = column.default * 0x0101010101010101ULL
        cdef Py_ssize_t start, at
        if column.bins == NULL:
            return column.entries
        scratch.count = 0
        for start in range(0, self.n_rows, 8):
            differing = all_default
            if start + 8 <= self.n_rows:
                memcpy(&differing, column.bins + start, 8)
            else:
                memcpy(&differing, column.bins + start, self.n_rows - start)
            differing ^= all_default
            while differing:
                at = lowest_bit(differing) >> 3
                append(&scratch, start + at, column.bins[start + at])
                differing &= ~(0xFFULL << 8 * at)
        return scratch


cdef inline void append(Entries* entries, uint32_t row, uint8_t bin) noexcept nogil:
    entries.rows[entries.count], entries.bins[entries.count] = row, bin
    entries.count += 1


cdef void strip_task(void* context, Py_ssize_t strip, int thread) noexcept nogil:
    cdef DenseJob job = (<DenseJob*>context)[0]
    cdef Py_ssize_t first = strip * STRIP
    (<Edges>job.edges).bin_dense(<Features>job.features, job.sources, job.rows, first,
                                 min(STRIP, job.n_rows - first), job.bins + first, job.pitch)


cdef void bin_entries(void* context, Py_ssize_t feature, int thread) noexcept nogil:
    cdef SparseJob job = (<SparseJob*>context)[0]
    cdef Column* column = &job.columns[feature]
    cdef Py_ssize_t i
    cdef uint8_t bin, zero_bin = (<Edges>job.edges).find_bin(feature, 0)
    column.entries.count = 0
    for i in range(job.starts[feature], job.starts[feature + 1]):
        bin = (<Edges>job.edges).find_bin(feature, value_at(job.values, i))
        if bin != zero_bin:
            append(&column.entries, index_at(job.rows, i), bin)
    if column.bins == NULL:
        column.default = zero_bin
        return
    memset(column.bins, zero_bin, job.n_rows)
    for i in range(column.entries.count):
        column.bins[column.entries.rows[i]] = column.entries.bins[i]
