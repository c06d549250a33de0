"""A tree is its splits in the order they were made.

It starts as leaf 0. Split j moves some rows of an existing leaf to the new leaf j + 1, its right
child; the left child keeps the old number.
"""

from libc.stdint cimport int32_t, uint8_t, uint64_t


cdef enum:
    MAX_LEVELS = 63  # of a categorical feature, so that its bins fit in `also_right`
    LAST_BIN = 255

cdef struct Split:
    uint64_t also_right  # bit 0 for missing values; of a categorical, bit b for each bin b
    double gain
    int32_t leaf
    int32_t feature
    int32_t last_left  # the bins after this one go right; LAST_BIN for a categorical
    int32_t categorical


cdef inline bint goes_right(uint8_t bin, int last_left, uint64_t also_right) noexcept nogil:
    return (bin > last_left) | ((bin <= MAX_LEVELS) & (also_right >> (bin & MAX_LEVELS)))
