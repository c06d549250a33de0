from libc.stdint cimport int32_t

from headwood._core.memory cimport Memory
from headwood._core.trees.division cimport Span
from headwood._core.trees.histogram cimport Accumulator
from headwood._core.trees.layout cimport Layout
from headwood._core.trees.rules cimport Rules
from headwood._core.trees.scan cimport Candidate, Search


cdef struct Request:  # a leaf whose histogram and best split are wanted
    int32_t* histogram
    bint splittable
    Search search
    Candidate best

cdef struct Findings:  # one thread's best for each of two leaves
    Candidate best[2]
    char apart[128]


cdef class Evaluator:
    cdef Memory memory
    cdef Layout layout
    cdef Rules rules
    cdef Accumulator accumulator
    cdef int n_planes, n_shards, max_parts
    cdef Py_ssize_t histogram_size  # in int32
    cdef int32_t* partial_histograms
    cdef Findings* findings

    # Of the evaluation under way:
    cdef const Span* spans
    cdef Request* requests
    cdef int n_requests, n_parts
    cdef Py_ssize_t n_pairs

    cdef void evaluate(self, const Span* spans, Request* requests, int n_requests) noexcept nogil
