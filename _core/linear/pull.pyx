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
from headwood._core.linear.rows cimport shrunk, stride_for
from headwood._core.memory cimport address, aligned_zeros
from headwood._core.simd cimport inlined

import numpy as np

cdef enum:
    PIECE = 512  # cells that stay in the cache from one loop to the next

cdef enum:  # what `settle` sums for each output
    RESIDUAL, PROGRESS, N_SUMS


@cython.final
cdef class Pull:
    """Call `start`, then `damp`; and after each epoch `settle`, then `recentre`."""

    def __init__(self, Py_ssize_t n_columns, Py_ssize_t n_outputs, int n_parts, double l1):
        self.n_columns, self.n_outputs, self.n_parts, self.l1 = n_columns, n_outputs, n_parts, l1
        self.stride = stride_for(n_outputs)
        cdef Py_ssize_t n_lines = n_columns + 1
        # The copies lie apart: one's intercept must not share a cache line with the next.
        self.all_copies = aligned_zeros((n_parts, (n_lines + 39) // 8 * 8, self.stride))
        self.copies = &self.all_copies[0, 0, 0]
        self.copy_size = self.all_copies.shape[1] * self.stride
        self.means = aligned_zeros((n_lines, self.stride))
        self.centres = aligned_zeros((n_lines, self.stride))
        self.latest = aligned_zeros((n_lines, self.stride))
        self.moves = aligned_zeros((n_lines, self.stride))
        self.keep_alive = np.zeros((2, n_lines))
        self.dampings = <double*>address(self.keep_alive)
        self.reaches = self.dampings + n_lines

    def start(self, centre, pull=None):
        """Set the last lines of the centre, and the pull of dual variables that are not zero."""
        self.centres.base[-len(centre):, :self.n_outputs] = centre
        self.latest.base[-len(centre):, :self.n_outputs] = centre
        if pull is not None:
            self.all_copies.base[:, :len(pull), :self.n_outputs] = pull

    def damp(self, damping, double l2, frozen):
        """Change the damping, and keep the invariant. The `frozen` lines get no reach."""
        cdef Py_ssize_t j, k, n_columns = self.n_columns
        cdef const double* new = <double*>checked_address(damping, (n_columns + 1,))
        cdef double[::1] pushes = np.empty(self.stride)
        cdef double change, stiffness
        cdef bint is_even = min(frozen, default=n_columns) == n_columns
        with nogil:
            for j in range(n_columns + 1):
                stiffness = new[j] + (l2 if j < n_columns else 0)
                self.reaches[j] = 1 / stiffness if stiffness > 0 else 0
                is_even &= new[j] == 0 or j == n_columns
                change, self.dampings[j] = new[j] - self.dampings[j], new[j]
                if change:
                    for k in range(self.stride):
                        pushes[k] = change * self.centres[j, k]
                    self.shift(j, &pushes[0])
        self.even_reach = 1 / l2 if is_even and l2 else 0
        for line in frozen:
            self.keep_alive[1, line] = 0

    def settle(self):
        """Find the weights of the damped lines, after an epoch.

        With `lag = weights - centre`, and `move` the change in the weights since the last epoch,
        returns for each output the sums over the columns of `(damping * lag)**2` and of
        `damping * lag * move`. A last line holds the intercept's lag.
        """
        cdef double[:, ::1] sums = np.zeros((N_SUMS + 1, self.stride))
        with nogil:
            if self.stride == 1:
                settle(self, &sums[0, 0], 1)
            else:
                settle(self, &sums[0, 0], self.stride)
        return sums.base[:, :self.n_outputs]

    def recentre(self, const double[::1] momentum):
        """Put the centre at the weights, and beyond by each output's share of their last move."""
        cdef double[:, ::1] work = np.zeros((2, self.stride))
        work[0, :self.n_outputs] = momentum[:self.n_outputs]
        with nogil:
            if self.stride == 1:
                recentre(self, &work[0, 0], &work[1, 0], 1)
            else:
                recentre(self, &work[0, 0], &work[1, 0], self.stride)

    def weights(self, Py_ssize_t step=1):
        """Return the last epoch's weights of every `step`th column, and the intercept."""
        cdef Py_ssize_t j, k, place, n_chosen = (self.n_columns + step - 1) // step
        cdef double[:, ::1] out = np.empty((n_chosen + 1, self.n_outputs))
        cdef const double* mean = self.mean if self.mean else self.copies
        cdef double reach = self.even_reach, l1 = self.l1
        with nogil:
            for place in range(n_chosen):
                j = place * step
                for k in range(self.n_outputs):
                    if reach:
                        out[place, k] = reach * shrunk(mean[j * self.stride + k], l1)
                    else:
                        out[place, k] = self.latest[j, k]
            out[n_chosen] = self.latest[self.n_columns, :self.n_outputs]
        return out.base

    cdef Py_ssize_t first_damped(self) noexcept nogil:
        return self.n_columns if self.even_reach else 0

    cdef inline void shift(self, Py_ssize_t line, const double* pushes) noexcept nogil:
        cdef Py_ssize_t p, k
        for p in range(self.n_parts):
            for k in range(self.stride):
                self.copies[p * self.copy_size + line * self.stride + k] += pushes[k]

    cdef void merge(self, int part, Py_ssize_t snapshot, Py_ssize_t count) noexcept nogil:
        """Average some lines of the copies, and add them to a mean that favours late snapshots."""
        cdef Py_ssize_t n_lines = self.n_columns + 1, size = self.copy_size, p, i, stop
        cdef Py_ssize_t start = n_lines * part // self.n_parts * self.stride
        cdef Py_ssize_t end = n_lines * (part + 1) // self.n_parts * self.stride
        cdef double* pull = self.copies
        cdef double* mean = &self.means[0, 0]
        cdef double share = 1.0 / self.n_parts, newest = 2 / (snapshot + 2.0)
        if part == 0:
            self.mean = mean if count > 1 else NULL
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


cdef inline inlined settle(Pull self, double* sums, Py_ssize_t stride) noexcept nogil:
    cdef const double* mean = self.mean if self.mean else self.copies
    cdef const double* centre = &self.centres[0, 0]
    cdef double* latest = &self.latest[0, 0]
    cdef double* moves = &self.moves[0, 0]
    cdef Py_ssize_t j, k, cell, n_columns = self.n_columns
    cdef double weight, lag, reach, damping, l1
    for j in range(self.first_damped(), n_columns + 1):
        reach, damping, l1 = self.reaches[j], self.dampings[j], self.l1
        if j == n_columns:
            damping = l1 = 0
        for k in range(stride):
            cell = j * stride + k
            weight = reach * shrunk(mean[cell], l1)
            lag, moves[cell], latest[cell] = weight - centre[cell], weight - latest[cell], weight
            sums[RESIDUAL * stride + k] += damping * lag * damping * lag
            sums[PROGRESS * stride + k] += damping * lag * moves[cell]
    for k in range(stride):
        sums[N_SUMS * stride + k] = latest[n_columns * stride + k] - centre[n_columns * stride + k]


cdef inline inlined recentre(
    Pull self, const double* momentum, double* pushes, Py_ssize_t stride
) noexcept nogil:
    cdef const double* latest = &self.latest[0, 0]
    cdef const double* moves = &self.moves[0, 0]
    cdef double* centre = &self.centres[0, 0]
    cdef Py_ssize_t j, k, cell
    cdef double ahead
    for j in range(self.first_damped(), self.n_columns + 1):
        for k in range(stride):
            cell = j * stride + k
            ahead = latest[cell] + momentum[k] * moves[cell]
            pushes[k], centre[cell] = self.dampings[j] * (ahead - centre[cell]), ahead
        self.shift(j, pushes)
