"""Find a leaf's best split, a vector of features at a time.

A leaf with sums G and H takes the step u that minimises (H + l2) u**2 - 2 G u + 2 l1 |u|, and a
split's gain is how much lower the children get. Written as a difference of squares, that would
cancel in float32. Scores are instead measured from a centre near the parent's step; they differ
from gains by a factor and a term that are the same throughout the leaf.
"""

from libc.math cimport fabs
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from headwood._core.elementary cimport clip, shrunk
from headwood._core.simd cimport (
    LANES,
    Floats,
    Ints,
    as_floats,
    as_ints,
    float_lane,
    floats_greater,
    floats_max,
    floats_of,
    inlined,
    int_lane,
    ints_greater,
    ints_of,
    lane_bits,
    lowest_bit,
    magnitudes,
    pick_floats,
    pick_ints,
    prefetch_to_write,
    smaller,
    to_floats,
)
from headwood._core.trees.layout cimport COUNT, GRADIENT, GROUP, HESSIAN, NARROW
from headwood._core.trees.split cimport LAST_BIN, MAX_LEVELS

cdef enum:
    PLANE = GROUP // LANES  # vectors
    LEVEL_PRIOR = 10  # rows' worth of hessian that pull a rare level to the middle of the order

cdef enum Mode:
    PLAIN
    CONSTRAINED
    SKETCHED

cdef struct Lanes:  # a vector of features and their best splits so far
    const Ints* lines
    Py_ssize_t ahead  # bytes from those to the lines to fetch
    const int32_t* features
    Py_ssize_t stop  # of the bins that those of the kind being swept have
    Floats directions
    Floats scores
    Floats merits  # the scores times their handicaps
    Ints bins


cdef void prepare(Search* search, Rules rules) noexcept nogil:
    cdef double centre, squares = 0, hessian = search.sums[HESSIAN], l2 = search.l2
    cdef int plane
    search.constrained = search.n_planes == NARROW and (search.l1 > 0 or rules.directions != NULL)
    for plane in range(GRADIENT, search.n_planes):
        centre = search.sums[plane] / (hessian + 2 * l2)
        search.centres[plane] = <float>centre
        squares += centre * centre
    search.gain_per_score = hessian + 2 * l2
    search.gain_lost = squares * l2 * (hessian + 2 * l2) / (hessian + l2)
    if search.constrained:
        centre = step_of(search, search.sums)
        search.centres[GRADIENT], search.gain_per_score = <float>centre, 1
        search.gain_lost = centre * centre * l2 + 2 * search.l1 * fabs(centre)


cdef double step_of(const Search* search, const int32_t* sums) noexcept nogil:
    cdef double gradient = shrunk(sums[GRADIENT], search.l1)
    return clip(gradient / (sums[HESSIAN] + search.l2), search.low, search.high)


cdef void scan_group(const int32_t* histogram, const Group* group, const Search* search,
                     Rules rules, Candidate* best, const int32_t* upcoming) noexcept nogil:
    """Replace `best` with the group's best split if that is better.

    A scan leaves the memory idle, so it fetches the same lines of the `upcoming` histogram.
    """
    cdef Py_ssize_t ahead = <const char*>upcoming - <const char*>histogram
    if search.n_planes == WIDE:
        scan_lanes(histogram, group, search, rules, best, ahead, SKETCHED)
    elif search.constrained:
        scan_lanes(histogram, group, search, rules, best, ahead, CONSTRAINED)
    else:
        scan_lanes(histogram, group, search, rules, best, ahead, PLAIN)


cdef inline int planes_of(Mode mode) noexcept nogil:
    return WIDE if mode == SKETCHED else NARROW


