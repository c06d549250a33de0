"""Losses for targets of 0 and 1.

With `sign = 2 * y - 1`, the margin is `sign * raw` and the `share` is `sign * dual`.
"""

from libc.math cimport INFINITY, fabs

from headwood._core.elementary cimport clip, exp, log, log1p, total, x_log_x
from headwood._core.losses.base cimport Block, Loss, curvature_between, n_cells

import numpy as np

cdef double MAX_LOGIT_STEP = 5


cdef class Logistic(Loss):
    """log(1 + exp(-margin)), for each output on its own. Shares lie in [0, 1]."""

    def __init__(self):
        self.max_step = MAX_LOGIT_STEP

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double margin
        for i in range(n_cells(block)):
            margin = (2 * block.y[i] - 1) * block.raw[i]
            out[i] = log1p(exp(-fabs(margin))) + max(-margin, 0.0)

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        cdef double sign, odds, wrong
        for i in range(n_cells(block)):
            sign = 2 * block.y[i] - 1
            odds = exp(sign * block.raw[i])
            wrong = 1 / (1 + odds)
            gradient[i] = -sign * wrong
            hessian[i] = wrong * (odds * wrong)

    cdef void conjugates(self, Block block, const double* dual, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double share
        for i in range(n_cells(block)):
            share = fabs(dual[i])
            out[i] = x_log_x(share) + (1 - share) * log1p(-min(share, 1 - 1e-16))

    cdef void ascend(self, Block block, const double* curvature, double* dual,
                     double* gaps) noexcept nogil:
        """Step towards the gradient, damped by the loss's curvature on the way."""
        cdef Py_ssize_t k
        cdef double sign, share, goal, way, bend
        for k in range(n_cells(block)):
            sign = 2 * block.y[k] - 1
            share, goal = clip(sign * dual[k], 0, 1), 1 / (1 + exp(sign * block.raw[k]))
            way = goal - share
            bend = curvature_between(share * (1 - share), goal * (1 - goal))
            bend = max(bend, 1 / 6.0 if (share - 0.5) * (goal - 0.5) < 0 else 1e-300)
            gaps[k] = way * way / (2 * bend)
            dual[k] = sign * (share + way / (1 + curvature[k] * bend))

    def dual_bounds(self, y):
        return y - 1, y


cdef class Softmax(Loss):
    """The multinomial log loss of one-hot targets. Each row of `y - dual` lies on the simplex."""

    def __init__(self):
        self.max_step = MAX_LOGIT_STEP

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i, k, start, width = block.n_outputs
        cdef double largest, log_total
        exponentials(block, out)
        for i in range(block.n_rows):
            start = i * width
            log_total = log(total(out + start, width))
            largest = maximum(block.raw + start, width)
            for k in range(start, start + width):
                out[k] = block.y[k] * (largest - block.raw[k] + log_total)

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        probabilities(block, gradient)
        for i in range(n_cells(block)):
            hessian[i] = gradient[i] * (1 - gradient[i])
            gradient[i] -= block.y[i]

    cdef void conjugates(self, Block block, const double* dual, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n_cells(block)):
            out[i] = x_log_x(max(block.y[i] - dual[i], 0.0))

    cdef void ascend(self, Block block, const double* curvature, double* dual,
                     double* gaps) noexcept nogil:
        """Damp each class by its own curvature, and rescale the goal to stay on the simplex."""
        cdef Py_ssize_t k, width = block.n_outputs
        cdef double* goals = gaps + width
        cdef double* held = gaps + 2 * width
        cdef double share, bend, damping, scale
        probabilities(block, goals)
        for k in range(width):
            share = max(block.y[k] - dual[k], 0.0)
            bend = curvature_between(share, goals[k]) + 1e-300
            gaps[k] = (goals[k] - share) * (goals[k] - share) / (2 * bend)
            damping = 1 / (1 + curvature[k] * bend)
            goals[k] *= damping
            held[k] = damping * share
        scale = total(held, width) / total(goals, width)
        for k in range(width):
            dual[k] -= scale * goals[k] - held[k]

    def dual_bounds(self, y):
        return y - 1, y


cdef inline double maximum(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    cdef double largest = -INFINITY
    for k in range(count):
        largest = max(largest, values[k])
    return largest


cdef void exponentials(Block block, double* out) noexcept nogil:
    """Write exp(raw - the row's largest). One flat loop vectorises however few the classes."""
    cdef Py_ssize_t i, k, width = block.n_outputs
    cdef double largest
    for i in range(block.n_rows):
        largest = maximum(block.raw + i * width, width)
        for k in range(i * width, (i + 1) * width):
            out[k] = block.raw[k] - largest
    for i in range(n_cells(block)):
        out[i] = exp(out[i])


cdef void probabilities(Block block, double* out) noexcept nogil:
    cdef Py_ssize_t i, k, width = block.n_outputs
    cdef double scale
    exponentials(block, out)
    for i in range(block.n_rows):
        scale = 1 / total(out + i * width, width)
        for k in range(i * width, (i + 1) * width):
            out[k] *= scale


cdef class MarginLoss(Loss):
    """The hinge family: the largest value of `share * (1 - margin) - width / 2 * share**2`
    over shares in [0, max_share]. It is quadratic over a band of margins below 1, then linear.
    """

    cdef readonly double width, max_share

    def __init__(self, double width, double max_share):
        self.width, self.max_share = width, max_share

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double shortfall, share, width = self.width, max_share = self.max_share
        for i in range(n_cells(block)):
            shortfall = 1 - (2 * block.y[i] - 1) * block.raw[i]
            share = best_share(shortfall, width, max_share)
            out[i] = share * (shortfall - width / 2 * share)

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        cdef double sign, share, width = self.width, max_share = self.max_share
        for i in range(n_cells(block)):
            sign = 2 * block.y[i] - 1
            share = best_share(1 - sign * block.raw[i], width, max_share)
            gradient[i] = -sign * share
            hessian[i] = 1 / width if 0 < share < max_share else 0

    cdef void guard_hessian(self, Block block, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        cdef double largest = 1 / self.width if self.width > 0 else 1
        for i in range(n_cells(block)):
            hessian[i] = largest

    cdef void conjugates(self, Block block, const double* dual, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double width = self.width
        for i in range(n_cells(block)):
            out[i] = fabs(dual[i]) * (width / 2 * fabs(dual[i]) - 1)

    cdef void ascend(self, Block block, const double* curvature, double* dual,
                     double* gaps) noexcept nogil:
        cdef Py_ssize_t k
        cdef double sign, share, best, shortfall, width = self.width, max_share = self.max_share
        for k in range(n_cells(block)):
            sign = 2 * block.y[k] - 1
            share, shortfall = sign * dual[k], 1 - sign * block.raw[k]
            best = best_share(shortfall, width, max_share)
            gaps[k] = (best - share) * (shortfall - width / 2 * (best + share))
            shortfall += curvature[k] * share
            dual[k] = sign * best_share(shortfall, width + curvature[k], max_share)

    def dual_bounds(self, y):
        return np.where(y > 0, 0, -self.max_share), np.where(y > 0, self.max_share, 0)


cdef inline double best_share(double shortfall, double width, double max_share) noexcept nogil:
    return min(shortfall / width, max_share) if shortfall > 0 else 0


cdef class Hinge(MarginLoss):
    """max(0, 1 - margin)."""

    def __init__(self):
        super().__init__(0, 1)


cdef class SmoothHinge(MarginLoss):
    """The hinge with its corner rounded over margins from 0 to 1."""

    def __init__(self):
        super().__init__(1, 1)


cdef class SquaredHinge(MarginLoss):
    """max(0, 1 - margin)**2."""

    def __init__(self):
        super().__init__(0.5, INFINITY)
