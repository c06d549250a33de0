"""Vector primitives. A module that cimports these is compiled once per instruction-set level.

Cython is told that the vector types are scalars, so it emits `a + b`, `a & b` or `a << 3` as
written and C applies them lane by lane.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "simd.h" nogil:
    enum: LANES  # of 32 bits: 16, 8 or 4. A vector holds 4 * LANES bytes or LANES / 2 doubles.
    enum: PAGE  # the floats that one permute chooses from: two vectors

    ctypedef int Bytes  # signed
    ctypedef int Ints
    ctypedef float Floats
    ctypedef double Doubles
    ctypedef int EightInts  # 32 bytes at every level

    # Return types that steer inlining: `inlined` specialises a loop for constant arguments.
    ctypedef void inlined "ALWAYS_INLINE(void)"
    ctypedef void outlined "NEVER_INLINE(void)"

    Bytes bytes_of(int value)
    Ints ints_of(int value)
    Floats floats_of(float value)
    Doubles doubles_of(double value)
    Floats to_floats(Ints values)
    Floats as_floats "(Floats)"(Ints bits)
    Ints as_ints "(Ints)"(Floats bits)
    Bytes as_bytes "(Bytes)"(Ints bits)
    Ints bytes_as_ints "(Ints)"(Bytes bits)
    Doubles as_doubles "(Doubles)"(Floats bits)

    int int_lane "vector_lane"(Ints values, int lane)
    float float_lane "vector_lane"(Floats values, int lane)
    double double_lane "vector_lane"(Doubles values, int lane)

    # Comparisons give a mask: all ones in the lanes where they hold, and zeros elsewhere.
    Ints ints_greater "vector_greater"(Ints a, Ints b)
    Ints ints_equal "vector_equal"(Ints a, Ints b)
    Ints floats_greater "vector_greater"(Floats a, Floats b)
    Ints floats_equal "vector_equal"(Floats a, Floats b)
    Bytes bytes_greater "vector_greater"(Bytes a, Bytes b)
    Bytes test_bits(uint64_t bits, Bytes positions)  # positions below 64
    uint32_t lane_bits(Ints mask)  # bit k tells whether lane k is set
    uint64_t byte_bits(Bytes mask)
    Ints pick_ints(Ints mask, Ints if_set, Ints if_clear)
    Floats pick_floats(Ints mask, Floats if_set, Floats if_clear)
    Doubles pick_doubles "(Doubles)pick_floats"(Ints mask, Doubles if_set, Doubles if_clear)

    Bytes add_wrapping(Bytes a, Bytes b)
    Ints shift_right_unsigned(Ints values, int n_bits)
    Ints even_lanes(Ints first, Ints second)  # lanes 0, 2, 4, ... of the two end to end
    Ints odd_lanes(Ints first, Ints second)

    # `new` in the lanes where label == old and x > limit, and `label` elsewhere.
    Bytes relabel(Bytes label, Bytes old, Bytes new, Bytes x, Bytes limit)

    # How many of sixteen values are less than x. None are less than NaN.
    size_t floats_below(const float* sixteen, float x)
    size_t doubles_below(const double* sixteen, double x)

    # a[k] = b[k] = source[order[k]] for k < 8. One instruction where LANES >= 8.
    void permute_eight(const uint32_t* source, const uint32_t* order, uint32_t* a, uint32_t* b)

    Floats permute_vector(const float* vector, Ints places)  # vector[places % LANES]
    Floats permute_page(const float* page, Ints places)  # page[places % PAGE]
    Ints halves_of(const uint8_t* places)  # of LANES / 2 doubles: the places of their two words

    Doubles widen(const float* source)  # reads as many floats as a vector holds doubles
    void store_narrowed(float* target, Doubles values)  # the reverse
    double sum_doubles(Doubles values)  # in an order that depends on the level
    float sum_sixteen(const Floats* values)  # in the same order at every level
    void keep_scalar()  # keeps a loop from being vectorised, or a branch from being flattened

    Floats floats_sqrt(Floats values)
    Doubles doubles_sqrt(Doubles values)
    Floats floats_max(Floats a, Floats b)  # b in the lanes where either is NaN
    Doubles doubles_max(Doubles a, Doubles b)
    Doubles multiply_add(Doubles a, Doubles b, Doubles c)  # rounded once, but twice if portable

    # Lane k of the four `fields` is the four floats that lie `offsets[k]` bytes after `base`.
    void gather_quads(const char* base, const int64_t* offsets, Floats* fields)
    void scatter_quads(char* base, const int64_t* offsets, const Floats* fields)
    void gather_pairs(const char* base, const int64_t* offsets, Floats* fields)  # of two doubles

    # The first `count` lanes, from one to all, and zeros. Nothing past them is read.
    Doubles some_doubles(const double* values, int count)
    Doubles some_widened(const float* values, int count)

    uint64_t bits_of(double value)
    double from_bits(uint64_t bits)
    int popcount "__builtin_popcount"(uint32_t bits)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)  # of a number that is not zero
    void prefetch "__builtin_prefetch"(const void* address)
    void prefetch_to_write(void* address)
    void prefetch_far(const void* address)  # into the second cache, which can wait for more lines


cdef inline Floats smaller(Floats a, Floats b) noexcept nogil:
    return pick_floats(floats_greater(a, b), b, a)


cdef inline Floats magnitudes(Floats values) noexcept nogil:
    return as_floats(as_ints(values) & 0x7FFFFFFF)


cdef inline Floats look_up(const float* table, Py_ssize_t first, Py_ssize_t stop,
                           Ints places) noexcept nogil:
    """Return `table[places]`, which lie from `first` to `stop`. It reads whole pages."""
    if stop <= (first & -LANES) + LANES:
        return permute_vector(table + (first & -LANES), places)
    cdef Py_ssize_t start = first & -PAGE
    cdef Floats found = permute_page(table + start, places)
    while start + PAGE < stop:
        start += PAGE
        found = pick_floats(ints_greater(ints_of(start), places), found,
                            permute_page(table + start, places))
    return found
