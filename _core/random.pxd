"""Random numbers as hashes of a counter, so that a draw does not depend on who makes it or when."""

from libc.stdint cimport uint32_t, uint64_t

ctypedef fused Item:
    uint32_t
    Py_ssize_t


cdef inline uint64_t hash64(uint64_t key, uint64_t counter) noexcept nogil:
    """Return draw number `counter` of the SplitMix64 stream that `key` starts."""
    cdef uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline uint32_t hash32(uint32_t key, uint32_t counter) noexcept nogil:
    """Return a cheaper draw that vectorises. The key must itself be a hash."""
    cdef uint32_t bits = (counter + key) * 0x9E3779B1U
    bits = (bits ^ bits >> 15) * 0x85EBCA6BU
    return (bits ^ bits >> 13) * 0xC2B2AE35U


cdef inline uint32_t below(uint64_t draw, uint32_t limit) noexcept nogil:
    """Turn a 64-bit draw into an integer in [0, limit)."""
    return (draw >> 32) * limit >> 32


cdef inline void shuffle(Item* items, Py_ssize_t count, uint64_t key) noexcept nogil:
    cdef Py_ssize_t i, place
    for i in range(count):
        place = below(hash64(key, i), i + 1)
        items[i], items[place] = items[place], items[i]
