"""What a tree may do: its size, its penalties, and the features that each node may use."""

cimport cython

from headwood._core.random cimport below, hash64

import numpy as np


@cython.final
cdef class Rules:
    """Limits and penalties, in the units of the loss.

    When a feature's threshold is chosen, each one's gain is divided by 1 + `noise` * uniform(0, 1).
    `directions` has -1, 0 or 1 for each feature, and `groups` a row of booleans for each feature
    that says which interaction groups it is in. Either may be None.
    """

    def __init__(self, *, max_leaves, max_depth, min_rows, l2, l1, min_hessian, double noise,
                 n_features, n_sampled, directions, groups):
        cdef int i
        self.max_leaves, self.max_depth, self.min_rows = max_leaves, max_depth, min_rows
        self.l2, self.l1, self.min_hessian = l2, l1, min_hessian
        for i in range(N_HANDICAPS + 256):
            self.handicaps[i] = 1 / (1 + noise * (hash64(0, i) / 2.0 ** 64))
        self.n_features, self.n_sampled, self.memory = n_features, n_sampled, Memory()
        self.ranks = <int32_t*>self.memory.zeros(n_features * sizeof(int32_t))
        if directions is not None:
            self.directions = <int8_t*>self.memory.hold(directions, np.int8)
        if groups is not None:
            self.n_words = (groups.shape[1] + 63) // 64
            packed = np.packbits(groups, axis=1)
            packed = np.pad(packed, [(0, 0), (0, 8 * self.n_words - packed.shape[1])])
            self.groups_of = <uint64_t*>self.memory.hold(packed, np.uint8)

    cdef void shuffle(self, uint64_t key) noexcept nogil:
        """Rank the features at random, once per tree, so that a node's sample costs one draw."""
        cdef int32_t i, j
        if self.n_sampled < self.n_features:
            for i in range(self.n_features):
                j = below(hash64(key, i), i + 1)
                self.ranks[i] = self.ranks[j]
                self.ranks[j] = i

    cdef bint allows(self, int32_t feature, int32_t first_rank,
                     const uint64_t* open_groups) noexcept nogil:
        """Tell whether a feature is in a node's sample, and in a group with all above the node."""
        cdef int32_t distance = self.ranks[feature] - first_rank
        cdef Py_ssize_t word
        if distance + (self.n_features if distance < 0 else 0) >= self.n_sampled:
            return False
        for word in range(self.n_words):
            if self.groups_of[feature * self.n_words + word] & open_groups[word]:
                return True
        return self.n_words == 0
