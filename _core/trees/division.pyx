"""Divide a sorted list of rows by a split on their bins.

Where the rows lie close together, the split is applied to all the bins between them, a vector at a
time, and each vector of rows then picks its bits by a permute. Elsewhere bins are loaded singly.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from headwood._core.simd cimport (
    LANES,
    PAGE,
    Bytes,
    Ints,
    as_ints,
    byte_bits,
    ints_of,
    lane_bits,
    outlined,
    permute_eight,
    permute_page,
    popcount,
    prefetch,
)
from headwood._core.trees.split cimport LAST_BIN, MAX_LEVELS
from headwood._core.trees.step cimport Step, going_right, step_of

cdef enum:
    BATCH = 512  # rows whose sides are found together, so that cache misses overlap
    EIGHTS = BATCH // 8
    CLOSE = 32  # the mean distance between rows up to which they lie close together
    WORDS = BATCH * CLOSE // 32 + 2 * PAGE  # of a batch's bits

# For each mask of eight rows: the places of the left ones, then of the right ones backwards.
cdef uint32_t[256][8] ORDERS = [
    sorted(range(8), key=lambda k, mask=mask: 16 - k if mask >> k & 1 else k) for mask in range(256)
]


cdef Py_ssize_t divide_rows(Span span, uint32_t* out, const uint8_t* bins,
                            const Split* split) noexcept nogil:
    """Copy each row to the front or the back of `out`, and return how many went to the front.

    To avoid a branch, rows are written to both ends and only one end advances.
    """
    cdef Py_ssize_t i, count, n_right, front = 0, back = span.count
    cdef const uint32_t* rows = span.rows
    cdef uint8_t[EIGHTS] masks
    cdef uint8_t[LAST_BIN + 1] sides
    fill_sides(split, sides)
    while LANES >= 8 and back - front >= LANES + 8:
        count = min((back - front - 8) & -LANES, <Py_ssize_t>BATCH)
        if distance(rows[0], rows[count - 1]) < CLOSE * count:
            pick_masks(rows, count, bins, split, sides, masks)
        else:
            load_masks(rows, count, bins, sides, masks)
        for i in range(count // 8):
            permute_eight(rows + 8 * i, ORDERS[masks[i]], out + front, out + back - 8)
            n_right = popcount(masks[i])
            front, back = front + 8 - n_right, back - n_right
        rows += count
    for i in range(back - front):
        n_right = sides[bins[rows[i]]]
        out[front] = out[back - 1] = rows[i]
        front, back = front + 1 - n_right, back - n_right
    return front


cdef inline void fill_sides(const Split* split, uint8_t* sides) noexcept nogil:
    """Tabulate `goes_right`."""
    cdef int bin
    memset(sides, 0, split.last_left + 1)
    memset(sides + split.last_left + 1, 1, LAST_BIN - split.last_left)
    for bin in range(MAX_LEVELS + 1 if split.categorical else 1):
        sides[bin] = split.also_right >> bin & 1


cdef inline uint32_t distance(uint32_t a, uint32_t b) noexcept nogil:
    return max(a, b) - min(a, b)


cdef outlined load_masks(const uint32_t* rows, Py_ssize_t count, const uint8_t* bins,
                         const uint8_t* sides, uint8_t* masks) noexcept nogil:
    """Write a bit for each row that goes right."""
    cdef Py_ssize_t i, k
    cdef size_t mask
    for i in range(count // 8):
        mask = 0
        for k in range(8):
            prefetch(bins + rows[8 * i + k + AHEAD])
            mask = 2 * mask + sides[bins[rows[8 * i + 7 - k]]]
        masks[i] = mask


cdef outlined pick_masks(const uint32_t* rows, Py_ssize_t count, const uint8_t* bins,
                         const Split* split, const uint8_t* sides, uint8_t* masks) noexcept nogil:
    """Do the same for rows that lie close together."""
    cdef uint32_t[WORDS] words
    cdef uint32_t mask, start, first = min(rows[0], rows[count - 1]) & ~<uint32_t>63
    cdef Ints places, found
    cdef Py_ssize_t length = max(rows[0], rows[count - 1]) + 1 - first
    fill_bits(bins + first, length, length if rows[0] < rows[1] else -length, split, words)
    for _ in range(count // LANES):
        start = min(rows[0], rows[LANES - 1]) & ~<uint32_t>31
        if max(rows[0], rows[LANES - 1]) - start < 32 * PAGE:
            places = (<const Ints*>rows)[0] - ints_of(start)
            found = as_ints(permute_page(<float*>words + (start - first) // 32, places >> 5))
            mask = lane_bits(found >> (places & 31) << 31 >> 31)
            memcpy(masks, &mask, LANES // 8)
        else:
            load_masks(rows, LANES, bins, sides, masks)
        rows, masks = rows + LANES, masks + LANES // 8


cdef inline void fill_bits(const uint8_t* bins, Py_ssize_t count, Py_ssize_t onward,
                           const Split* split, uint32_t* out) noexcept nogil:
    """Write a bit for each bin that goes right, and fetch the bins that lie `onward` of these."""
    cdef Step step = step_of(split)
    cdef uint64_t bits, also_right = split.also_right
    cdef Py_ssize_t i
    for i in range((count - 1) // (4 * LANES) + 1):
        prefetch(bins + i * 4 * LANES + onward)
        bits = byte_bits(going_right((<const Bytes*>bins)[i], step, also_right))
        memcpy(<uint8_t*>out + i * LANES // 2, &bits, LANES // 2)
