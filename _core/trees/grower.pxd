from libc.stdint cimport int32_t, uint64_t

from headwood._core.memory cimport Memory
from headwood._core.trees.evaluator cimport Evaluator, Request
from headwood._core.trees.frontier cimport Entry, Frontier
from headwood._core.trees.layout cimport WIDE
from headwood._core.trees.quantise cimport Terms
from headwood._core.trees.rules cimport Rules
from headwood._core.trees.scan cimport Candidate, Search
from headwood._core.trees.split cimport Split


cdef struct Leaf:
    int32_t sums[WIDE]
    uint64_t key  # of its random draws; it follows from its path, not from when it was made
    double low
    double high
    int depth
    Candidate best


cdef class Grower:
    cdef Memory memory
    cdef Terms terms
    cdef Rules rules
    cdef Evaluator evaluator
    cdef Frontier frontier
    cdef Leaf* leaves
    cdef uint64_t* paths  # [leaf][word], for interaction constraints
    cdef Split* splits
    cdef Py_ssize_t n_splits

    cdef void open_root(self) noexcept nogil
    cdef void open_children(self, Entry parent, int32_t small, int32_t large) noexcept nogil

    cdef void grow_tree(self) noexcept nogil
    cdef void split(self, Entry entry) noexcept nogil
    cdef void make_children(self, int32_t old, int32_t new) noexcept nogil
    cdef bint splittable(self, int32_t leaf) noexcept nogil
    cdef Search search_for(self, int32_t leaf) noexcept nogil
    cdef void make_request(self, Request* request, int32_t leaf, int32_t* histogram) noexcept nogil
    cdef void queue(self, int32_t leaf, const Candidate* best, double gain,
                    int32_t* histogram) noexcept nogil
    cdef object copy_splits(self)


cdef inline double gain_of(const Request* request) noexcept nogil:
    return request.best.score * request.search.gain_per_score - request.search.gain_lost
