"""What each row adds to a histogram.

With one output a row's term is one uint64, from the top bit down: gradient (26 bits, signed),
hessian (25) and count (13). So one add per feature updates all three, until a field fills up.
With many outputs it is eight int32, one per plane.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from headwood._core.memory cimport Memory
from headwood._core.trees.division cimport Span
from headwood._core.trees.gradients cimport Gradients
from headwood._core.trees.layout cimport WIDE
from headwood._core.trees.partition cimport Bag


cdef enum:
    COUNT_BITS = 13
    HESSIAN_BITS = 25
    MAX_COUNT = (1 << COUNT_BITS) - 1
    MAX_SUM = (1 << HESSIAN_BITS) - 1  # of hessians, or in size of gradients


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


cdef inline int64_t packed_size(uint64_t term) noexcept nogil:
    """Return the larger of a packed term's hessian and the magnitude of its gradient."""
    cdef int64_t gradient = <int64_t>term >> (COUNT_BITS + HESSIAN_BITS)
    return max(gradient, -gradient, <int64_t>(term >> COUNT_BITS & MAX_SUM))
