"""The weights of the dual ascent, which follow from its dual variables and a proximal term.

The term is `damping[j] / 2 * (w[j] - centre[j])**2`. The invariant between epochs is

    pull = X.T @ (row_weights * dual) + damping * centre,

and the weights that go with it are `reach * shrunk(pull, l1)`, with `reach = 1 / (l2 + damping)`.
The intercept has damping but no penalty. A column of zero reach stays zero.

Each part of the rows changes its own copy of `pull`. The copies are averaged several times an
epoch (CoCoA+: Ma et al. 2015), and the mean of those snapshots gives the epoch's weights.
"""

cimport cython
from libc.string cimport memcpy

from headwood._core.linear.lines cimport (
    LINE_GROUP,
    N_SUMS,
    PROGRESS,
    RESIDUAL,
    at,
    mean_pull,
    merge,
    recentre,
    redamp,
    settle,
)
from headwood._core.linear.matrix cimport checked_address
from headwood._core.linear.rows cimport VECTOR, stride_for
from headwood._core.memory cimport address, aligned_empty, aligned_zeros
from headwood._core.simd cimport doubles_of
from headwood._core.threads cimport run_tasks
from headwood._core.vectors cimport shrunk_lanes

import numpy as np


@cython.final
cdef class Plane:
    """The owner of some `Lines`. Only damped ones have a centre, weights and moves."""

    def __init__(self, Py_ssize_t count, Py_ssize_t stride, int n_parts, double l1, bint is_narrow):
        count = (count + LINE_GROUP - 1) // LINE_GROUP * LINE_GROUP
        # The copies lie apart, so that the end of one is not fetched along with the next.
        shape = n_parts, count + 4 * LINE_GROUP, stride
        self.copies = aligned_zeros(shape, np.float32 if is_narrow else np.float64)
        self.snapshots, self.factors = aligned_empty((count, stride)), aligned_zeros((2, count))
        cdef double* factors = <double*>address(self.factors)
        self.lines = Lines(
            <char*>address(self.copies), <double*>address(self.snapshots), NULL, NULL, NULL,
            factors, factors + count, count, stride, self.copies.strides[0], n_parts, l1, is_narrow,
            False,
        )

    def set_pull(self, pull):
        self.copies[:, :len(pull), :pull.shape[1]] = pull

    def set_centre(self, centre):
        """Take a first centre, or its first lines."""
        cdef Py_ssize_t size = self.lines.count * self.lines.stride
        self.cells = aligned_zeros((3, self.lines.count, self.lines.stride))
        self.cells[:2, :len(centre), :centre.shape[1]] = centre
        self.lines.centre = <double*>address(self.cells)
        self.lines.weights = self.lines.centre + size
        self.lines.moves = self.lines.weights + size

    def damp(self, damping, double l2, frozen):
        cdef Lines lines = self.lines
        cdef Py_ssize_t j
        padded = np.zeros(lines.count)
        padded[:len(damping)] = damping
        cdef const double* new = <double*>address(padded)
        with nogil:
            if lines.centre != NULL:
                redamp(lines, new)
            for j in range(lines.count):
                lines.dampings[j] = new[j]
                lines.reaches[j] = 1 / (new[j] + l2) if new[j] + l2 else 0
        self.factors[1, frozen] = 0


