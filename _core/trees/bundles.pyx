"""Pack several features into one byte per row, without loss.

A bundle's code stands for a combination of its members' bins. Code 0 has every member in its
default bin, and any other code is an earlier one, its parent, with one more member set. Only
combinations that occur get a code, so exclusive features cost one code per bin, and unrelated
features with few bins fit too.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from headwood._core.memory cimport Memory
from headwood._core.trees.columns cimport Columns, Entries

import numpy as np

cdef enum:
    MAX_CODES = 256


@cython.final
cdef class Bundler:
    """Fills one bundle at a time. A feature that joins one may add up to `max_new_codes`."""

    cdef Columns columns
    cdef Memory memory
    cdef Entries scratch
    cdef uint8_t[::1] codes
    cdef int64_t[:, ::1] meanings  # parent, feature and bin of each code
    cdef uint8_t* children  # [parent][bin] while a feature is added, and zeros otherwise
    cdef Py_ssize_t n_codes, max_new_codes

    def __init__(self, Columns columns, Py_ssize_t max_new_codes):
        self.columns, self.max_new_codes, self.memory = columns, max_new_codes, Memory()
        self.scratch = columns.new_scratch(self.memory)
        self.children = <uint8_t*>self.memory.zeros(MAX_CODES * 256)
        self.meanings = np.zeros((MAX_CODES, 3), np.int64)

    def start(self, Py_ssize_t feature):
        """Start a new bundle with one feature."""
        self.codes, self.n_codes = np.zeros(self.columns.n_rows, np.uint8), 1
        self.absorb(feature, MAX_CODES)

    def add(self, Py_ssize_t feature):
        """Add a feature if there are codes enough, and return whether there were."""
        return self.absorb(feature, min(self.n_codes + self.max_new_codes, MAX_CODES))

    def contents(self):
        """Return each row's code, and each code's parent, feature and bin."""
        return self.codes.base, self.meanings.base[:self.n_codes].copy()

    cdef bint absorb(self, Py_ssize_t feature, Py_ssize_t max_codes) noexcept:
        cdef Entries entries = self.columns.entries(feature, self.scratch)
        cdef Py_ssize_t i, code, first_new = self.n_codes
        cdef bint fits = self.name_combinations(feature, entries, max_codes)
        cdef uint8_t* codes = &self.codes[0]
        cdef uint8_t* children = self.children
        for i in range(entries.count if fits else 0):
            codes[entries.rows[i]] = children[256 * codes[entries.rows[i]] + entries.bins[i]]
        for code in range(first_new, self.n_codes):
            children[256 * self.meanings[code, 0] + self.meanings[code, 2]] = 0
        if not fits:
            self.n_codes = first_new
        return fits

    cdef bint name_combinations(self, Py_ssize_t feature, Entries entries,
                                Py_ssize_t max_codes) noexcept:
        cdef Py_ssize_t i
        cdef uint8_t parent, bin
        for i in range(entries.count):
            parent, bin = self.codes[entries.rows[i]], entries.bins[i]
            if self.children[256 * parent + bin]:
                continue
            if self.n_codes == max_codes:
                return False
            self.children[256 * parent + bin] = self.n_codes
            self.meanings[self.n_codes, 0] = parent
            self.meanings[self.n_codes, 1] = feature
            self.meanings[self.n_codes, 2] = bin
            self.n_codes += 1
        return True
