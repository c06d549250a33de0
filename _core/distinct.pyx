"""Numbering distinct values in the order of their first appearance, by hashing."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np


def number_objects(list values not None):
    """Return a list of the distinct values, and each value's position in it."""
    cdef dict positions = {}
    cdef Py_ssize_t[::1] codes = np.empty(len(values), np.intp)
    cdef PyObject* found
    cdef Py_ssize_t i
    for i in range(len(values)):
        value = values[i]
        found = PyDict_GetItemWithError(positions, value)
        codes[i] = positions.setdefault(value, len(positions)) if found == NULL else <object>found
    return list(positions), codes.base


def number_rows(const uint8_t[:, ::1] rows):
    """Return where each distinct row of bytes is first seen, and each row's position among them."""
    cdef Py_ssize_t i, slot, n_distinct = 0, n_rows = rows.shape[0]
    cdef Py_ssize_t[::1] codes = np.empty(n_rows, np.intp), firsts = np.empty(n_rows, np.intp)
    # A slot holds 0, or 1 + a position. At most a quarter are taken, so searches are short.
    cdef Py_ssize_t[::1] slots = np.zeros(256, np.intp)
    for i in range(n_rows):
        slot = find(&rows[0, 0], rows.shape[1], i, &firsts[0], &slots[0], slots.shape[0])
        if not slots[slot]:
            firsts[n_distinct] = i
            n_distinct += 1
            slots[slot] = n_distinct
        codes[i] = slots[slot] - 1
        if 4 * n_distinct > slots.shape[0]:
            slots = slots_for(rows, firsts[:n_distinct], 4 * slots.shape[0])
    return firsts.base[:n_distinct], codes.base


cdef slots_for(const uint8_t[:, ::1] rows, const Py_ssize_t[::1] firsts, Py_ssize_t n_slots):
    cdef Py_ssize_t[::1] slots = np.zeros(n_slots, np.intp)
    cdef Py_ssize_t k
    for k in range(firsts.shape[0]):
        slots[find(&rows[0, 0], rows.shape[1], firsts[k], &firsts[0], &slots[0], n_slots)] = k + 1
    return slots.base


cdef inline Py_ssize_t find(const uint8_t* rows, Py_ssize_t size, Py_ssize_t row,
                            const Py_ssize_t* firsts, const Py_ssize_t* slots,
                            Py_ssize_t n_slots) noexcept nogil:
    """Return the slot that holds a row's like, or the free one for it. `n_slots` is 2**k."""
    cdef const uint8_t* wanted = rows + row * size
    cdef Py_ssize_t slot = hash_of(wanted, size) & (n_slots - 1)
    while slots[slot] and memcmp(rows + firsts[slots[slot] - 1] * size, wanted, size):
        slot = (slot + 1) & (n_slots - 1)
    return slot


cdef inline uint64_t hash_of(const uint8_t* data, Py_ssize_t size) noexcept nogil:
    cdef uint64_t word, state = 0
    cdef Py_ssize_t k
    for k in range(size // 8):
        memcpy(&word, data + 8 * k, 8)
        state = stirred(state ^ word)
    word = 0
    for k in range(size - size % 8, size):
        word = word << 8 | data[k]
    return stirred(stirred(state ^ word))


cdef inline uint64_t stirred(uint64_t bits) noexcept nogil:
    bits *= 0x9E3779B97F4A7C15ULL
    return bits ^ bits >> 32
