"""The scores of rows under every draw of a linear model, and the means of their predictions.

A few rows meet a panel of draws at a time, so their scores never leave the first cache. A row's
result depends neither on the other rows nor on the instruction set.
"""

cimport cython
from libc.string cimport memcpy

from headwood._core.elementary cimport exp, total
from headwood._core.linear.matrix cimport Matrix
from headwood._core.linear.rows cimport GATHER, Operands, apply, operands, row_at
from headwood._core.memory cimport address, aligned_empty, aligned_zeros

import numpy as np

cdef enum:
    PANEL = 32  # draws
    BLOCK_LINES = 32  # pairs of a row and an output, each with a line of PANEL scores


@cython.final
cdef class DrawScores:
    """Scores the rows of X. Several threads may use the object at once.

    `coef` is by draw, output and column, and `intercept` by draw and output.
    """

    cdef Matrix X
    cdef double[:, :, :, ::1] panels  # by panel, column (the intercept's last), output and draw
    cdef Py_ssize_t n_draws, n_outputs, block_rows

    def __init__(self, Matrix X not None, coef, intercept):
        self.X = X
        self.n_draws, self.n_outputs = intercept.shape
        self.block_rows = max(1, BLOCK_LINES // self.n_outputs)
        n_panels = (self.n_draws + PANEL - 1) // PANEL
        panels = aligned_zeros((n_panels, X.n_columns + 1, self.n_outputs, PANEL))
        lay_out(coef, panels[:, : X.n_columns])
        lay_out(intercept[..., np.newaxis], panels[:, X.n_columns :])
        self.panels = panels

    def each(self, Py_ssize_t start, Py_ssize_t stop, bint as_chances):
        """Return some rows' scores by row, output and draw, or their softmax over the outputs."""
        cdef double[:, :, ::1] out = np.empty((stop - start, self.n_outputs, self.n_draws))
        scratch = aligned_empty((self.block_rows * self.n_outputs, PANEL))
        cdef double* lines = <double*>address(scratch)
        cdef Py_ssize_t panel, line, n_rows, first = start
        with nogil:
            while first < stop:
                n_rows = min(self.block_rows, stop - first)
                for panel in range(self.panels.shape[0]):
                    self.score(first, n_rows, panel, lines)
                    if as_chances:
                        self.softmax(lines, n_rows)
                    for line in range(n_rows * self.n_outputs):
                        memcpy(&out[first - start, 0, panel * PANEL] + line * self.n_draws,
                               lines + line * PANEL, 8 * self.draws_in(panel))
                first += n_rows
        return out.base

    def means(self, Py_ssize_t start, Py_ssize_t stop, str link):
        """Return, by row and output, the mean over the draws of "exp", "softmax" or "sigmoid".

        The result has a first axis, whose second place holds the mean of one minus the sigmoid.
        """
        cdef bint is_sigmoid = link == "sigmoid", is_softmax = link == "softmax"
        cdef double[:, :, ::1] out = np.empty((1 + is_sigmoid, stop - start, self.n_outputs))
        cdef Py_ssize_t side, line, n_rows, first = start
        cdef double[:, :, ::1] scratch = aligned_empty((3, self.block_rows * self.n_outputs, PANEL))
        with nogil:
            while first < stop:
                n_rows = min(self.block_rows, stop - first)
                self.sum_block(first, n_rows, is_sigmoid, is_softmax, scratch)
                for side in range(out.shape[0]):
                    for line in range(n_rows * self.n_outputs):
                        (&out[side, first - start, 0])[line] = (
                            total(&scratch[side, line, 0], PANEL) / self.n_draws
                        )
                first += n_rows
        return out.base

    cdef void sum_block(
        self, Py_ssize_t first, Py_ssize_t n_rows, bint is_sigmoid, bint is_softmax,
        double[:, :, ::1] scratch,
    ) noexcept nogil:
        """Sum predictions over the panels into `scratch[0]`, and complements into `scratch[1]`."""
        cdef double* sums = &scratch[0, 0, 0]
        cdef double* complements = &scratch[1, 0, 0]
        cdef double* lines = &scratch[2, 0, 0]
        cdef Py_ssize_t panel, line, i, count, n_lines = n_rows * self.n_outputs
        scratch[:2] = 0
        for panel in range(self.panels.shape[0]):
            self.score(first, n_rows, panel, lines)
            if is_softmax:
                self.softmax(lines, n_rows)
            else:
                for i in range(n_lines * PANEL):
                    lines[i] = exp(lines[i])
            if (count := self.draws_in(panel)) == PANEL:
                add_predictions(lines, n_lines * PANEL, sums, complements, is_sigmoid)
                continue
            for line in range(n_lines):
                i = line * PANEL
                add_predictions(lines + i, count, sums + i, complements + i, is_sigmoid)

    cdef inline Py_ssize_t draws_in(self, Py_ssize_t panel) noexcept nogil:
        return min(self.n_draws - panel * PANEL, <Py_ssize_t>PANEL)

    cdef void score(
        self, Py_ssize_t first, Py_ssize_t n_rows, Py_ssize_t panel, double* lines
    ) noexcept nogil:
        cdef Py_ssize_t i, cell, width = self.n_outputs * PANEL
        cdef const double* intercepts = &self.panels[panel, self.X.rows.n_columns, 0, 0]
        cdef Operands on = operands(&self.panels[panel, 0, 0, 0], width, lines)
        for i in range(n_rows):
            on.cells = lines + i * width
            apply(GATHER, row_at(&self.X.rows, first + i), &on)
            for cell in range(width):
                on.cells[cell] += intercepts[cell]

    cdef void softmax(self, double* lines, Py_ssize_t n_rows) noexcept nogil:
        cdef double largest[PANEL]
        cdef double sums[PANEL]
        cdef Py_ssize_t i, k, draw, n_outputs = self.n_outputs
        cdef double* row
        for i in range(n_rows):
            row = lines + i * n_outputs * PANEL
            for draw in range(PANEL):
                largest[draw], sums[draw] = row[draw], 0
            for k in range(1, n_outputs):
                for draw in range(PANEL):
                    largest[draw] = max(largest[draw], row[k * PANEL + draw])
            for k in range(n_outputs):
                for draw in range(PANEL):
                    row[k * PANEL + draw] = exp(row[k * PANEL + draw] - largest[draw])
                    sums[draw] += row[k * PANEL + draw]
            for k in range(n_outputs):
                for draw in range(PANEL):
                    row[k * PANEL + draw] /= sums[draw]


cdef lay_out(draws, panels):
    """Copy an array by draw, output and column into one by panel, column, output and draw."""
    n_whole, n_left = divmod(len(draws), PANEL)
    by_draw, stop = panels.transpose(0, 3, 2, 1), n_whole * PANEL
    by_draw[:n_whole] = draws[:stop].reshape(n_whole, PANEL, *draws.shape[1:])
    by_draw[n_whole:, :n_left] = draws[stop:]


cdef inline void add_predictions(
    const double* values, Py_ssize_t count, double* sums, double* complements, bint are_odds
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double against
    for i in range(count):
        if are_odds:
            against = 1 / (1 + values[i])
            sums[i] += values[i] * against
            complements[i] += against
        else:
            sums[i] += min(values[i], 1e280)  # so that no number of draws overflows
