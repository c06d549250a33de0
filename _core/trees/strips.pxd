"""Read a strip of dense rows a column at a time, each as consecutive values.

Where a row's columns lie side by side, sixteen bytes of every row are transposed at once.
"""

from libc.stdint cimport int64_t

from headwood._core.simd cimport (
    LANES,
    Floats,
    gather_pairs,
    gather_quads,
    inlined,
    prefetch,
    prefetch_far,
)
from headwood._core.trees.features cimport Features, Strided

cdef enum:
    STRIP = 128  # rows; a row-major X is then read from memory once
    QUAD = 16  # bytes
    LINE = 64

ctypedef fused Real:
    float
    double

cdef struct Strip:
    char values[QUAD * STRIP]  # the columns from `first_held` on, STRIP values each
    int64_t rows[STRIP]  # padded with the last to a whole number of vectors
    int64_t offsets[STRIP]  # of those rows, in bytes, where their columns are adjacent
    Py_ssize_t count  # with the padding
    Py_ssize_t first_held
    Py_ssize_t fetched  # the place in a row up to which lines have been asked for
    bint is_listed
    bint is_whole  # whether the rows are consecutive and need no padding


cdef inline void open_strip(Strip* strip, Features features, const int64_t* rows, Py_ssize_t first,
                            Py_ssize_t count) noexcept nogil:
    """Take up to STRIP of the listed rows from the `first` on, or of all if `rows` is NULL."""
    cdef Py_ssize_t i, stride = features.columns[0].stride
    strip.count, strip.first_held, strip.fetched = (count + LANES - 1) & -LANES, -QUAD, 0
    strip.is_listed, strip.is_whole = rows != NULL, rows == NULL and strip.count == count
    for i in range(strip.count):
        strip.rows[i] = first + min(i, count - 1)
    for i in range(strip.count if rows != NULL else 0):
        strip.rows[i] = rows[strip.rows[i]]
    for i in range(strip.count):
        strip.offsets[i] = strip.rows[i] * stride


cdef inline inlined read_column(Strip* strip, Features features, Py_ssize_t column,
                                const Real** values) noexcept nogil:
    """Point `values` at a column. They hold until the next call."""
    cdef Strided source = features.columns[column]
    cdef Py_ssize_t i, size = sizeof(Real), per_quad = QUAD // size
    cdef Real* own = <Real*>strip.values
    if column < features.n_adjacent:
        if not strip.first_held <= column < strip.first_held + per_quad:
            strip.first_held = min(column, features.n_adjacent - per_quad)
            fetch_next(strip, features.columns[0], column * size)
            transpose(strip, features.columns[strip.first_held].data, own)
        values[0] = own + (column - strip.first_held) * STRIP
    elif strip.is_whole and source.stride == size:
        values[0] = <const Real*>source.data + strip.rows[0]
        for i in range(STRIP * size // LINE):
            prefetch_far(<const char*>(values[0] + STRIP) + i * LINE)
    else:
        for i in range(strip.count):
            prefetch(source.data + (strip.rows[i] + STRIP) * source.stride)
            own[i] = (<const Real*>(source.data + strip.rows[i] * source.stride))[0]
        values[0], strip.first_held = own, -QUAD


cdef inline void fetch_next(Strip* strip, Strided first, Py_ssize_t place) noexcept nogil:
    """Ask for this line of the next strip, or the next line of listed rows."""
    cdef Py_ssize_t i, ahead = LINE if strip.is_listed else STRIP * first.stride
    if place >= strip.fetched:
        strip.fetched = place + LINE
        for i in range(strip.count):
            prefetch_far(first.data + ahead + place + strip.offsets[i])


cdef inline inlined transpose(const Strip* strip, const char* base, Real* out) noexcept nogil:
    cdef Py_ssize_t vector, k, n_lanes = sizeof(Floats) // sizeof(Real)
    cdef Floats[4] fields
    for vector in range(strip.count // n_lanes):
        if Real is float:
            gather_quads(base, strip.offsets + vector * n_lanes, fields)
        else:
            gather_pairs(base, strip.offsets + vector * n_lanes, fields)
        for k in range(<Py_ssize_t>(QUAD // sizeof(Real))):
            (<Floats*>(out + k * STRIP))[vector] = fields[k]
