"""Measure, project and round the derivatives of up to BLOCK rows."""

from libc.math cimport fabsf
from libc.string cimport memset

from headwood._core.random cimport hash32
from headwood._core.simd cimport LANES, EightInts, Floats, floats_max, floats_of, magnitudes
from headwood._core.trees.layout cimport COUNT, GRADIENT, HESSIAN, WIDE
from headwood._core.trees.partition cimport in_bag


cdef void measure(const float* values, Py_ssize_t count, float* out) noexcept nogil:
    """Write the sums, then the maxima, of the magnitudes in each of sixteen lanes."""
    cdef Floats[4] sums, maxima
    cdef Floats magnitude
    cdef Py_ssize_t i, k
    for k in range(16 // LANES):
        sums[k] = maxima[k] = floats_of(0)
    for i in range(count // 16):
        for k in range(16 // LANES):
            magnitude = magnitudes((<const Floats*>(values + 16 * i))[k])
            sums[k] = sums[k] + magnitude
            maxima[k] = floats_max(magnitude, maxima[k])
    for k in range(16 // LANES):
        (<Floats*>out)[k], (<Floats*>(out + 16))[k] = sums[k], maxima[k]
    for i in range(count - count % 16, count):
        out[i % 16] += fabsf(values[i])
        out[16 + i % 16] = max(out[16 + i % 16], fabsf(values[i]))


cdef inline int32_t round_randomly(float value, uint32_t draw) noexcept nogil:
    """Round up with a probability equal to the fractional part, given a draw of sixteen bits."""
    cdef int32_t floor = <int32_t>value
    floor -= <float>floor > value
    return floor + ((value - <float>floor) * <float>65536 > <float><int32_t>draw)


cdef void pack_rows(const float* pairs, const uint32_t* numbers, int count, Rounding rounding,
                    uint64_t* out, int32_t* totals) noexcept nogil:
    """Write the packed terms of some rows, and their totals over the bag."""
    cdef int32_t gradient, hessian, inside, n_inside = 0, gradients = 0, hessians = 0
    cdef uint32_t draw
    cdef Py_ssize_t i
    for i in range(count):
        draw = hash32(rounding.key, numbers[i])
        gradient = round_randomly(pairs[2 * i] * rounding.gradient_scale, draw >> 16)
        hessian = round_randomly(pairs[2 * i + 1] * rounding.hessian_scale, draw & 0xFFFF)
        out[i] = (<uint64_t>gradient << HESSIAN_BITS | <uint32_t>hessian) << COUNT_BITS | 1
        inside = in_bag(rounding.bag, numbers[i])
        n_inside += inside
        gradients += gradient & -inside
        hessians += hessian & -inside
    totals[COUNT], totals[HESSIAN], totals[GRADIENT] = n_inside, hessians, gradients


cdef void round_rows(int32_t* terms, const uint32_t* numbers, int count, Rounding rounding,
                     int32_t* totals) noexcept nogil:
    """Round all the planes in one flat loop, which vectorises where a loop over eight does not."""
    cdef EightInts sums = (<EightInts*>terms)[0] & 0
    cdef uint32_t draw, plane, cell = 0
    cdef uint32_t[BLOCK * WIDE] keys  # each row's, once for each plane
    cdef float scale
    cdef Py_ssize_t i, k
    for i in range(count):
        draw = hash32(rounding.key, numbers[i])
        for k in range(WIDE):
            keys[i * WIDE + k] = draw
    for i in range(<Py_ssize_t>count * WIDE):
        plane = cell & (WIDE - 1)
        scale = rounding.hessian_scale if plane == HESSIAN else rounding.gradient_scale
        draw = hash32(keys[i], plane)
        terms[i] = round_randomly((<float*>terms)[i] * scale, draw >> 16) + (plane == COUNT)
        cell += 1
    for i in range(count):
        sums += (<EightInts*>terms)[i] & -<int32_t>in_bag(rounding.bag, numbers[i])
    (<EightInts*>totals)[0] = sums


cdef void sketch_row(const float* pairs, const float* factors, Py_ssize_t width,
                     const float* mixing, float* out) noexcept nogil:
    """Project one row's pairs onto the planes, as `Terms.sketch` describes."""
    cdef float[2 * BUCKETS] buckets
    cdef float[WIDE] planes
    cdef float hessian = 0
    cdef Py_ssize_t k, plane
    memset(buckets, 0, sizeof(buckets))
    memset(planes, 0, sizeof(planes))
    for _ in range(width // BUCKETS):
        for k in range(2 * BUCKETS):
            buckets[k] += pairs[k] * factors[k]
        pairs, factors = pairs + 2 * BUCKETS, factors + 2 * BUCKETS
    for k in range(2 * (width % BUCKETS)):
        buckets[k] += pairs[k] * factors[k]
    for k in range(min(width, BUCKETS)):
        hessian += buckets[2 * k + 1]
        for plane in range(WIDE):
            planes[plane] += buckets[2 * k] * mixing[WIDE * k + plane]
    for plane in range(WIDE):
        out[plane] = planes[plane]
    out[HESSIAN] = hessian
