from libc.stdint cimport uint8_t, uint32_t

from headwood._core.trees.split cimport Split


cdef enum:
    AHEAD = 32  # how far past its end a list of rows may be read, to prefetch

cdef struct Span:
    uint32_t* rows
    Py_ssize_t count


cdef Py_ssize_t divide_rows(Span span, uint32_t* out, const uint8_t* bins,
                            const Split* split) noexcept nogil
