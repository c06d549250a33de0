"""Fisher scoring with damped steps, for any distribution."""

from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from headwood._core.losses.base cimport block_of, n_cells, weigh

import numpy as np

cdef double WILD = 50  # times the information: no row pulls harder than this on a spread


cdef class Likelihood(Loss):
    """A negative log likelihood, whose hessian is the diagonal of the Fisher information."""

    def __init__(self, const double[::1] lowest not None, const double[::1] highest not None,
                 bint has_link):
        self.lowest, self.highest, self.has_link = lowest, highest, has_link
        self.has_dual, self.n_outputs = False, len(lowest)

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        """Return one row's negative log likelihood."""
        return 0

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        """Write its gradient, and the information about each output."""

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i, first
        memset(out, 0, n_cells(block) * sizeof(double))
        for i in range(block.n_rows):
            first = i * block.n_outputs
            out[first] = self.row_value(block.y + first, block.raw + first)

    cdef void score(self, Block block, double* gradient, double* information) noexcept nogil:
        cdef Py_ssize_t i, first
        for i in range(block.n_rows):
            first = i * block.n_outputs
            self.row_score(block.y + first, block.raw + first, gradient + first,
                           information + first)

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        self.score(block, gradient, hessian)
        self.steer(block, gradient, hessian)

    cdef void steer(self, Block block, double* gradient, double* hessian) noexcept nogil:
        """Turn the score into the step that engines take.

        With a hessian of at least |gradient| in every row, no set of rows can move a logarithm by
        more than 1. A spread that has passed a limit is pushed no further.
        """
        cdef Py_ssize_t i, k, cell, width = block.n_outputs
        cdef double low, high, most
        for k in range(width):
            low, high = self.lowest[k], self.highest[k]
            for i in range(block.n_rows if high < INFINITY else 0):
                cell = i * width + k
                most = WILD * max(hessian[cell], 1.0)
                gradient[cell] = clip(gradient[cell], 0 if block.raw[cell] > high else -most,
                                      0 if block.raw[cell] < low else most)
            for i in range(block.n_rows if high < INFINITY or self.has_link else 0):
                cell = i * width + k
                hessian[cell] = max(hessian[cell], fabs(gradient[cell]))

    def gradient_hessian(self, const double[:, ::1] y, const double[:, ::1] raw):
        """Return the exact gradient and the information, before any steering."""
        cdef Block block = block_of(self, y, raw)
        cdef double[:, ::1] gradient = np.empty_like(raw), information = np.empty_like(raw)
        with nogil:
            self.score(block, &gradient[0, 0], &information[0, 0])
            weigh(block, &gradient[0, 0])
            weigh(block, &information[0, 0])
        return gradient.base, information.base
