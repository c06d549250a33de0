from libc.stdint cimport uint8_t, uint32_t, uint64_t

from headwood._core.memory cimport Memory
from headwood._core.random cimport hash32
from headwood._core.trees.columns cimport Columns
from headwood._core.trees.division cimport Span
from headwood._core.trees.split cimport Split


cdef struct Bag:  # the rows that shape one tree: those whose hash is below the limit
    uint32_t key
    uint32_t limit  # out of 2**31
    const uint32_t* numbers  # of the rows among those of all machines; NULL if these are all


cdef class Partition:
    cdef Memory memory
    cdef Columns columns
    cdef readonly Py_ssize_t n_rows, max_leaves
    cdef int n_shards
    cdef Py_ssize_t half  # the distance between the two buffers of row numbers
    cdef uint32_t* buffers
    cdef Span* spans  # [leaf][in the bag, out of it][shard]
    cdef uint8_t* flips  # zeros, but while a sparse column divides a leaf
    cdef uint32_t* leaves  # of each row, once the tree is finished

    cdef Span* spans_of(self, Py_ssize_t leaf) noexcept nogil
    cdef Py_ssize_t first_row(self, int shard) noexcept nogil
    cdef void start(self, int shard, Bag bag) noexcept nogil
    cdef void divide(self, int shard, int outside, const Split* splits, Py_ssize_t j) noexcept nogil
    cdef void finish(self, int shard, const Split* splits, Py_ssize_t n_splits,
                     const uint32_t* owners) noexcept nogil


cdef inline bint in_bag(Bag bag, uint32_t number) noexcept nogil:
    return <int>(hash32(bag.key, number) >> 1) <= <int>(bag.limit - 1)