@cython.final
cdef class Pull:
    """Call `damp`, perhaps after `start`; and after each epoch `settle`, then `recentre`.

    With `is_narrow`, the columns' pull is held in single precision, which halves the traffic of a
    step. The intercepts' would drift too far.
    """

    def __init__(
        self, Py_ssize_t n_columns, Py_ssize_t n_outputs, int n_parts, double l1, bint is_narrow
    ):
        self.n_columns, self.n_outputs, self.n_parts = n_columns, n_outputs, n_parts
        cdef Py_ssize_t stride = stride_for(n_outputs, 2 * VECTOR if is_narrow else VECTOR)
        self.columns = Plane(n_columns, stride, n_parts, l1, is_narrow and n_outputs > 1)
        self.intercepts = Plane(1, stride, n_parts, 0, False)
        self.sums = aligned_zeros((n_parts + 1, 4 * N_SUMS, max(stride, VECTOR)))
        self.momentum = np.zeros(max(stride, VECTOR))
        self.start(np.zeros((1, n_outputs)))

    def start(self, centre, pull=None):
        """Set the centre, or just its last line, and the pull of any dual variables."""
        first = len(centre) - 1
        self.first_centre = centre[:first]
        self.intercepts.set_centre(centre[first:])
        if pull is not None:
            self.set(pull)

    def get(self):
        """Return the pull, between two stretches."""
        columns = self.columns.copies[0, :self.n_columns, :self.n_outputs]
        return np.concatenate([columns, self.intercepts.copies[0, :1, :self.n_outputs]])

    def set(self, pull):
        """Replace the pull in every copy."""
        self.columns.set_pull(pull[:self.n_columns])
        self.intercepts.set_pull(pull[self.n_columns:])

    def take_snapshot(self, pull, Py_ssize_t snapshot, Py_ssize_t n_snapshots):
        """Take in the pull at which the shards have arrived after a stretch."""
        cdef int part
        self.set(pull)
        self.expect_snapshots(n_snapshots)
        for part in range(self.n_parts):
            self.merge_share(part, snapshot)

    def damp(self, damping, double l2, frozen):
        """Change the damping, and keep the invariant. The `frozen` lines get no reach."""
        last = self.n_columns
        checked_address(damping, (last + 1,))
        columns = [line for line in frozen if line < last]
        is_even = self.columns.cells is None and l2 and not columns and not damping[:last].any()
        if not is_even and self.columns.cells is None:
            self.columns.set_centre(self.weights()[:last] if self.even_reach else self.first_centre)
        self.even_reach = 1 / l2 if is_even else 0
        if not is_even or self.columns.lines.l1:
            self.columns.damp(damping[:last], l2, columns)
        self.intercepts.damp(damping[last:], 0, [0] * (last in frozen))

    def settle(self):
        """Find the weights of the damped lines, after an epoch.

        With `push = damping * (weights - centre)`, returns three lines with an entry per output:
        the columns' sums of `push**2` and of `push` times the weights' last move, and the
        intercept's `push**2`.
        """
        cdef Py_ssize_t part, k, n_parts = self.n_parts, width = self.n_outputs
        cdef double[:, ::1] totals = np.zeros((N_SUMS + 1, width))
        with nogil:
            self.sums[:] = 0
            run_tasks(settle_task, <void*>self, 0 if self.even_reach else n_parts, n_parts)
            settle(self.intercepts.lines, 0, 1, &self.sums[n_parts, 0, 0])
            for k in range(VECTOR if width == 1 else width):
                totals[N_SUMS, k % width] += self.sums[n_parts, RESIDUAL, k]
                for part in range(n_parts):
                    totals[RESIDUAL, k % width] += self.sums[part, RESIDUAL, k]
                    totals[PROGRESS, k % width] += self.sums[part, PROGRESS, k]
        return totals.base

    def recentre(self, momentum):
        """Put the centre at the weights, and beyond by each output's share of their last move."""
        cdef const double* shares = <double*>checked_address(momentum, (self.n_outputs,))
        cdef Py_ssize_t k, n_parts = self.n_parts
        with nogil:
            for k in range(self.momentum.shape[0]):
                self.momentum[k] = shares[k % self.n_outputs]
            run_tasks(recentre_task, <void*>self, 0 if self.even_reach else n_parts, n_parts)
            recentre(self.intercepts.lines, 0, 1, &self.momentum[0])

    def weights(self, Py_ssize_t step=1):
        """Return the last epoch's weights of every `step`th column, and the intercept."""
        cdef Lines lines = self.columns.lines
        cdef Py_ssize_t place, count = (self.n_columns + step - 1) // step, width = self.n_outputs
        # A vector that is written past the end of a line is overwritten by the next line.
        result = aligned_empty((count + LINE_GROUP, width))
        cdef double* out = <double*>address(result)
        with nogil:
            if step == 1 and width == lines.stride:
                write_weights(lines, self.even_reach, 0, count * width, out)
            for place in range(count if step > 1 or width != lines.stride else 0):
                write_weights(
                    lines, self.even_reach, place * step * lines.stride, width, out + place * width
                )
            memcpy(out + count * width, self.intercepts.lines.weights, width * sizeof(double))
        return result[:count + 1]

    cdef void expect_snapshots(self, Py_ssize_t count) noexcept nogil:
        self.columns.lines.has_snapshots = self.intercepts.lines.has_snapshots = count > 1

    cdef (Py_ssize_t, Py_ssize_t) share_of(self, Py_ssize_t part) noexcept nogil:
        """Return the columns that a part looks after, between stretches."""
        cdef Py_ssize_t n_groups = self.columns.lines.count // LINE_GROUP
        cdef Py_ssize_t first = n_groups * part // self.n_parts
        return LINE_GROUP * first, LINE_GROUP * (n_groups * (part + 1) // self.n_parts)

    cdef void merge_share(self, int part, Py_ssize_t snapshot) noexcept nogil:
        cdef Py_ssize_t start, stop
        start, stop = self.share_of(part)
        merge(self.columns.lines, start, stop, snapshot)
        if part == 0:
            merge(self.intercepts.lines, 0, 1, snapshot)


cdef void settle_task(void* pull, Py_ssize_t part, int thread) noexcept nogil:
    cdef Py_ssize_t start, stop
    start, stop = (<Pull>pull).share_of(part)
    settle((<Pull>pull).columns.lines, start, stop, &(<Pull>pull).sums[part, 0, 0])


cdef void recentre_task(void* pull, Py_ssize_t part, int thread) noexcept nogil:
    cdef Py_ssize_t start, stop
    start, stop = (<Pull>pull).share_of(part)
    recentre((<Pull>pull).columns.lines, start, stop, &(<Pull>pull).momentum[0])


cdef inline void write_weights(
    Lines lines, double even_reach, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    """Write whole vectors. Under an even reach, the weights have not been kept up."""
    cdef Py_ssize_t v, cell
    for v in range((count + VECTOR - 1) // VECTOR):
        cell = first + v * VECTOR
        if even_reach:
            at(out, v * VECTOR)[0] = shrunk_lanes(mean_pull(lines, cell), lines.l1)
            at(out, v * VECTOR)[0] *= doubles_of(even_reach)
        else:
            at(out, v * VECTOR)[0] = at(lines.weights, cell)[0]
