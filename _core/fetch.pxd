"""Ask for rows of X before they are read."""

from headwood._core.rows cimport Rows, Span
from headwood._core.simd cimport inlined, prefetch_far

cdef enum:
    CACHE_LINE = 64
    PREFETCH_LIMIT = 1024  # entries of a row, beyond which earlier ones would leave the cache


cdef inline inlined prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    cdef const char* line = <const char*>(<size_t>start & -<size_t>CACHE_LINE)
    while line < <const char*>start + size:
        prefetch_far(line)
        line += CACHE_LINE


cdef inline inlined prefetch_span(const Rows* X, Span row) noexcept nogil:
    cdef Py_ssize_t count = min(row.count, <Py_ssize_t>PREFETCH_LIMIT)
    prefetch_bytes(X.values + row.start * X.value_size, count * X.value_size)
    if X.index_size:
        prefetch_bytes(X.indices + row.start * X.index_size, count * X.index_size)
