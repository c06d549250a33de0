"""A split as it applies to a vector of bins."""

from libc.stdint cimport uint32_t, uint64_t

from headwood._core.simd cimport Bytes, add_wrapping, as_bytes, bytes_greater, ints_of, test_bits
from headwood._core.trees.split cimport Split

cdef enum:
    FOUR_TIMES = 0x01010101

cdef struct Step:  # with each byte four times over
    uint32_t feature
    uint32_t leaf
    uint32_t shift
    uint32_t limit


cdef inline Step step_of(const Split* split) noexcept nogil:
    """Turn a numeric split into one signed comparison; a shift of zero marks a categorical.

    Adding 128 maps bins onto signed bytes in order. Adding 127 wraps bin 0 to the top instead,
    which sends missing values right.
    """
    cdef uint32_t shift = 0 if split.categorical else 128 - (split.also_right & 1)
    return Step(split.feature, (split.leaf & 255) * <uint32_t>FOUR_TIMES, shift * FOUR_TIMES,
                ((split.last_left + shift) & 255) * FOUR_TIMES)


cdef inline Bytes going_right(Bytes bins, Step step, uint64_t also_right) noexcept nogil:
    """Return `goes_right` as a mask."""
    if not step.shift:
        return test_bits(also_right, bins)
    return bytes_greater(add_wrapping(bins, as_bytes(ints_of(step.shift))),
                         as_bytes(ints_of(step.limit)))
