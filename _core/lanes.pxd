"""More of `simd.h`: arithmetic in both precisions, and records of four floats as vectors."""

from libc.stdint cimport int64_t

from headwood._core.simd cimport Doubles, Floats


cdef extern from "simd.h" nogil:
    Floats floats_sqrt(Floats values)
    Doubles doubles_sqrt(Doubles values)
    Floats floats_max(Floats a, Floats b)  # b in the lanes where either is NaN
    Doubles doubles_max(Doubles a, Doubles b)

    # Lane k of the four `fields` is the four floats that lie `offsets[k]` bytes after `base`.
    void gather_quads(const char* base, const int64_t* offsets, Floats* fields)
    void scatter_quads(char* base, const int64_t* offsets, const Floats* fields)
