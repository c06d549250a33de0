from libc.stdint cimport int32_t, uint64_t

from headwood._core.memory cimport Memory
from headwood._core.trees.division cimport Span
from headwood._core.trees.gradients cimport Gradients
from headwood._core.trees.layout cimport WIDE
from headwood._core.trees.partition cimport Bag


cdef class Terms:
    cdef Memory memory
    cdef Gradients gradients
    cdef readonly int n_planes
    cdef int n_threads
    cdef Py_ssize_t n_total  # rows, on all machines
    cdef void* job
    cdef int n_directions  # gradient planes that are not all zeros
    cdef void* terms
    cdef Py_ssize_t n_blocks
    cdef float* sizes  # per block: sixteen sums of magnitudes, then sixteen maxima
    cdef int32_t* block_totals

    # Of the latest tree:
    cdef uint64_t round_key, key
    cdef double largest[2]  # gradient and hessian among these rows, before scaling
    cdef double anchors[2]  # added and taken away, they round those so that their sums are exact
    cdef Bag bag
    cdef double gradient_unit, hessian_unit  # the true size of an integer 1
    cdef int safe_rows  # whose terms are sure not to overflow a packed field
    cdef int32_t sums[WIDE]  # over the bag

    cdef void total(self, const Span* spans, int n_spans, int32_t* sums) noexcept nogil
