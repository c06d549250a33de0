"""The memory of the batches that `batches.pxd` describes, and the reading of several rows."""

cimport cython
from libc.math cimport fabsf
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from headwood._core.linear.matrix cimport Matrix
from headwood._core.memory cimport address
from headwood._core.random cimport hash64, shuffle
from headwood._core.rows cimport span_of

import numpy as np


def shuffled(rows, uint64_t seed, uint64_t draw):
    """Return row positions in the random order that is number `draw` of those for a seed."""
    order = np.array(rows, dtype=np.intp)
    shuffle(<Py_ssize_t*>address(order), len(order), hash64(hash64(seed, 0), draw))
    return order


@cython.final
cdef class Batches:
    """Batches of the rows `order` of a whole matrix.

    `stride` is the size of a column in the table, and column `skipped` is left out.
    """

    def __init__(
        self, Matrix X not None, order, Py_ssize_t batch_size, Py_ssize_t stride,
        Py_ssize_t skipped, bint has_intercept,
    ):
        self.n_visits = len(order)
        self.reader = Reader(
            X.rows, <Py_ssize_t*>address(order), self.n_visits, stride, skipped, has_intercept, NULL
        )
        self.batch_size = max(1, min(batch_size, self.n_visits))
        self.capacity = padded(self.most_entries()) + GROUP
        cdef Py_ssize_t n_slots = min(BATCHES_AHEAD + 1, (self.n_visits - 1) // self.batch_size + 1)
        cdef Py_ssize_t slot, size = self.capacity * (2 if self.batch_size == 1 else 4)
        memory = np.empty((n_slots + (self.batch_size > 1)) * size + 8, dtype=np.int64)
        self.owners = X, order, memory
        cdef int64_t* start = <int64_t*>address(memory)
        start += -<size_t>start % 64 // sizeof(int64_t)
        for slot in range(n_slots):
            self.slots[slot] = batch_in(start + slot * size, self.capacity)
        self.reader.lookup = start + n_slots * size

    cdef Py_ssize_t most_entries(self) noexcept nogil:
        cdef Py_ssize_t visit, most = 0, total = 0, stop = 0
        if self.reader.X.index_size == 0:
            return self.batch_size * (self.reader.X.n_columns + 1)
        for visit in range(self.n_visits):
            if visit == stop:
                total, stop = 0, stop + self.batch_size
            total += span_of(&self.reader.X, self.reader.order[visit]).count + 1
            most = max(most, total)
        return most


cdef Batch batch_in(int64_t* memory, Py_ssize_t capacity) noexcept:
    """Lay out a batch. One of a single row uses only the first `2 * capacity` cells."""
    cdef float* peaks = <float*>(memory + capacity)
    return Batch(0, memory, peaks, memory + 2 * capacity, memory + 3 * capacity, peaks + capacity)


cdef Py_ssize_t read_rows(
    const Reader* reader, Py_ssize_t first, Py_ssize_t n_rows, Batch* batch
) noexcept nogil:
    """Write the entries of several rows, and return the number of their distinct columns."""
    cdef Py_ssize_t i, start, count
    batch.starts[0] = 0
    for i in range(n_rows):
        start = batch.starts[i]
        read_row(reader, first + i, batch.places + start, batch.values + start, &count)
        batch.starts[i + 1] = start + count
    return merge_columns(batch[0], batch.starts[n_rows], reader.lookup)


cdef Py_ssize_t merge_columns(Batch batch, Py_ssize_t n_entries, int64_t* lookup) noexcept nogil:
    """Number the distinct columns, with a hash table that is sized to the entries."""
    cdef Py_ssize_t entry, place, count = 0
    cdef uint64_t slot, n_slots = 2
    cdef int64_t offset
    cdef int shift = 63
    while n_slots < <uint64_t>(2 * n_entries):
        n_slots, shift = 2 * n_slots, shift - 1
    memset(lookup, -1, n_slots * sizeof(int64_t))
    for entry in range(n_entries):
        offset = batch.places[entry]
        slot = <uint64_t>offset * 0x9E3779B97F4A7C15ULL >> shift
        while (place := lookup[slot]) >= 0 and batch.offsets[place] != offset:
            slot = (slot + 1) & (n_slots - 1)
        if place < 0:
            place = lookup[slot] = count
            batch.offsets[place], batch.peaks[place] = offset, 0
            count += 1
        batch.places[entry] = place
        batch.peaks[place] = max(batch.peaks[place], fabsf(batch.values[entry]))
    return count