cdef inline inlined scan_lanes(const int32_t* histogram, const Group* group, const Search* search,
                               Rules rules, Candidate* best, Py_ssize_t ahead,
                               Mode mode) noexcept nogil:
    cdef Floats[MAX_LEVELS + 1] keys
    cdef uint32_t numeric, categorical, missing
    cdef Lanes lanes
    cdef int k, lane, missing_right
    for k in range(PLANE):
        lanes.lines = <const Ints*>histogram + group.origin * planes_of(mode) * PLANE + k
        lanes.features = group.features + k * LANES
        lanes.ahead, lanes.directions = ahead, floats_of(0)
        numeric = group.numeric_lanes >> k * LANES & (1 << LANES) - 1
        categorical = group.categorical_lanes >> k * LANES & (1 << LANES) - 1
        if mode == CONSTRAINED and rules.directions != NULL:
            lanes.directions = directions_of(lanes.features, rules)
        missing = 0
        if group.first_bin == 0:
            missing = lane_bits(ints_greater(lanes.lines[COUNT], ints_of(0))) & numeric
        lanes.stop = longest(group.numeric_stops, k)
        for missing_right in range(2 if missing else numeric != 0):
            sweep_thresholds(&lanes, group, search, rules, missing and not missing_right, mode)
            lane = choose(&lanes, missing if missing_right else numeric, search, rules, best)
            if lane >= 0:
                best.split.last_left = int_lane(lanes.bins, lane)
                best.split.also_right, best.split.categorical = missing_right, False
        if categorical:
            lanes.stop = longest(group.categorical_stops, k)
            sweep_levels(&lanes, group, search, rules, keys, mode)
            lane = choose(&lanes, categorical, search, rules, best)
            if lane >= 0:
                best.split.last_left, best.split.categorical = LAST_BIN, True
                best.split.also_right = levels_after(keys, group, &lanes, lane)


