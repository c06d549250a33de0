"""Small functions without calls: loops over them vectorise, and round alike at every level."""

from libc.stdint cimport uint64_t

from headwood._core.simd cimport bits_of, from_bits


cdef inline double clip(double x, double low, double high) noexcept nogil:
    x = low if x < low else x
    return high if x > high else x


cdef inline double shrunk(double value, double threshold) noexcept nogil:
    """Move a value towards zero by the threshold, and not past it."""
    return value - clip(value, -threshold, threshold)


cdef inline double total(const double* values, Py_ssize_t count) noexcept nogil:
    """Sum in eight lanes, however many the level has, and then add the values left over."""
    cdef double[8] lanes = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef double result = 0
    cdef Py_ssize_t i, k
    if count >= 8:
        for i in range(count // 8):
            for k in range(8):
                lanes[k] += values[8 * i + k]
        for k in range(8):
            result += lanes[k]
    for i in range(count - count % 8, count):
        result += values[i]
    return result


cdef inline double exp(double x) noexcept nogil:
    """Return e**x to about two units in the last place, with x clipped to [-700, 700]."""
    x = clip(x, -700, 700)
    # Adding 1.5 * 2**52 rounds x / log(2) to an integer and leaves it in the low bits.
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0
    cdef double power = shifted - 6755399441055744.0
    cdef double r = x - power * 0.6931471803691238 - power * 1.9082149292705877e-10
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    cdef double low = r + r2 * (1 / 2.0 + r * (1 / 6.0))
    cdef double middle = 1 / 24.0 + r * (1 / 120.0) + r2 * (1 / 720.0 + r * (1 / 5040.0))
    cdef double high = 1 / 40320.0 + r * (1 / 362880.0)
    high += r2 * (1 / 3628800.0 + r * (1 / 39916800.0)) + r4 * (1 / 479001600.0)
    return (1 + (low + r4 * (middle + r4 * high))) * from_bits((bits_of(shifted) + 1023) << 52)


cdef inline double log(double x) noexcept nogil:
    """Return the logarithm of a positive x. Zero and subnormals give about -709."""
    # Write x as 2**power * m with m in [sqrt(1/2), sqrt(2)); then log(m) = 2 * artanh(s).
    cdef uint64_t bits = bits_of(x) + 0x00095F619980C433ULL
    cdef double power = from_bits(bits >> 52 | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double m = from_bits((bits & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)
    cdef double s = (m - 1) / (m + 1)
    cdef double q = s * s
    cdef double q2 = q * q
    cdef double low = 1 / 3.0 + q * (1 / 5.0) + q2 * (1 / 7.0 + q * (1 / 9.0))
    cdef double high = 1 / 11.0 + q * (1 / 13.0)
    high += q2 * (1 / 15.0 + q * (1 / 17.0) + q2 * (1 / 19.0))
    return power * 0.6931471805599453 + 2 * (s + s * q * (low + q2 * q2 * high))


cdef inline double log1p(double x) noexcept nogil:
    cdef double rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x)
