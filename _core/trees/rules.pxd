from libc.stdint cimport int8_t, int32_t, uint64_t

from headwood._core.memory cimport Memory


cdef enum:
    N_HANDICAPS = 1024


cdef class Rules:
    cdef Memory memory
    cdef Py_ssize_t max_leaves
    cdef int max_depth, min_rows
    cdef double l2, l1, min_hessian
    cdef float[N_HANDICAPS + 256] handicaps  # a node takes 256 in a row, from a random place

    cdef const int8_t* directions  # of each feature: -1, 0 or 1; NULL without monotone constraints

    cdef int32_t n_features, n_sampled
    cdef int32_t* ranks  # a node may use `n_sampled` consecutive ranks

    cdef Py_ssize_t n_words  # in a set of interaction groups; 0 without such constraints
    cdef const uint64_t* groups_of  # [feature][word]

    cdef void shuffle(self, uint64_t key) noexcept nogil
    cdef bint allows(self, int32_t feature, int32_t first_rank,
                     const uint64_t* open_groups) noexcept nogil
