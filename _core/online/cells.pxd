"""A weight with its state beside it, and what happens to it while no row touches it.

A cell is four floats: the weight, the rule's two slots, and the weight's moving average. Under a
penalty or averaging, four more follow: the penalty clock and the step count at the cell's last
update, each as the sum of two floats. A cell of zeros is one that no row has touched.
"""

from libc.math cimport M_LN2, M_LOG2E
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from headwood._core.optimizers.rules cimport Rule, blend, divisor
from headwood._core.simd cimport (
    LANES,
    Floats,
    Ints,
    as_floats,
    as_ints,
    even_lanes,
    floats_greater,
    floats_max,
    floats_of,
    gather_quads,
    inlined,
    ints_equal,
    ints_of,
    keep_scalar,
    lane_bits,
    magnitudes,
    odd_lanes,
    pick_floats,
)
from headwood._core.vectors cimport positive, within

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

cdef struct Arrears:
    Floats times  # for which a weight owes the penalty, at its own rate; may be infinite
    Floats n_steps  # that its average has missed


cdef inline inlined find_arrears(
    Arrears* due, const Cells* cells, const char* table, const int64_t* offsets,
    const Upkeep* upkeep, const Rule* rule, double clock, double n_steps,
) noexcept nogil:
    """Work out the upkeep that is due to cells that were gathered from `offsets`."""
    cdef Floats stamps[4]
    cdef Floats inertia = divisor(rule, cells.first, cells.second)
    gather_quads(table + QUAD, offsets, stamps)
    if upkeep.is_scaled:
        inertia = positive(inertia * (cells.second * cells.second))
    due.times = time_since(stamps, clock) * penalised(offsets, upkeep) / inertia
    if upkeep.forgetting > 0:
        due.n_steps = time_since(stamps + 2, n_steps)


cdef inline inlined catch_up(Cells* cells, const Arrears* due, const Upkeep* upkeep) noexcept nogil:
    cdef Floats share
    if upkeep.l1 > 0 or upkeep.l2 > 0:
        penalise(&cells.weight, due.times, upkeep)
    if upkeep.forgetting > 0:
        share = decayed_share(due.n_steps * floats_of(upkeep.forgetting))
        cells.average = blend(cells.average, cells.weight, share)


cdef inline inlined stamp(
    char* table, const int64_t* offsets, Py_ssize_t n_vectors, double clock, double n_steps
) noexcept nogil:
    cdef float stamps[4]
    cdef Py_ssize_t v, lane
    split(clock, stamps)
    split(n_steps, stamps + 2)
    for v in range(n_vectors):
        for lane in range(LANES):
            memcpy(table + QUAD + offsets[v * LANES + lane], stamps, QUAD)


cdef inline inlined split(double time, float* parts) noexcept nogil:
    parts[0] = <float>time
    parts[1] = <float>(time - parts[0])


cdef inline Floats time_since(const Floats* then, double time) noexcept nogil:
    cdef float now[2]
    split(time, now)
    return floats_max((floats_of(now[0]) - then[0]) + (floats_of(now[1]) - then[1]), floats_of(0))


cdef inline Floats penalised(const int64_t* offsets, const Upkeep* upkeep) noexcept nogil:
    """Return 0 in the intercept's lane, and 1 in the others."""
    cdef const Ints* halves = <const Ints*>offsets
    cdef Ints low = even_lanes(halves[0], halves[1]) ^ ints_of(<int>upkeep.intercept)
    cdef Ints high = odd_lanes(halves[0], halves[1]) ^ ints_of(<int>(upkeep.intercept >> 32))
    return pick_floats(ints_equal(low | high, ints_of(0)), floats_of(0), floats_of(1))


cdef inline inlined penalise(Floats* weights, Floats times, const Upkeep* upkeep) noexcept nogil:
    """Follow dw/dt = -l2 * w - l1 * sign(w) for some times.

    The solution is exact, so one long wait equals many short ones and no strength is unstable.
    """
    cdef Floats decay = floats_max(floats_of(upkeep.l2) * times, floats_of(1e-15))  # even for NaN
    cdef Floats share = decayed_share(decay)
    weights[0] -= weights[0] * share
    if upkeep.l1 > 0:
        times *= share / decay
        weights[0] -= within(weights[0], floats_max(floats_of(upkeep.l1) * times, floats_of(0)))


cdef inline Floats decayed_share(Floats decay) noexcept nogil:
    """Return 1 - exp(-decay) to single precision, however small the decay. None is negative."""
    cdef Floats power = floats_max(decay * floats_of(-M_LOG2E), floats_of(-32))
    # Adding 1.5 * 2**23 rounds the power and leaves it in the low bits, with the exponent's bias.
    cdef Floats rounder = floats_of(12582912 + 127), shifted = power + rounder
    cdef Floats kept = as_floats(as_ints(shifted) << 23)
    cdef Floats r = (power - (shifted - rounder)) * floats_of(M_LN2)
    cdef Floats r2 = r * r
    cdef Floats low = floats_of(1 / 2.0) + r * floats_of(1 / 6.0)
    cdef Floats high = floats_of(1 / 24.0) + r * floats_of(1 / 120.0) + r2 * floats_of(1 / 720.0)
    return (floats_of(1) - kept) - kept * (r + r2 * (low + r2 * high))


cdef inline Floats rescale(Cells* cells, Floats peaks) noexcept nogil:
    """Raise each column's scale to its largest magnitude so far, and return the reciprocals.

    The weight shrinks as the scale grows, so a value of record size cannot throw the score off.
    That is rare, and behind a branch the score does not wait for the division.
    """
    cdef Floats old = cells.second, scale = floats_max(old, magnitudes(peaks)), ratio
    cdef Floats inverse = floats_of(1) / positive(scale)
    cdef Ints has_grown = floats_greater(scale, old) & floats_greater(old, floats_of(0))
    cells.second = scale
    if lane_bits(has_grown):
        keep_scalar()
        ratio = pick_floats(has_grown, old * inverse, floats_of(1))
        cells.weight, cells.average = cells.weight * ratio, cells.average * ratio
        cells.first = cells.first * ratio * ratio
    return inverse
