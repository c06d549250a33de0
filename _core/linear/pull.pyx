"""The weights of the dual ascent, which follow from its dual variables and a proximal term.

The term is `damping[j] / 2 * (w[j] - centre[j])**2`. The invariant between epochs is

    pull = X.T @ (row_weights * dual) + damping * centre,

and the weights that go with it are `reach * shrunk(pull, l1)`, with `reach = 1 / (l2 + damping)`.
The intercept is the last line: it has damping but no penalty. A column of zero reach stays zero.

Each part of the rows changes its own copy of `pull`. The copies are averaged several times an
epoch (CoCoA+: Ma et al. 2015), and the mean of those snapshots gives the epoch's weights.
"""

cimport cython

from headwood._core.linear.matrix cimport checked_address
from headwood._core.linear.rows cimport VECTOR, shrunk, shrunk_lanes, stride_for
from headwood._core.memory cimport address, aligned_zeros
from headwood._core.simd cimport Doubles, doubles_of, inlined
from headwood._core.threads cimport run_tasks

import numpy as np

cdef enum:
    LINE_GROUP = 8  # columns are padded to so many, so that a part's cells are whole vectors
    PIECE = 512  # cells that stay in the cache from one loop to the next

cdef enum:  # what `settle` sums for each output
    RESIDUAL, PROGRESS, IMBALANCE, UNUSED, N_SUMS


