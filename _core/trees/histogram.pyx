"""Sum the terms of a leaf's rows into a histogram.

Rows add their terms to a thread's scratch cells, one add per row and feature. The scratch is
unpacked into the histogram's planes at the end, and before that whenever a packed field could
overflow. Dense packed cells lie feature by feature, so that a bin is an index as it stands. The
others lie as the histogram does.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from headwood._core.simd cimport (
    LANES,
    EightInts,
    Floats,
    Ints,
    as_ints,
    even_lanes,
    gather_quads,
    inlined,
    ints_equal,
    ints_of,
    odd_lanes,
    outlined,
    prefetch,
    shift_right_unsigned,
)
from headwood._core.trees.division cimport AHEAD
from headwood._core.trees.layout cimport COUNT, GRADIENT, GROUP, HESSIAN, NARROW, WIDE, Spread
from headwood._core.trees.rounding cimport (
    COUNT_BITS,
    HESSIAN_BITS,
    MAX_COUNT,
    MAX_SUM,
    packed_size,
)

ctypedef fused Term:
    uint64_t
    EightInts

cdef enum:
    FEATURE_CELLS = 256 + 8  # the excess spreads the features' common bins over the cache's sets
    DENSE_CELLS = FEATURE_CELLS * GROUP  # per section
    TURN = 2048  # rows that each of a pair takes in turn: its cells, or these rows, fit a cache
    WIDE_LINE = WIDE * GROUP // LANES  # vectors
    SPARSE_AHEAD = 6  # rows
    FEW_ROWS = 1024  # if no more than this are sure to fit, it pays to look at their terms

cdef struct Room:  # what the scratch can still take
    int64_t n_rows
    int64_t size  # in sums of `packed_size`, or -1 if the rows are sure to fit


@cython.final
cdef class Accumulator:
    """Scratch cells for each thread."""

    def __init__(self, Layout layout, Terms terms, int n_threads):
        cdef Py_ssize_t i, n_cells = 2 * DENSE_CELLS
        cdef Section* section
        for i in range(layout.n_sections):
            section = &layout.sections[i]
            n_cells = max(n_cells, GROUP * (section.stop_filled - section.first_line))
        self.layout, self.terms, self.memory = layout, terms, Memory()
        self.scratch_size = n_cells * (8 if terms.n_planes == NARROW else sizeof(EightInts))
        self.scratch = <char*>self.memory.zeros(n_threads * self.scratch_size)

    cdef void fill(self, const Section* sections, int n_sections, const Span* spans, int n_spans,
                   int32_t** histograms, int thread) noexcept nogil:
        """Write the sums over `spans` to one section, or a pair, each in its own histogram."""
        cdef void* scratch = self.scratch + thread * self.scratch_size
        if self.terms.n_planes == NARROW:
            fill(self, <uint64_t*>scratch, sections, n_sections, spans, n_spans, histograms)
        else:
            fill(self, <EightInts*>scratch, sections, n_sections, spans, n_spans, histograms)


cdef void fill(Accumulator self, Term* scratch, const Section* sections, int n_sections,
               const Span* spans, int n_spans, int32_t** histograms) noexcept nogil:
    cdef const Term* terms = <const Term*>self.terms.terms
    cdef Room room = empty_room(self.terms)
    cdef bint started = False
    cdef Span span, chunk
    cdef int i
    for i in range(n_spans):
        span = spans[i]
        while span.count:
            chunk = Span(span.rows, take_room(&room, <const uint64_t*>terms, span))
            if sections.bins == NULL:
                add_sparse(scratch, sections, terms, chunk)
            else:
                add_in_turns(scratch, sections, n_sections, terms, chunk)
            span = Span(span.rows + chunk.count, span.count - chunk.count)
            if span.count:
                unpack(scratch, self.layout.groups, sections, n_sections, histograms, started)
                room, started = empty_room(self.terms), True
    unpack(scratch, self.layout.groups, sections, n_sections, histograms, started)


cdef inline Room empty_room(Terms terms) noexcept nogil:
    if terms.n_planes == WIDE:
        return Room(1 << 30, -1)
    return Room(terms.safe_rows, -1) if terms.safe_rows > FEW_ROWS else Room(MAX_COUNT, MAX_SUM)


cdef inline Py_ssize_t take_room(Room* room, const uint64_t* terms, Span span) noexcept nogil:
    """Return how many of the rows fit. If not all do, the room must be emptied."""
    cdef Py_ssize_t i, count = min(span.count, room.n_rows)
    room.n_rows -= count
    if room.size >= 0:
        for i in range(count):
            room.size -= packed_size(terms[span.rows[i]])
            if room.size < 0:
                return i
    return count


cdef inline void add_in_turns(Term* scratch, const Section* sections, int n_sections,
                              const Term* terms, Span span) noexcept nogil:
    cdef Py_ssize_t i, count
    while span.count:
        count = min(span.count, <Py_ssize_t>TURN) if n_sections > 1 else span.count
        for i in range(n_sections):
            add_dense(scratch + i * DENSE_CELLS, sections + i, terms, Span(span.rows, count))
        span = Span(span.rows + count, span.count - count)


cdef outlined add_dense(Term* cells, const Section* section, const Term* terms,
                        Span span) noexcept nogil:
    """The hot loop. It runs at about one store per cycle, provided that rows are prefetched."""
    cdef const uint8_t* bins = section.bins
    cdef Py_ssize_t i, stride = section.stride, width = section.width
    cdef size_t row, later
    for i in range(min(span.count, AHEAD)):
        prefetch(bins + span.rows[i] * stride)
        prefetch(terms + span.rows[i])
    for i in range(span.count):
        later = span.rows[i + AHEAD]
        prefetch(bins + later * stride)
        prefetch(bins + later * stride + width - 1)
        prefetch(terms + later)
        row = span.rows[i]
        add_lanes(cells, bins + row * stride, width, terms[row])


cdef inline inlined add_lanes(Term* cells, const uint8_t* bins, Py_ssize_t width,
                              Term term) noexcept nogil:
    """Add a term to an even number of lanes. The constant bound makes the loop unroll."""
    cdef size_t per_lane = FEATURE_CELLS if Term is uint64_t else 1
    cdef size_t per_bin = 1 if Term is uint64_t else GROUP
    cdef Py_ssize_t lane
    cdef size_t both  # one load, since loads are what the loop runs short of
    for lane in range(0, 16, 2):
        both = 0
        memcpy(&both, bins + lane, 2)
        (cells + per_lane * lane)[per_bin * (both & 255)] += term
        (cells + per_lane * (lane + 1))[per_bin * (both >> 8)] += term
        if lane + 2 == width:
            break


cdef outlined add_sparse(Term* cells, const Section* section, const Term* terms,
                         Span span) noexcept nogil:
    cdef const int64_t* starts = section.row_starts
    cdef const uint32_t* listed = section.cells
    cdef Py_ssize_t i, entry
    cdef size_t row
    cdef Term term
    for i in range(span.count):
        prefetch(starts + span.rows[i + AHEAD])
        prefetch(terms + span.rows[i + AHEAD])
        row = span.rows[i + SPARSE_AHEAD]
        prefetch(listed + starts[row])
        prefetch(listed + starts[row] + 16)
        row = span.rows[i]
        term = terms[row]
        for entry in range(starts[row], starts[row + 1]):
            cells[listed[entry]] += term


cdef outlined unpack(Term* scratch, const Group* groups, const Section* sections, int n_sections,
                     int32_t** histograms, bint add) noexcept nogil:
    """Move the scratch to the histograms, or `add` it to them, and leave it zero."""
    cdef Py_ssize_t i, line
    cdef const Group* group
    cdef Term* cells
    cdef int32_t* histogram
    for i in range(n_sections):
        cells, histogram = scratch + i * DENSE_CELLS, histograms[i]
        group = &groups[sections[i].first_group]
        if Term is uint64_t and sections[i].bins != NULL:
            unpack_features(<uint64_t*>cells, group, sections[i].width, histogram, add)
            continue
        if sections[i].bins != NULL:
            cells += GROUP * group.first_bin
        for line in range(sections[i].first_line, sections[i].stop_filled):
            if Term is uint64_t:
                unpack_line(<Ints*>cells, histogram + line * NARROW * GROUP, add)
            else:
                transpose(<Ints*>cells, <Ints*>(histogram + line * WIDE * GROUP), add)
            cells += GROUP


cdef inline inlined unpack_features(uint64_t* cells, const Group* group, Py_ssize_t width,
                                    int32_t* histogram, bint add) noexcept nogil:
    """Turn two bins of each feature into two lines at a time."""
    cdef int64_t[LANES] offsets
    cdef Floats[4] halves
    cdef int32_t* line
    cdef Py_ssize_t k, bin = group.first_bin, stop = group.stop_bin, origin = group.origin
    for k in range(LANES):
        offsets[k] = k * FEATURE_CELLS * sizeof(uint64_t)
    while bin < stop:
        for k in range(GROUP // LANES):
            line = histogram + (origin + bin) * NARROW * GROUP + k * LANES
            gather_quads(<char*>(cells + k * LANES * FEATURE_CELLS + bin), offsets, halves)
            put_fields(line, as_ints(halves[0]), as_ints(halves[1]), add)
            if bin + 1 < stop:
                put_fields(line + NARROW * GROUP, as_ints(halves[2]), as_ints(halves[3]), add)
        bin += 2
    for k in range(width):
        memset(cells + k * FEATURE_CELLS, 0, stop * sizeof(uint64_t))


cdef inline inlined unpack_line(Ints* cells, int32_t* line, bint add) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(GROUP // LANES):
        put_fields(line + k * LANES, even_lanes(cells[2 * k], cells[2 * k + 1]),
                   odd_lanes(cells[2 * k], cells[2 * k + 1]), add)
        cells[2 * k] = cells[2 * k + 1] = ints_of(0)


cdef inline inlined put_fields(int32_t* line, Ints low, Ints high, bint add) noexcept nogil:
    """Take apart a vector of packed sums, given as their low and high halves."""
    cdef Ints hessian = shift_right_unsigned(low, COUNT_BITS) | high << (32 - COUNT_BITS)
    put(<Ints*>(line + COUNT * GROUP), low & ints_of(MAX_COUNT), add)
    put(<Ints*>(line + HESSIAN * GROUP), hessian & ints_of(MAX_SUM), add)
    put(<Ints*>(line + GRADIENT * GROUP), high >> <int>(COUNT_BITS + HESSIAN_BITS - 32), add)


cdef inline inlined transpose(Ints* cells, Ints* line, bint add) noexcept nogil:
    """Turn sixteen cells of eight planes into eight planes of sixteen, by unzipping thrice."""
    cdef Ints[WIDE_LINE] once, twice
    cdef Py_ssize_t k
    unzip(cells, once)
    unzip(once, twice)
    unzip(twice, once)
    for k in range(WIDE_LINE):
        cells[k] = ints_of(0)
        put(line + k, once[k], add)


cdef inline inlined unzip(const Ints* source, Ints* out) noexcept nogil:
    cdef Py_ssize_t k, half = WIDE_LINE // 2
    for k in range(half):
        out[k] = even_lanes(source[2 * k], source[2 * k + 1])
        out[half + k] = odd_lanes(source[2 * k], source[2 * k + 1])


cdef inline inlined put(Ints* out, Ints sums, bint add) noexcept nogil:
    out[0] = out[0] + sums if add else sums


cdef void add_lines(int32_t* histogram, const int32_t* other, Py_ssize_t first_line,
                    Py_ssize_t stop_line, int n_planes) noexcept nogil:
    cdef Py_ssize_t i, per_line = n_planes * GROUP // LANES
    for i in range(first_line * per_line, stop_line * per_line):
        (<Ints*>histogram)[i] += (<const Ints*>other)[i]


cdef void subtract_group(int32_t* histogram, const int32_t* other, const Group* group,
                         int n_planes) noexcept nogil:
    cdef Py_ssize_t i, per_line = n_planes * GROUP // LANES
    for i in range((group.origin + group.first_bin) * per_line,
                   (group.origin + group.stop_bin) * per_line):
        (<Ints*>histogram)[i] -= (<const Ints*>other)[i]


cdef void spread_bundles(int32_t* histogram, const Section* section, int n_planes) noexcept nogil:
    """Pass each code's sums on to the bin that it sets and to its parent, children first."""
    cdef Py_ssize_t i, plane, line_size = n_planes * GROUP
    cdef const Spread* spread
    cdef int32_t value
    memset(histogram + section.stop_filled * line_size, 0,
           (section.stop_line - section.stop_filled) * line_size * sizeof(int32_t))
    for i in range(section.n_spreads - 1, -1, -1):
        spread = &section.spreads[i]
        for plane in range(n_planes):
            value = histogram[position(spread.code, n_planes) + plane * GROUP]
            histogram[position(spread.bin, n_planes) + plane * GROUP] += value
            histogram[position(spread.parent, n_planes) + plane * GROUP] += value


cdef inline size_t position(size_t cell, int n_planes) noexcept nogil:
    return cell // GROUP * n_planes * GROUP + cell % GROUP


cdef void restore_defaults(int32_t* histogram, const Group* group, const int32_t* totals,
                           int n_planes) noexcept nogil:
    """Give each feature's default bin what its other bins lack of the leaf's totals."""
    cdef Py_ssize_t k, bin, per_line = n_planes * GROUP // LANES
    cdef Ints* lines = <Ints*>histogram + group.origin * per_line
    cdef Ints rest, defaults
    for k in range(per_line):
        rest = ints_of(totals[k * LANES // GROUP])
        defaults = (<const Ints*>group.defaults)[k % (GROUP // LANES)]
        for bin in range(group.first_bin, group.stop_bin):
            rest -= lines[bin * per_line + k]
        for bin in range(group.first_bin, group.stop_bin):
            lines[bin * per_line + k] += rest & ints_equal(defaults, ints_of(bin))