cdef inline int32_t longest(const int32_t* stops, int vector) noexcept nogil:
    cdef int32_t k, stop = 0
    for k in range(LANES // 4):
        stop = max(stop, stops[vector * (LANES // 4) + k])
    return stop


cdef inline inlined sweep_thresholds(Lanes* lanes, const Group* group, const Search* search,
                                     Rules rules, bint missing_left, Mode mode) noexcept nogil:
    cdef Ints[WIDE] left
    cdef Ints more, most_left = ints_of(search.sums[COUNT])
    cdef const Ints* sums
    cdef Py_ssize_t bin, plane
    lanes.scores, lanes.merits, lanes.bins = floats_of(0), floats_of(0), ints_of(0)
    for plane in range(planes_of(mode)):
        left[plane] = lanes.lines[plane * PLANE] if missing_left else ints_of(0)
    if group.first_bin == 0 and not missing_left:
        most_left -= lanes.lines[COUNT]
    for bin in range(1, lanes.stop):
        more = ints_greater(most_left, left[COUNT])
        for plane in range(planes_of(mode)):
            sums = lanes.lines + (bin * planes_of(mode) + plane) * PLANE
            left[plane] += sums[0]
            prefetch_to_write(<char*>sums + lanes.ahead)
        consider(lanes, left, bin, more, search, rules.min_rows, mode)


cdef inline inlined sweep_levels(Lanes* lanes, const Group* group, const Search* search,
                                 Rules rules, Floats* keys, Mode mode) noexcept nogil:
    """Order the levels by their steps, and try to cut after each (Fisher, 1958).

    Comparing all pairs of levels for a vector of features is quicker than sorting each feature.
    """
    cdef float prior = search.l2 + LEVEL_PRIOR * (search.sums[HESSIAN] / <double>search.sums[COUNT])
    cdef Py_ssize_t bin, other, plane, line = planes_of(mode) * PLANE
    cdef Floats hessian, gradient
    cdef Ints[WIDE] left
    cdef Ints after, present
    lanes.scores, lanes.merits, lanes.bins = floats_of(0), floats_of(0), ints_of(0)
    for bin in range(group.first_bin, lanes.stop):
        hessian = to_floats(lanes.lines[bin * line + HESSIAN * PLANE])
        gradient = to_floats(lanes.lines[bin * line + search.key_plane * PLANE])
        gradient -= floats_of(search.centres[search.key_plane]) * hessian
        keys[bin] = gradient / (hessian + floats_of(prior))
    for bin in range(group.first_bin, lanes.stop):
        for plane in range(planes_of(mode)):
            left[plane] = ints_of(0)
        for other in range(group.first_bin, lanes.stop):
            after = floats_greater(keys[other], keys[bin])
            for plane in range(planes_of(mode)):
                left[plane] += lanes.lines[other * line + plane * PLANE] & ~after
        present = ints_greater(lanes.lines[bin * line + COUNT], ints_of(0))
        consider(lanes, left, bin, present, search, rules.min_rows, mode)


cdef inline inlined consider(Lanes* lanes, const Ints* left, int bin, Ints is_cut,
                             const Search* search, int min_rows, Mode mode) noexcept nogil:
    """Score the splits that send `left` to the left child, and keep the lanes that improve.

    `is_cut` rules out the lines that a feature has only because others in its group are longer.
    """
    cdef Floats l2 = floats_of(search.l2), score, excess
    cdef Floats left_hessian = to_floats(left[HESSIAN]) + l2
    cdef Floats right_hessian = to_floats(ints_of(search.sums[HESSIAN]) - left[HESSIAN]) + l2
    cdef int plane
    if mode == CONSTRAINED:
        score = constrained_score(left[GRADIENT], left_hessian, right_hessian, lanes, search)
    else:
        for plane in range(GRADIENT, planes_of(mode)):
            excess = to_floats(left[plane]) - floats_of(search.centres[plane]) * left_hessian
            score = excess * excess if plane == GRADIENT else score + excess * excess
        score /= left_hessian * right_hessian
    cdef Ints allowed = (
        is_cut
        & ints_greater(left[COUNT], ints_of(min_rows - 1))
        & ints_greater(ints_of(search.sums[COUNT] - min_rows + 1), left[COUNT])
    )
    cdef Floats merit = pick_floats(allowed, score * floats_of(search.handicaps[bin]), floats_of(0))
    cdef Ints better = floats_greater(merit, lanes.merits)
    lanes.merits = floats_max(merit, lanes.merits)  # the next line need not wait for `better`
    lanes.scores = pick_floats(better, score, lanes.scores)
    lanes.bins = pick_ints(better, ints_of(bin), lanes.bins)


cdef inline Floats constrained_score(Ints left_sum, Floats left_hessian, Floats right_hessian,
                                     const Lanes* lanes, const Search* search) noexcept nogil:
    cdef Floats left = to_floats(left_sum)
    cdef Floats right = to_floats(ints_of(search.sums[GRADIENT]) - left_sum)
    cdef Floats left_step = steps_of(left, left_hessian, search)
    cdef Floats right_step = steps_of(right, right_hessian, search)
    cdef Floats score = (improvement(left, left_hessian, left_step, search)
                         + improvement(right, right_hessian, right_step, search))
    cdef Ints violated = floats_greater(lanes.directions * (right_step - left_step), floats_of(0))
    return as_floats(as_ints(score) & ~violated)


cdef inline Floats steps_of(Floats gradient, Floats hessian, const Search* search) noexcept nogil:
    gradient -= floats_max(smaller(gradient, floats_of(search.l1)), floats_of(-search.l1))
    return floats_max(smaller(gradient / hessian, floats_of(search.high)), floats_of(search.low))


cdef inline Floats improvement(Floats gradient, Floats hessian, Floats step,
                               const Search* search) noexcept nogil:
    """Return how much lower a child's objective is at its own step than at its parent's."""
    cdef Floats centre = floats_of(search.centres[GRADIENT])
    cdef Floats excess = gradient - hessian * centre, move = step - centre
    cdef Floats penalty = floats_of(2 * search.l1) * (magnitudes(step) - magnitudes(centre))
    return move * (excess + excess - hessian * move) - penalty


cdef inline Floats directions_of(const int32_t* features, Rules rules) noexcept nogil:
    cdef Floats directions
    cdef int lane
    for lane in range(LANES):
        (<float*>&directions)[lane] = rules.directions[features[lane]] if features[lane] >= 0 else 0
    return directions


cdef inline int choose(const Lanes* lanes, uint32_t wanted, const Search* search, Rules rules,
                       Candidate* best) noexcept nogil:
    """Give `best` the score and feature of the lane that beats it most. Return that lane or -1."""
    cdef int lane, feature, chosen = -1
    cdef float score
    wanted &= ~lane_bits(floats_greater(floats_of(best.score), lanes.scores))
    while wanted:
        lane, wanted = lowest_bit(wanted), wanted & (wanted - 1)
        score, feature = float_lane(lanes.scores, lane), lanes.features[lane]
        if beats(score, feature, best) and rules.allows(feature, search.sample):
            chosen, best.score, best.split.feature = lane, score, feature
    return chosen


cdef inline uint64_t levels_after(const Floats* keys, const Group* group, const Lanes* lanes,
                                  int lane) noexcept nogil:
    cdef uint64_t levels = 0
    cdef int bin, last_left = int_lane(lanes.bins, lane)
    for bin in range(group.first_bin, lanes.stop):
        levels |= <uint64_t>(float_lane(keys[bin], lane) > float_lane(keys[last_left], lane)) << bin
    return levels


cdef void complete(const int32_t* histogram, Layout layout, const Search* search,
                   Candidate* best) noexcept nogil:
    """Sum the left child of the best split, and decide on the bins that this leaf has not seen.

    Missing values, if it has none, go with the larger child. Absent levels go as missing values.
    """
    cdef Split* split = &best.split
    cdef const Group* group = &layout.groups[layout.places[split.feature] // GROUP]
    cdef Py_ssize_t lane = layout.places[split.feature] % GROUP
    cdef const int32_t* cells = histogram + group.origin * search.n_planes * GROUP + lane
    cdef uint64_t present = 0
    memset(best.left, 0, sizeof(best.left))
    if split.categorical:
        present = sum_levels(cells, group.first_bin, group.categorical_stops[lane // 4],
                             search.n_planes, best)
    else:
        sum_bins(cells, max(group.first_bin, <int>(split.also_right & 1)), search.n_planes, best)
    cdef int32_t n_missing = cells[COUNT] if group.first_bin == 0 else 0
    cdef int32_t n_right = search.sums[COUNT] - best.left[COUNT]
    cdef bint missing_right = split.also_right & 1 if n_missing else n_right > best.left[COUNT]
    if split.categorical:
        split.also_right = split.also_right | ~present if missing_right else (
            split.also_right & present
        )
    else:
        split.also_right = missing_right
        if missing_right and n_right == n_missing:
            split.last_left = LAST_BIN  # it parts the missing from all values, seen or not


cdef inline void sum_bins(const int32_t* cells, Py_ssize_t first_bin, Py_ssize_t n_planes,
                          Candidate* best) noexcept nogil:
    cdef Py_ssize_t bin, plane
    cdef int32_t total
    for plane in range(n_planes):
        total = 0
        for bin in range(first_bin, best.split.last_left + 1):
            total += cells[(bin * n_planes + plane) * GROUP]
        best.left[plane] = total


cdef inline uint64_t sum_levels(const int32_t* cells, Py_ssize_t first_bin, Py_ssize_t stop_bin,
                                Py_ssize_t n_planes, Candidate* best) noexcept nogil:
    """Also return a bit for each level that has rows."""
    cdef Py_ssize_t bin, plane
    cdef uint64_t present = 0
    for bin in range(first_bin, stop_bin):
        present |= <uint64_t>(cells[bin * n_planes * GROUP] > 0) << bin
        for plane in range(0 if best.split.also_right >> bin & 1 else n_planes):
            best.left[plane] += cells[(bin * n_planes + plane) * GROUP]
    return present
