"""Operations on a vector of either precision."""

from headwood._core.simd cimport (
    Doubles,
    Floats,
    doubles_max,
    doubles_of,
    doubles_sqrt,
    floats_max,
    floats_of,
    floats_sqrt,
)

ctypedef fused Vector:
    Floats
    Doubles


cdef inline Vector filled(Vector like, double value) noexcept nogil:
    if Vector is Floats:
        return floats_of(value)
    else:
        return doubles_of(value)


cdef inline Vector root(Vector values) noexcept nogil:
    if Vector is Floats:
        return floats_sqrt(values)
    else:
        return doubles_sqrt(values)


cdef inline Vector larger(Vector a, Vector b) noexcept nogil:
    if Vector is Floats:
        return floats_max(a, b)
    else:
        return doubles_max(a, b)


cdef inline Vector magnitude(Vector values) noexcept nogil:
    return larger(-values, values)


cdef inline Vector positive(Vector values) noexcept nogil:
    """Keep a divisor above zero, so that a weight which has had no gradient stays put."""
    if Vector is Floats:
        return floats_max(floats_of(1e-37), values)
    else:
        return doubles_max(doubles_of(1e-300), values)


cdef inline Vector within(Vector values, Vector limits) noexcept nogil:
    """Clip values to plus or minus their limits."""
    return larger(-limits, -larger(-limits, -values))


cdef inline Vector shrunk_lanes(Vector values, double threshold) noexcept nogil:
    """Move values towards zero by the threshold, and not past it."""
    return values - within(values, filled(values, threshold))
