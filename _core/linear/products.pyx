"""Passes that multiply by X, by its transpose, or by both."""

from libc.string cimport memcpy

from headwood._core.elementary cimport total
from headwood._core.linear.matrix cimport Matrix, checked_address
from headwood._core.linear.sweep cimport Part, Sweep

import numpy as np


cdef class Scores(Sweep):
    cdef double* out

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        memcpy(self.out + start * self.n_outputs, part.cells, count * self.n_outputs * 8)


def scores(Matrix X not None, weights):
    """Return X @ weights."""
    cdef Scores sweep = Scores()
    out = np.empty((X.rows.n_rows, weights.shape[1]))
    sweep.out = <double*>checked_address(out, out.shape)
    sweep.run(X, weights, weights.shape[1], False)
    return out


cdef class Energy(Sweep):
    cdef const double* factors

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        memcpy(part.cells, self.factors + start * self.n_outputs, count * self.n_outputs * 8)


def column_energy(Matrix X not None, factors):
    """Return (X**2).T @ factors."""
    cdef Energy sweep = Energy()
    sweep.factors = <double*>checked_address(factors, (X.rows.n_rows, factors.shape[1]))
    sweep.squares_rows = True
    sweep.run(X, None, factors.shape[1], True)
    return sweep.sums


cdef class Curve(Sweep):
    cdef const double* curvature
    cdef const double* shares

    cdef void visit(self, Py_ssize_t start, Py_ssize_t count, Part part) noexcept nogil:
        cdef Py_ssize_t i, k, width = self.n_outputs
        cdef double mean
        if self.shares != NULL:
            for i in range(count * width):
                part.scratch[i] = part.cells[i] * self.shares[start * width + i]
            for i in range(count):
                mean = total(part.scratch + i * width, width)
                for k in range(i * width, (i + 1) * width):
                    part.cells[k] -= mean
        for i in range(count * width):
            part.cells[i] *= self.curvature[start * width + i]


def curve(Matrix X not None, direction, curvature not None, shares):
    """Return X.T @ (curvature * (X @ direction)), the hessian's product with a direction.

    With `shares`, each row of X @ direction first loses its mean under them, as in a softmax.
    """
    cdef Curve sweep = Curve()
    shape = (X.rows.n_rows, direction.shape[1])
    sweep.curvature = <double*>checked_address(curvature, shape)
    sweep.shares = <double*>checked_address(shares, shape)
    sweep.run(X, direction, shape[1], True)
    return sweep.sums
