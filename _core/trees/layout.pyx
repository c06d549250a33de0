"""Binned features, row by row: the form from which histograms are filled."""

cimport cython

from headwood._core.memory cimport aligned_zeros
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    TILE = 256  # rows interleaved at a time

cdef struct Weaving:
    const uint8_t** sources
    Py_ssize_t n_lanes
    Py_ssize_t n_rows
    uint8_t* out
    Py_ssize_t stride

GROUP_SIZE = GROUP
GROUP_DTYPE = np.dtype([
    ("origin", np.int64),
    ("first_bin", np.int32),
    ("stop_bin", np.int32),
    ("numeric_stops", np.int32, QUADS),
    ("categorical_stops", np.int32, QUADS),
    ("numeric_lanes", np.uint32),
    ("categorical_lanes", np.uint32),
    ("omits_defaults", np.int32),
    ("defaults", np.int32, GROUP),
    ("features", np.int32, GROUP),
], align=True)

assert GROUP_DTYPE.itemsize == sizeof(Group)


@cython.final
cdef class Layout:
    """The `groups` of a histogram, and its sections: add each once, in order.

    Paired sections come first.
    """

    def __init__(self, groups, places, Py_ssize_t n_sections, Py_ssize_t n_pairs):
        self.memory = Memory()
        self.groups = <Group*>self.memory.hold(groups, GROUP_DTYPE)
        self.places = <int64_t*>self.memory.hold(places, np.int64)
        self.sections = <Section*>self.memory.zeros(n_sections * sizeof(Section))
        self.n_pairs = n_pairs

    cdef Section* add_section(self, Py_ssize_t first_group, Py_ssize_t stop_group) noexcept:
        cdef Section* section = &self.sections[self.n_sections]
        cdef Group* last = &self.groups[stop_group - 1]
        section.first_group, section.stop_group = first_group, stop_group
        section.first_line = self.n_lines
        self.n_lines = section.stop_filled = section.stop_line = last.origin + last.stop_bin
        self.n_sections += 1
        return section

    def add_dense(self, Py_ssize_t first_group, Py_ssize_t stop_group,
                  const uint8_t[:, :] bins, spreads):
        """Add a section whose first group reads `bins`, a slice of interleaved columns."""
        cdef Section* section = self.add_section(first_group, stop_group)
        self.memory.arrays.append(bins)
        section.bins, section.stride, section.width = &bins[0, 0], bins.strides[0], bins.shape[1]
        section.stop_filled = self.groups[first_group].origin + self.groups[first_group].stop_bin
        section.spreads = <Spread*>self.memory.hold(spreads, np.int64)
        section.n_spreads = len(spreads)

    def add_unfilled(self, Py_ssize_t first_group, Py_ssize_t stop_group):
        """Add a section without rows, whose sums are made elsewhere."""
        self.add_section(first_group, stop_group)

    def omits_defaults(self):
        """Tell whether any default bin is left to be found by subtraction."""
        cdef Py_ssize_t n_groups = self.n_sections and self.sections[self.n_sections - 1].stop_group
        return any([self.groups[i].omits_defaults for i in range(n_groups)])

    def positions(self, const int64_t[::1] n_bins, Py_ssize_t n_planes):
        """Return where a histogram keeps each feature's each bin's each plane, or -1 if nowhere."""
        cdef int64_t[::1] positions = np.empty(np.sum(n_bins) * n_planes, np.int64)
        cdef Py_ssize_t feature, bin, plane, filled = 0
        cdef Group* group
        for feature in range(n_bins.shape[0]):
            group = &self.groups[self.places[feature] // GROUP]
            for bin in range(n_bins[feature]):
                for plane in range(n_planes):
                    positions[filled] = -1 if bin < group.first_bin else (
                        ((group.origin + bin) * n_planes + plane) * GROUP
                        + self.places[feature] % GROUP
                    )
                    filled += 1
        return positions.base

    def add_sparse(self, Py_ssize_t first_group, Py_ssize_t stop_group, Columns columns):
        """Add a section that lists, for each row, its cells outside the default bins."""
        cdef Section* section = self.add_section(first_group, stop_group)
        cdef Memory temporary = Memory()
        cdef Entries scratch = columns.new_scratch(temporary)
        # Row i counts at i + 2. After the running sum, filling it moves i + 1 to its end.
        cdef int64_t* starts = <int64_t*>self.memory.zeros((columns.n_rows + 2) * sizeof(int64_t))
        cdef Py_ssize_t i
        self.visit_entries(section, columns, scratch, starts + 2, NULL)
        for i in range(columns.n_rows):
            starts[i + 2] += starts[i + 1]
        cdef uint32_t* cells = <uint32_t*>self.memory.zeros(4 * starts[columns.n_rows + 1])
        self.visit_entries(section, columns, scratch, starts + 1, cells)
        section.row_starts, section.cells = starts, cells

    cdef void visit_entries(self, Section* section, Columns columns, Entries scratch,
                            int64_t* cursors, uint32_t* cells) noexcept nogil:
        """Advance each row's cursor once per entry, writing the entry's cell unless NULL."""
        cdef Py_ssize_t place, i, first_cell
        cdef Group* group
        cdef Entries entries
        for place in range(GROUP * section.first_group, GROUP * section.stop_group):
            group = &self.groups[place // GROUP]
            if group.features[place % GROUP] < 0:
                continue
            entries = columns.entries(group.features[place % GROUP], scratch)
            first_cell = GROUP * (group.origin - section.first_line) + place % GROUP
            for i in range(entries.count):
                if cells != NULL:
                    cells[cursors[entries.rows[i]]] = first_cell + GROUP * entries.bins[i]
                cursors[entries.rows[i]] += 1


def interleave(Columns columns, list lanes, bint align, int n_threads):
    """Return a row-major matrix with a column for each of `lanes`: a feature, codes, or None.

    None is padding, and gets bin 1, which every group has. With `align`, rows are lengthened so
    that none straddles a cache line.
    """
    cdef Memory temporary = Memory()
    cdef Py_ssize_t lane, n_lanes = len(lanes), n_rows = columns.n_rows
    cdef const uint8_t** sources = <const uint8_t**>temporary.zeros(n_lanes * sizeof(void*))
    cdef Py_ssize_t stride = 1 << (len(lanes) - 1).bit_length() if align else n_lanes
    cdef uint8_t[:, ::1] out = aligned_zeros((n_rows, stride), np.uint8)
    for lane, content in enumerate(lanes):
        if content is None:
            content = np.ones(n_rows, np.uint8)
        elif not isinstance(content, np.ndarray):
            if columns.columns[<Py_ssize_t>content].bins != NULL:
                sources[lane] = columns.columns[<Py_ssize_t>content].bins
                continue
            content = expand(columns, content)
        sources[lane] = <uint8_t*>temporary.hold(content, np.uint8)
    cdef Weaving job = Weaving(sources, n_lanes, n_rows, &out[0, 0], stride)
    with nogil:
        run_tasks(weave_tile, &job, (n_rows - 1) // TILE + 1, n_threads)
    return out.base


cdef void weave_tile(void* context, Py_ssize_t tile, int thread) noexcept nogil:
    cdef Weaving job = (<Weaving*>context)[0]
    cdef Py_ssize_t i, lane
    cdef const uint8_t* source
    for lane in range(job.n_lanes):
        source = job.sources[lane]
        for i in range(tile * TILE, min((tile + 1) * TILE, job.n_rows)):
            job.out[i * job.stride + lane] = source[i]


cdef expand(Columns columns, Py_ssize_t feature):
    cdef Entries entries = columns.columns[feature].entries
    cdef Py_ssize_t i
    cdef uint8_t[::1] bins = np.full(columns.n_rows, columns.columns[feature].default, np.uint8)
    for i in range(entries.count):
        bins[entries.rows[i]] = entries.bins[i]
    return bins
