"""What a tree may do: its size, its penalties, and the features that each node may use."""

cimport cython
from libc.string cimport memcpy

from headwood._core.random cimport below, hash64

import numpy as np

cdef uint64_t NO_COLUMN = ~<uint64_t>0  # an empty path has all its bits set


@cython.final
cdef class Rules:
    """Limits and penalties, in the units of the loss.

    When a feature's threshold is chosen, each one's gain is divided by 1 + `noise` * uniform(0, 1).
    `directions` has -1, 0 or 1 for each feature, and `groups` a row of booleans for each feature
    that says which interaction groups it is in. A path may read `most_columns`, 1 or 2, of the
    columns that `origins` names, two for each feature. Those three may be None.
    """

    def __init__(self, *, max_leaves, max_depth, min_rows, l2, l1, min_hessian, double noise,
                 origins, n_sampled, directions, groups, most_columns):
        cdef int i
        self.max_leaves, self.max_depth, self.min_rows = max_leaves, max_depth, min_rows
        self.l2, self.l1, self.min_hessian = l2, l1, min_hessian
        for i in range(N_HANDICAPS + 256):
            self.handicaps[i] = 1 / (1 + noise * (hash64(0, i) / 2.0 ** 64))
        self.n_features, self.n_sampled, self.memory = len(origins), n_sampled, Memory()
        self.order = <int32_t*>self.memory.zeros(self.n_features * sizeof(int32_t))
        self.ranks = <int32_t*>self.memory.zeros(self.n_features * sizeof(int32_t))
        if most_columns is not None:
            self.n_words = most_columns
            self.origins = <uint64_t*>self.memory.hold(origins, np.uint64)
        if directions is not None:
            self.directions = <int8_t*>self.memory.hold(directions, np.int8)
        if groups is not None:
            self.n_words = (groups.shape[1] + 63) // 64
            packed = np.packbits(groups, axis=1)
            packed = np.pad(packed, [(0, 0), (0, 8 * self.n_words - packed.shape[1])])
            self.groups_of = <uint64_t*>self.memory.hold(packed, np.uint8)

    cdef void shuffle(self, uint64_t key) noexcept nogil:
        """Order the features at random, once per tree, so that a node's sample costs one draw."""
        cdef int32_t i, j
        if self.n_sampled >= self.n_features:
            return
        for i in range(self.n_features):
            j = below(hash64(key, i), i + 1)
            self.order[i] = self.order[j]
            self.order[j] = i
        for i in range(self.n_features):
            self.ranks[self.order[i]] = i

    cdef Sample sample(self, uint64_t draw, const uint64_t* path) noexcept nogil:
        """Sample the stated share of the features that may extend a path."""
        cdef Sample sample = Sample(below(draw, self.n_features), self.n_sampled, path)
        cdef Py_ssize_t feature, wanted = 0
        if not self.n_words or self.n_sampled >= self.n_features:
            return sample
        for feature in range(self.n_features):
            wanted += self.may_extend(path, feature)
        wanted, sample.n_ranks = (wanted * self.n_sampled - 1) // self.n_features + 1, 0
        while wanted and sample.n_ranks < self.n_features:
            feature = self.order[(<Py_ssize_t>sample.first_rank + sample.n_ranks) % self.n_features]
            wanted -= self.may_extend(path, feature)
            sample.n_ranks += 1
        return sample

    cdef bint allows(self, int32_t feature, Sample sample) noexcept nogil:
        cdef int32_t distance = self.ranks[feature] - sample.first_rank
        distance += self.n_features if distance < 0 else 0
        return distance < sample.n_ranks and self.may_extend(sample.path, feature)

    cdef bint may_extend(self, const uint64_t* path, int32_t feature) noexcept nogil:
        cdef uint64_t[2] columns
        cdef Py_ssize_t word
        if self.origins != NULL:
            memcpy(columns, path, self.n_words * sizeof(uint64_t))
            return self.extend(columns, feature)
        for word in range(self.n_words):
            if self.groups_of[feature * self.n_words + word] & path[word]:
                return True
        return self.n_words == 0

    cdef bint extend(self, uint64_t* path, int32_t feature) noexcept nogil:
        """Add a feature to a path, and return False if its columns find no room there."""
        cdef Py_ssize_t k, word
        if self.origins == NULL:
            for word in range(self.n_words):
                path[word] &= self.groups_of[feature * self.n_words + word]
            return True
        for k in range(2 * feature, 2 * feature + 2):
            word = 0
            while word < self.n_words and path[word] not in (self.origins[k], NO_COLUMN):
                word += 1
            if word == self.n_words:
                return False
            path[word] = self.origins[k]
        return True
