"""Arithmetic on some lines of the pull, between the stretches of an epoch.

Loops take a vector at a time: some outputs of one line, or several lines of one output. So the
first and last line that they are given must be multiples of `LINE_GROUP`.
"""

from headwood._core.linear.rows cimport VECTOR
from headwood._core.simd cimport Doubles, doubles_of, inlined, store_narrowed, widen
from headwood._core.vectors cimport shrunk_lanes

cdef enum:
    LINE_GROUP = 8

cdef enum:  # what `settle` sums for each output
    RESIDUAL, PROGRESS, N_SUMS

cdef struct Lines:
    # With `stride` cells for each line.
    char* copies  # of the pull, one for each part; floats if `is_narrow`
    double* snapshots  # their mean over an epoch, if it took several
    double* centre
    double* weights
    double* moves  # of the weights in the last epoch

    # With one.
    double* dampings
    double* reaches

    Py_ssize_t count
    Py_ssize_t stride
    Py_ssize_t copy_size  # in bytes
    Py_ssize_t n_parts
    double l1
    bint is_narrow
    bint has_snapshots


cdef inline Doubles* at(const double* cells, Py_ssize_t cell) noexcept nogil:
    return <Doubles*>(cells + cell)


cdef inline Doubles of_line(const double* values, Py_ssize_t j, Py_ssize_t stride) noexcept nogil:
    return at(values, j)[0] if stride == 1 else doubles_of(values[j])


cdef inline Doubles read_pull(Lines lines, Py_ssize_t part, Py_ssize_t cell) noexcept nogil:
    cdef char* copy = lines.copies + part * lines.copy_size
    return widen(<float*>copy + cell) if lines.is_narrow else at(<double*>copy, cell)[0]


cdef inline inlined write_pull(
    Lines lines, Py_ssize_t part, Py_ssize_t cell, Doubles pull
) noexcept nogil:
    cdef char* copy = lines.copies + part * lines.copy_size
    if lines.is_narrow:
        store_narrowed(<float*>copy + cell, pull)
    else:
        at(<double*>copy, cell)[0] = pull


cdef inline inlined add_to_pull(Lines lines, Py_ssize_t cell, Doubles change) noexcept nogil:
    cdef Py_ssize_t part
    for part in range(lines.n_parts):
        write_pull(lines, part, cell, read_pull(lines, part, cell) + change)


cdef inline Doubles mean_pull(Lines lines, Py_ssize_t cell) noexcept nogil:
    return at(lines.snapshots, cell)[0] if lines.has_snapshots else read_pull(lines, 0, cell)


cdef inline void merge(
    Lines lines, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t snapshot
) noexcept nogil:
    """Average the copies, and add the result to a mean that favours late snapshots."""
    cdef Doubles pull, share = doubles_of(1.0 / lines.n_parts)
    cdef Doubles newest = doubles_of(2 / (snapshot + 2.0)), older = doubles_of(1) - newest
    cdef Py_ssize_t part, cell = start * lines.stride
    while cell < stop * lines.stride and (lines.n_parts > 1 or lines.has_snapshots):
        pull = read_pull(lines, 0, cell)
        for part in range(1, lines.n_parts):
            pull += read_pull(lines, part, cell)
        pull *= share
        for part in range(lines.n_parts if lines.n_parts > 1 else 0):
            write_pull(lines, part, cell, pull)
        if snapshot:
            pull = older * at(lines.snapshots, cell)[0] + newest * pull
        if lines.has_snapshots:
            at(lines.snapshots, cell)[0] = pull
        cell += VECTOR


cdef inline void settle(Lines lines, Py_ssize_t j, Py_ssize_t stop, double* sums) noexcept nogil:
    """Find the weights that go with the mean pull, and add to the `sums` of each lane."""
    cdef Py_ssize_t k, cell, stride = lines.stride, width = max(stride, <Py_ssize_t>VECTOR)
    cdef Doubles weights, push, move
    while j < stop:
        for k in range(width // VECTOR):
            cell = j * stride + k * VECTOR
            weights = shrunk_lanes(mean_pull(lines, cell), lines.l1)
            weights *= of_line(lines.reaches, j, stride)
            push = of_line(lines.dampings, j, stride) * (weights - at(lines.centre, cell)[0])
            move = weights - at(lines.weights, cell)[0]
            at(lines.weights, cell)[0], at(lines.moves, cell)[0] = weights, move
            at(sums, RESIDUAL * width + k * VECTOR)[0] += push * push
            at(sums, PROGRESS * width + k * VECTOR)[0] += push * move
        j += VECTOR if stride == 1 else 1


cdef inline void recentre(
    Lines lines, Py_ssize_t j, Py_ssize_t stop, const double* momentum
) noexcept nogil:
    cdef Py_ssize_t k, cell, stride = lines.stride, width = max(stride, <Py_ssize_t>VECTOR)
    cdef Doubles ahead, move
    while j < stop:
        for k in range(width // VECTOR):
            cell = j * stride + k * VECTOR
            ahead = at(momentum, k * VECTOR)[0] * at(lines.moves, cell)[0]
            ahead += at(lines.weights, cell)[0]
            move, at(lines.centre, cell)[0] = ahead - at(lines.centre, cell)[0], ahead
            add_to_pull(lines, cell, of_line(lines.dampings, j, stride) * move)
        j += VECTOR if stride == 1 else 1


cdef inline void redamp(Lines lines, const double* dampings) noexcept nogil:
    """Keep the invariant under new dampings, before they replace the old."""
    cdef Py_ssize_t k, cell, j = 0
    cdef Py_ssize_t stride = lines.stride, width = max(stride, <Py_ssize_t>VECTOR)
    cdef Doubles change
    while j < lines.count:
        change = of_line(dampings, j, stride) - of_line(lines.dampings, j, stride)
        for k in range(width // VECTOR):
            cell = j * stride + k * VECTOR
            add_to_pull(lines, cell, change * at(lines.centre, cell)[0])
        j += VECTOR if stride == 1 else 1
