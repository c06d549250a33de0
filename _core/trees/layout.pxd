"""Where each feature's bins lie in a histogram, and how the rows are stored to fill it.

A histogram is a run of lines. A line holds one bin of a group of sixteen features, as planes of
sixteen int32 sums: counts, hessians, then gradients. So the search for a split runs along the
lines and across the features, with no shuffles. Cell `16 * line + lane` is one feature's bin.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from headwood._core.memory cimport Memory
from headwood._core.trees.columns cimport Columns, Entries


cdef enum:
    GROUP = 16
    QUADS = 4  # of four lanes, the narrowest vector

cdef enum:  # planes
    COUNT = 0
    HESSIAN = 1
    GRADIENT = 2
    NARROW = 3  # planes with one output
    WIDE = 8  # planes with a sketch of many

cdef struct Group:
    int64_t origin  # bin b is line origin + b
    int32_t first_bin  # 0 if some feature has missing values, else 1
    int32_t stop_bin
    int32_t numeric_stops[QUADS]  # the same for each quad's numeric features, or 0
    int32_t categorical_stops[QUADS]
    uint32_t numeric_lanes
    uint32_t categorical_lanes
    int32_t omits_defaults  # whether rows in a default bin are left to be found by subtraction
    int32_t defaults[GROUP]
    int32_t features[GROUP]

cdef struct Spread:  # the cells of a bundle's code, of its parent, and of the bin that it sets
    int64_t code
    int64_t parent
    int64_t bin

cdef struct Section:  # groups that one thread can fill and search by itself
    Py_ssize_t first_group
    Py_ssize_t stop_group
    Py_ssize_t first_line
    Py_ssize_t stop_filled  # rows fill the lines up to here, and bundles spread over the rest
    Py_ssize_t stop_line
    # Dense: `width` bytes for the first group's lanes, every `stride` bytes.
    const uint8_t* bins
    Py_ssize_t stride
    int width
    const Spread* spreads
    Py_ssize_t n_spreads
    # Sparse, if `bins` is NULL: each row's cells, counted from the section's first.
    const int64_t* row_starts
    const uint32_t* cells


cdef class Layout:
    cdef Memory memory
    cdef Group* groups
    cdef Section* sections
    cdef const int64_t* places  # 16 * group + lane, for each feature
    cdef readonly Py_ssize_t n_sections, n_lines
    cdef Py_ssize_t n_pairs  # sections 2i and 2i + 1 share their rows, for i below this

    cdef Section* add_section(self, Py_ssize_t first_group, Py_ssize_t stop_group) noexcept
    cdef void visit_entries(self, Section* section, Columns columns, Entries scratch,
                            int64_t* cursors, uint32_t* cells) noexcept nogil
