"""A weight with its state beside it, and what happens to it while no row touches it.

A cell is four floats: the weight, the rule's two slots, and the weight's moving average. Under a
penalty or averaging, four more follow: the penalty clock and the step count at the cell's last
update, each as the sum of two floats. A cell of zeros is one that no row has touched.
"""

from libc.math cimport copysign, fabs
from libc.stdint cimport int64_t

from headwood._core.elementary cimport exp
from headwood._core.optimizers.rules cimport Rule, blend, divisor
from headwood._core.simd cimport (
    LANES,
    Floats,
    Ints,
    floats_greater,
    floats_max,
    floats_of,
    gather_quads,
    inlined,
    keep_scalar,
    lane_bits,
    outlined,
    pick_floats,
    scatter_quads,
)
from headwood._core.vectors cimport magnitude, positive, within

cdef enum:
    QUAD = 16  # bytes in four floats

cdef struct Cells:  # one in each lane
    Floats weight
    Floats first
    Floats second  # the default method has one slot, and keeps its column's scale here
    Floats average

cdef struct Upkeep:  # what is done to all weights at every step, and so is put off
    double l1
    double l2
    double forgetting  # minus the logarithm of the average's decay, or 0 for no average
    bint is_scaled
    int64_t intercept  # the offset of the one column that bears no penalty


cdef inline outlined catch_up(
    Cells* cells, const char* table, const int64_t* offsets, const Upkeep* upkeep,
    const Rule* rule, double clock, double n_steps,
) noexcept nogil:
    """Apply the upkeep that is due to cells that were gathered from `offsets`."""
    cdef Floats stamps[4]
    cdef Floats exposure, scale, share
    gather_quads(table + QUAD, offsets, stamps)
    if upkeep.l1 > 0 or upkeep.l2 > 0:
        exposure = time_since(stamps, clock) / divisor(rule, cells.first, cells.second)
        scale = positive(cells.second) if upkeep.is_scaled else floats_of(1)
        cells.weight = shrunk(cells.weight, exposure * penalised(offsets, upkeep), scale, upkeep[0])
    if upkeep.forgetting > 0:
        share = forgotten(time_since(stamps + 2, n_steps), upkeep.forgetting)
        cells.average = blend(cells.average, cells.weight, share)


cdef inline inlined stamp(
    char* table, const int64_t* offsets, double clock, double n_steps
) noexcept nogil:
    cdef Floats stamps[4]
    split(clock, stamps)
    split(n_steps, stamps + 2)
    scatter_quads(table + QUAD, offsets, stamps)


cdef inline inlined split(double time, Floats* parts) noexcept nogil:
    cdef float high = <float>time
    parts[0] = floats_of(high)
    parts[1] = floats_of(<float>(time - high))


cdef inline Floats time_since(const Floats* then, double time) noexcept nogil:
    cdef Floats now[2]
    split(time, now)
    return (now[0] - then[0]) + (now[1] - then[1])


cdef inline Floats penalised(const int64_t* offsets, const Upkeep* upkeep) noexcept nogil:
    """Return 0 in the intercept's lane, and 1 in the others."""
    cdef Floats result
    cdef Py_ssize_t lane
    for lane in range(LANES):
        (<float*>&result)[lane] = offsets[lane] != upkeep.intercept
    return result


cdef inline Floats shrunk(
    Floats weights, Floats exposures, Floats scales, Upkeep upkeep
) noexcept nogil:
    """Follow dw/dt = -l2 * w - l1 * sign(w) for a time of exposure / scale**2.

    The solution is exact, so one long wait equals many short ones and no strength is unstable.
    Most waits are so short that a few terms of its series reach single precision.
    """
    cdef Ints is_held = floats_greater(magnitude(weights), floats_of(0))
    cdef Floats times = pick_floats(is_held, exposures / (scales * scales), floats_of(0))
    cdef Floats decay = floats_of(upkeep.l2) * times, one = floats_of(1)
    cdef Ints is_short = floats_greater(floats_of(0.01), magnitude(decay))
    cdef Floats share = one - decay * floats_of(0.5) * (one - decay * floats_of(1 / 3.0))
    cdef Floats result = weights - weights * (decay * share)
    result -= within(result, floats_of(upkeep.l1) * times * share)
    if lane_bits(~is_short):
        return pick_floats(is_short, result, shrunk_for_long(weights, exposures, scales, upkeep))
    return result


cdef inline Floats shrunk_for_long(
    Floats weights, Floats exposures, Floats scales, Upkeep upkeep
) noexcept nogil:
    cdef Floats result
    cdef Py_ssize_t lane
    cdef double weight, scale, time, kept, size, inverse_l2 = 1 / max(upkeep.l2, 1e-300)
    for lane in range(LANES):
        weight, scale = (<float*>&weights)[lane], (<float*>&scales)[lane]
        time = (<float*>&exposures)[lane] / (scale * scale)
        kept = exp(-upkeep.l2 * time)
        time = time if upkeep.l2 * time < 1e-8 else (1 - kept) * inverse_l2
        size = fabs(weight) * kept - upkeep.l1 * time
        (<float*>&result)[lane] = <float>(copysign(size, weight) if size > 0 else 0)
    return result


cdef inline Floats forgotten(Floats n_steps, double forgetting) noexcept nogil:
    """Return the share of a moving average that some steps replace."""
    cdef Floats result
    cdef Py_ssize_t lane
    for lane in range(LANES):
        (<float*>&result)[lane] = <float>(1 - exp(-forgetting * (<float*>&n_steps)[lane]))
    return result


cdef inline Floats rescale(Cells* cells, Floats peaks) noexcept nogil:
    """Raise each column's scale to its largest magnitude so far, and return the reciprocals.

    The weight shrinks as the scale grows, so a value of record size cannot throw the score off.
    That is rare, and behind a branch the score does not wait for the division.
    """
    cdef Floats old = cells.second, scale = floats_max(old, magnitude(peaks)), ratio
    cdef Floats inverse = floats_of(1) / positive(scale)
    cdef Ints has_grown = floats_greater(scale, old) & floats_greater(old, floats_of(0))
    cells.second = scale
    if lane_bits(has_grown):
        keep_scalar()
        ratio = pick_floats(has_grown, old * inverse, floats_of(1))
        cells.weight, cells.average = cells.weight * ratio, cells.average * ratio
        cells.first = cells.first * ratio * ratio
    return inverse
