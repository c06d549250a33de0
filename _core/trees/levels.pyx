"""Look up the statistics of categorical levels, and of pairs of them.

A cross is a column and a second one or -1. With levels counted from 1 and 0 for a missing value,
a row's key in a cross is `base + level * radix + second level`.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from headwood._core.memory cimport Memory, address
from headwood._core.random cimport hash64
from headwood._core.threads cimport run_tasks
from headwood._core.trees.features cimport Features, value_at

import numpy as np

cdef enum:
    BLOCK = 1024  # rows

cdef struct Cross:
    int64_t first
    int64_t second
    int64_t radix
    int64_t base

cdef struct Slot:
    int64_t key
    int64_t place  # counted from 1, so that 0 marks an empty slot

cdef struct Job:
    void* table
    void* features
    float* out


def cross_keys(Features features, const int64_t[::1] cross, const int64_t[::1] rows):
    """Return the keys of some rows in one cross."""
    cdef int64_t[::1] keys = np.empty(rows.shape[0], np.int64)
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        keys[i] = key_of(features, <const Cross*>&cross[0], rows[i])
    return keys.base


@cython.final
cdef class LevelTable:
    """A hash table from distinct `keys` to the rows of `values`. Other keys get zeros."""

    cdef Memory memory
    cdef const Cross* crosses
    cdef Py_ssize_t n_crosses, width
    cdef const float* values
    cdef Slot* slots
    cdef uint64_t mask

    def __init__(self, crosses, const int64_t[::1] keys, values):
        cdef Py_ssize_t i
        self.memory, self.n_crosses, self.width = Memory(), len(crosses), values.shape[1]
        self.crosses = <Cross*>self.memory.hold(crosses, np.int64)
        self.values = <float*>self.memory.hold(np.pad(values, [(1, 0), (0, 0)]), np.float32)
        self.mask = (2 << len(values).bit_length()) - 1  # at most half full
        self.slots = <Slot*>self.memory.zeros((self.mask + 1) * sizeof(Slot))
        for i in range(keys.shape[0]):
            self.find(keys[i])[0] = Slot(keys[i], i + 1)

    def look_up(self, Features features, int n_threads):
        """Return the values of each cross in turn, with a column for each row."""
        found = np.empty((self.n_crosses * self.width, features.n_rows), np.float32)
        cdef Job job = Job(<void*>self, <void*>features, <float*>address(found))
        with nogil:
            run_tasks(look_up_task, &job, (features.n_rows + BLOCK - 1) // BLOCK, n_threads)
        return found

    cdef void look_up_block(self, Features features, Py_ssize_t start, float* out) noexcept nogil:
        cdef Py_ssize_t cross, i, k, place
        for cross in range(self.n_crosses):
            for i in range(start, min(start + BLOCK, features.n_rows)):
                place = self.find(key_of(features, &self.crosses[cross], i)).place
                for k in range(self.width):
                    out[k * features.n_rows + i] = self.values[place * self.width + k]
            out += self.width * features.n_rows

    cdef inline Slot* find(self, int64_t key) noexcept nogil:
        cdef uint64_t at = hash64(0, key) & self.mask
        while self.slots[at].place and self.slots[at].key != key:
            at = (at + 1) & self.mask
        return &self.slots[at]


cdef void look_up_task(void* context, Py_ssize_t block, int thread) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    (<LevelTable>job.table).look_up_block(<Features>job.features, block * BLOCK, job.out)


cdef inline int64_t key_of(Features features, const Cross* cross, Py_ssize_t row) noexcept nogil:
    cdef int64_t key = cross.base + level_of(features, cross.first, row) * cross.radix
    return key if cross.second < 0 else key + level_of(features, cross.second, row)


cdef inline int64_t level_of(Features features, Py_ssize_t column, Py_ssize_t row) noexcept nogil:
    cdef double code = value_at(features.columns[column], row)
    return <int64_t>code + 1 if code >= 0 else 0