@cython.final
cdef class Pull:
    """Call `start`, then `damp`; and after each epoch `settle`, then `recentre`."""

    def __init__(self, Py_ssize_t n_columns, Py_ssize_t n_outputs, int n_parts, double l1):
        self.n_columns, self.n_outputs, self.n_parts, self.l1 = n_columns, n_outputs, n_parts, l1
        self.intercept = (n_columns + LINE_GROUP - 1) // LINE_GROUP * LINE_GROUP
        cdef Py_ssize_t stride = stride_for(n_outputs), n_lines = self.intercept + LINE_GROUP
        # The copies lie apart: one's intercept must not be fetched along with the next.
        self.copies = aligned_zeros((n_parts, n_lines + 4 * LINE_GROUP, stride))
        self.planes = aligned_zeros((4, n_lines, stride))
        self.factors = aligned_zeros((2, n_lines))
        self.sums = aligned_zeros((n_parts, 2 * N_SUMS, max(stride, VECTOR)))
        self.momentum = np.zeros(max(stride, VECTOR))
        cdef double* copies = <double*>address(self.copies)
        cdef double* planes = <double*>address(self.planes)
        cdef double* factors = <double*>address(self.factors)
        cdef Py_ssize_t size = n_lines * stride
        self.snapshots = planes + 3 * size
        self.lines = Lines(
            copies, copies, planes, planes + size, planes + 2 * size, factors, factors + n_lines,
            stride, self.copies.shape[1] * stride, n_parts,
        )

    def start(self, centre, pull=None):
        """Set the centre, or just its intercepts, and the pull of any dual variables."""
        for target, source in (self.planes[:2], centre), (self.copies, pull):
            if source is not None:
                target[:, :len(source) - 1, :self.n_outputs] = source[:len(source) - 1]
                target[:, self.intercept, :self.n_outputs] = source[len(source) - 1]

    def damp(self, damping, double l2, frozen):
        """Change the damping, and keep the invariant. The `frozen` lines get no reach."""
        cdef Py_ssize_t j, n_damped = 0, n_columns = self.n_columns
        cdef const double* new = <double*>checked_address(damping, (n_columns + 1,))
        cdef Lines lines = self.lines
        with nogil:
            for j in range(n_columns):
                n_damped += new[j] != 0
        cdef bint is_even = l2 and not n_damped and min(frozen, default=n_columns) == n_columns
        with nogil:
            for j in range(n_columns if not is_even or self.l1 else 0):
                set_damping(lines, j, new[j], l2)
            set_damping(lines, self.intercept, new[n_columns], 0)
        self.even_reach = 1 / l2 if is_even else 0
        for j in frozen:
            self.factors[1, j if j < n_columns else self.intercept] = 0

    def settle(self):
        """Find the weights of the damped lines, after an epoch.

        With `push = damping * (weights - centre)`, returns three lines with an entry per output:
        the columns' sums of `push**2` and of `push` times the weights' last move, and the
        intercept's `push**2`.
        """
        cdef Py_ssize_t part, line, k, width = self.n_outputs
        cdef Py_ssize_t n_tasks = 0 if self.even_reach else self.n_parts
        cdef double[:, ::1] totals = np.zeros((UNUSED, width))
        with nogil:
            self.sums[:] = 0
            run_tasks(settle_task, <void*>self, n_tasks, self.n_parts)
            settle(self.lines, self.intercept, self.intercept + 1, 0, &self.sums[0, IMBALANCE, 0])
            for part in range(self.n_parts):
                for line in range(UNUSED):
                    for k in range(VECTOR if width == 1 else width):
                        totals[line, 0 if width == 1 else k] += self.sums[part, line, k]
        return totals.base

    def recentre(self, const double[::1] momentum):
        """Put the centre at the weights, and beyond by each output's share of their last move."""
        cdef Py_ssize_t k, n_tasks = 0 if self.even_reach else self.n_parts
        checked_address(momentum.base, (self.n_outputs,))
        with nogil:
            for k in range(self.momentum.shape[0]):
                self.momentum[k] = momentum[min(k, self.n_outputs - 1)]
            run_tasks(recentre_task, <void*>self, n_tasks, self.n_parts)
            recentre(self.lines, self.intercept, self.intercept + 1, &self.momentum[0])

    def weights(self, Py_ssize_t step=1):
        """Return the last epoch's weights of every `step`th column, and the intercept."""
        cdef Py_ssize_t k, place, count = (self.n_columns + step - 1) // step
        cdef Py_ssize_t width = self.n_outputs, stride = self.lines.stride
        result = np.empty((count + 1, width))
        cdef double* out = <double*>address(result)
        cdef const double* source = self.lines.mean if self.even_reach else self.lines.weights
        cdef double reach = self.even_reach or 1, l1 = self.l1 if self.even_reach else 0
        with nogil:
            if step == 1 and width == stride:
                for k in range(count * width):
                    out[k] = reach * shrunk(source[k], l1)
            else:
                for place in range(count):
                    for k in range(width):
                        out[place * width + k] = reach * shrunk(source[k], l1)
                    source += step * stride
            for k in range(width):
                out[count * width + k] = self.lines.weights[self.intercept * stride + k]
        return result

    cdef (Py_ssize_t, Py_ssize_t) share_of(self, Py_ssize_t part) noexcept nogil:
        """Return the lines of the columns that a part looks after, between stretches."""
        cdef Py_ssize_t n_groups = self.intercept // LINE_GROUP
        cdef Py_ssize_t first = n_groups * part // self.n_parts
        return LINE_GROUP * first, LINE_GROUP * (n_groups * (part + 1) // self.n_parts)

    cdef void merge(self, int part, Py_ssize_t snapshot, Py_ssize_t count) noexcept nogil:
        """Average some lines of the copies, and add them to a mean that favours late snapshots."""
        cdef Py_ssize_t start, end, stop, p, i, size = self.lines.copy_size
        start, end = self.share_of(part)
        if part == self.n_parts - 1:
            self.lines.mean, end = self.snapshots if count > 1 else self.lines.copies, end + 1
        start, end = start * self.lines.stride, end * self.lines.stride
        cdef double* pull = self.lines.copies
        cdef double* mean = self.snapshots
        cdef double share = 1.0 / self.n_parts, newest = 2 / (snapshot + 2.0)
        while start < end:
            stop = min(end, start + PIECE)
            for p in range(1, self.n_parts):
                for i in range(start, stop):
                    pull[i] += pull[p * size + i]
            for i in range(start, stop if self.n_parts > 1 else start):
                pull[i] *= share
            for i in range(start, stop if count > 1 else start):
                mean[i] = (1 - newest) * mean[i] + newest * pull[i]
            for p in range(1, self.n_parts):
                for i in range(start, stop):
                    pull[p * size + i] = pull[i]
            start = stop


cdef inline inlined set_damping(
    Lines lines, Py_ssize_t j, double damping, double l2
) noexcept nogil:
    cdef Py_ssize_t p, cell
    cdef double change = damping - lines.dampings[j]
    lines.dampings[j], lines.reaches[j] = damping, 1 / (damping + l2) if damping + l2 > 0 else 0
    for p in range(lines.n_parts if change else 0):
        for cell in range(j * lines.stride, (j + 1) * lines.stride):
            lines.copies[p * lines.copy_size + cell] += change * lines.centre[cell]


cdef void settle_task(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Py_ssize_t start, stop
    start, stop = (<Pull>context).share_of(part)
    cdef double* sums = &(<Pull>context).sums[part, 0, 0]
    settle((<Pull>context).lines, start, stop, (<Pull>context).l1, sums)


cdef void recentre_task(void* context, Py_ssize_t part, int thread) noexcept nogil:
    cdef Py_ssize_t start, stop
    start, stop = (<Pull>context).share_of(part)
    recentre((<Pull>context).lines, start, stop, &(<Pull>context).momentum[0])


# The loops below take a vector at a time: some outputs of one line, or several lines of one output.


cdef inline Doubles* at(const double* cells, Py_ssize_t cell) noexcept nogil:
    return <Doubles*>(cells + cell)


cdef inline Doubles of_line(const double* factors, Py_ssize_t j, Py_ssize_t stride) noexcept nogil:
    return at(factors, j)[0] if stride == 1 else doubles_of(factors[j])


cdef void settle(
    Lines lines, Py_ssize_t j, Py_ssize_t stop, double l1, double* sums
) noexcept nogil:
    cdef Py_ssize_t k, cell, stride = lines.stride, width = max(stride, <Py_ssize_t>VECTOR)
    cdef Doubles weights, push, move
    while j < stop:
        for k in range(width // VECTOR):
            cell = j * stride + k * VECTOR
            weights = shrunk_lanes(at(lines.mean, cell)[0], l1)
            weights *= of_line(lines.reaches, j, stride)
            push = of_line(lines.dampings, j, stride) * (weights - at(lines.centre, cell)[0])
            move = weights - at(lines.weights, cell)[0]
            at(lines.weights, cell)[0], at(lines.moves, cell)[0] = weights, move
            at(sums, RESIDUAL * width + k * VECTOR)[0] += push * push
            at(sums, PROGRESS * width + k * VECTOR)[0] += push * move
        j += VECTOR if stride == 1 else 1


cdef void recentre(
    Lines lines, Py_ssize_t j, Py_ssize_t stop, const double* momentum
) noexcept nogil:
    cdef Py_ssize_t k, p, cell, stride = lines.stride, width = max(stride, <Py_ssize_t>VECTOR)
    cdef Doubles ahead, push
    while j < stop:
        for k in range(width // VECTOR):
            cell = j * stride + k * VECTOR
            ahead = at(momentum, k * VECTOR)[0] * at(lines.moves, cell)[0]
            ahead += at(lines.weights, cell)[0]
            push = of_line(lines.dampings, j, stride) * (ahead - at(lines.centre, cell)[0])
            at(lines.centre, cell)[0] = ahead
            for p in range(lines.n_parts):
                at(lines.copies, p * lines.copy_size + cell)[0] += push
        j += VECTOR if stride == 1 else 1
