from libc.stdint cimport int8_t, int32_t, uint64_t

from headwood._core.memory cimport Memory


cdef enum:
    N_HANDICAPS = 1024

cdef struct Sample:  # the features that a node may split
    int32_t first_rank
    int32_t n_ranks
    const uint64_t* path


cdef class Rules:
    cdef Memory memory
    cdef Py_ssize_t max_leaves
    cdef int max_depth, min_rows
    cdef double l2, l1, min_hessian
    cdef float[N_HANDICAPS + 256] handicaps  # a node takes 256 in a row, from a random place

    cdef const int8_t* directions  # of each feature: -1, 0 or 1; NULL without monotone constraints

    cdef int32_t n_features, n_sampled
    cdef int32_t* order  # of the features in this tree; a node samples a stretch of it
    cdef int32_t* ranks  # of each feature in that order

    # A path records, in `n_words` words, what the splits above a node imply for those below.
    cdef Py_ssize_t n_words  # 0 without interaction constraints
    cdef const uint64_t* groups_of  # [feature][word]; the path is the groups that hold all of it
    cdef const uint64_t* origins  # [feature][2]; the path is its distinct columns, or NO_COLUMN

    cdef void shuffle(self, uint64_t key) noexcept nogil
    cdef Sample sample(self, uint64_t draw, const uint64_t* path) noexcept nogil
    cdef bint allows(self, int32_t feature, Sample sample) noexcept nogil
    cdef bint may_extend(self, const uint64_t* path, int32_t feature) noexcept nogil
    cdef bint extend(self, uint64_t* path, int32_t feature) noexcept nogil
