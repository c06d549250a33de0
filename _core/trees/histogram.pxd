from libc.stdint cimport int32_t

from headwood._core.memory cimport Memory
from headwood._core.trees.division cimport Span
from headwood._core.trees.layout cimport Group, Layout, Section
from headwood._core.trees.quantise cimport Terms


cdef class Accumulator:
    cdef Memory memory
    cdef Layout layout
    cdef Terms terms
    cdef char* scratch  # zeros between calls
    cdef Py_ssize_t scratch_size  # per thread

    cdef void fill(self, const Section* sections, int n_sections, const Span* spans, int n_spans,
                   int32_t** histograms, int thread) noexcept nogil


cdef void add_lines(int32_t* histogram, const int32_t* other, Py_ssize_t first_line,
                    Py_ssize_t stop_line, int n_planes) noexcept nogil
cdef void subtract_group(int32_t* histogram, const int32_t* other, const Group* group,
                         int n_planes) noexcept nogil
cdef void spread_bundles(int32_t* histogram, const Section* section, int n_planes) noexcept nogil
cdef void restore_defaults(int32_t* histogram, const Group* group, const int32_t* totals,
                           int n_planes) noexcept nogil
