"""What each row adds to a histogram.

With one output a row's term is one uint64, from the top bit down: gradient (26 bits, signed),
hessian (25) and count (13). So one add per feature updates all three, until a field fills up.
With many outputs it is eight int32, one per plane.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from headwood._core.trees.partition cimport Bag


cdef enum:
    COUNT_BITS = 13
    HESSIAN_BITS = 25
    MAX_COUNT = (1 << COUNT_BITS) - 1
    MAX_SUM = (1 << HESSIAN_BITS) - 1  # of hessians, or in size of gradients
    BLOCK = 1024  # rows; fixed, so that float sums do not depend on the number of threads
    BUCKETS = 16  # that outputs are folded into on their way to the sketch

cdef struct Rounding:
    float gradient_scale
    float hessian_scale
    uint32_t key
    Bag bag


cdef void measure(const float* values, Py_ssize_t count, float* out) noexcept nogil
cdef void pack_rows(const float* pairs, const uint32_t* numbers, int count, Rounding rounding,
                    uint64_t* out, int32_t* totals) noexcept nogil
cdef void round_rows(int32_t* terms, const uint32_t* numbers, int count, Rounding rounding,
                     int32_t* totals) noexcept nogil
cdef void sketch_row(const float* pairs, const float* factors, Py_ssize_t width,
                     const float* mixing, float* out) noexcept nogil


cdef inline int64_t packed_size(uint64_t term) noexcept nogil:
    """Return the larger of a packed term's hessian and the magnitude of its gradient."""
    cdef int64_t gradient = <int64_t>term >> (COUNT_BITS + HESSIAN_BITS)
    return max(gradient, -gradient, <int64_t>(term >> COUNT_BITS & MAX_SUM))
