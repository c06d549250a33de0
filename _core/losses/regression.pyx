"""Losses for real targets. The residual is `y - raw`."""

from libc.math cimport INFINITY, fabs

from headwood._core.elementary cimport clip, exp, log, x_log_x
from headwood._core.losses.base cimport Block, Loss, curvature_between, n_cells


cdef class ResidualLoss(Loss):
    """The largest value of `dual * residual - width / 2 * dual**2` over duals in [low, high].

    It is quadratic over a band of residuals around zero, and linear with slopes `low` and `high`
    outside it.
    """

    cdef readonly double width, low, high

    def __init__(self, double width, double low, double high):
        self.width, self.low, self.high = width, low, high
        if width == 0:
            self.quantile = high / (high - low)

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double residual, dual, width = self.width, low = self.low, high = self.high
        cdef double stiffness = stiffness_of(width)
        for i in range(n_cells(block)):
            residual = block.y[i] - block.raw[i]
            dual = clip(residual * stiffness, low, high)
            out[i] = dual * (residual - width / 2 * dual)

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        cdef double dual, low = self.low, high = self.high, stiffness = stiffness_of(self.width)
        cdef double inside = stiffness if self.width > 0 else 0
        for i in range(n_cells(block)):
            dual = clip((block.y[i] - block.raw[i]) * stiffness, low, high)
            gradient[i] = -dual
            hessian[i] = inside if low < dual < high else 0

    cdef void conjugates(self, Block block, const double* dual, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double width = self.width
        for i in range(n_cells(block)):
            out[i] = dual[i] * (width / 2 * dual[i] - block.y[i])

    cdef void ascend(self, Block block, const double* curvature, double* dual,
                     double* gaps) noexcept nogil:
        cdef Py_ssize_t k
        cdef double residual, best, width = self.width, low = self.low, high = self.high
        cdef double damped, stiffness = stiffness_of(width)
        for k in range(n_cells(block)):
            residual = block.y[k] - block.raw[k]
            best = clip(residual * stiffness, low, high)
            gaps[k] = (best - dual[k]) * (residual - width / 2 * (best + dual[k]))
            damped = stiffness_of(width + curvature[k])
            dual[k] = clip((residual + curvature[k] * dual[k]) * damped, low, high)

    def dual_bounds(self, y):
        return self.low, self.high


cdef inline double stiffness_of(double width) noexcept nogil:
    """Return 1 / width, kept finite so that a zero residual gives a zero dual."""
    return min(1 / width, 1e300)


cdef class SquaredError(ResidualLoss):
    """residual**2 / 2."""

    def __init__(self):
        super().__init__(1, -INFINITY, INFINITY)


cdef class Huber(ResidualLoss):
    """The squared error for residuals within `delta`, and linear beyond."""

    def __init__(self, double delta):
        super().__init__(1, -delta, delta)

    cdef void guard_hessian(self, Block block, double* hessian) noexcept nogil:
        """Use the curvature of the tightest parabola above the loss: no step can overshoot."""
        cdef Py_ssize_t i
        cdef double delta = self.high
        for i in range(n_cells(block)):
            hessian[i] = delta / max(fabs(block.y[i] - block.raw[i]), delta)


cdef class Pinball(ResidualLoss):
    """`quantile` times a positive residual, and `quantile - 1` times a negative one."""

    def __init__(self, double quantile):
        super().__init__(0, quantile - 1, quantile)

    cdef void guard_hessian(self, Block block, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n_cells(block)):
            hessian[i] = 1


cdef class AbsoluteError(Pinball):
    """|residual|: twice the pinball loss of the median."""

    def __init__(self):
        ResidualLoss.__init__(self, 0, -1, 1)


cdef class Pinballs(Loss):
    """The pinball loss of another quantile in each output."""

    cdef const double[::1] quantiles

    def __init__(self, const double[::1] quantiles not None):
        self.quantiles, self.quantile = quantiles, quantiles[0]
        self.has_dual, self.n_outputs = False, len(quantiles)

    cdef double quantile_of(self, Py_ssize_t output) noexcept nogil:
        return self.quantiles[output]

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i, k, cell
        cdef double residual
        for i in range(block.n_rows):
            for k in range(block.n_outputs):
                cell = i * block.n_outputs + k
                residual = block.y[cell] - block.raw[cell]
                out[cell] = residual * (self.quantiles[k] - (residual < 0))

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        cdef Py_ssize_t i, k, cell
        cdef double residual
        for i in range(block.n_rows):
            for k in range(block.n_outputs):
                cell = i * block.n_outputs + k
                residual = block.y[cell] - block.raw[cell]
                gradient[cell] = (residual < 0) - (self.quantiles[k] if residual else 0)
                hessian[cell] = 0

    cdef void guard_hessian(self, Block block, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n_cells(block)):
            hessian[i] = 1


cdef class Tweedie(Loss):
    """Half the Tweedie deviance of mean exp(raw). Power 1 is Poisson, and power 2 is Gamma.

    Only the Poisson loss has a dual here; its domain is `dual <= y`.
    """

    cdef readonly double power

    def __init__(self, double power):
        self.power, self.has_dual, self.max_step = power, power == 1, 2

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* y = block.y
        cdef const double* raw = block.raw
        cdef double a = 1 - self.power, b = 2 - self.power
        if self.power == 1:
            for i in range(n_cells(block)):
                out[i] = y[i] * (log(y[i]) - raw[i]) + (exp(raw[i]) - y[i])
        elif self.power == 2:
            for i in range(n_cells(block)):
                out[i] = (raw[i] - log(y[i])) + (y[i] * exp(-raw[i]) - 1)
        else:
            for i in range(n_cells(block)):
                out[i] = exp(b * raw[i]) / b + y[i] * (exp(a * log(y[i])) / b - exp(a * raw[i])) / a

    cdef void derivatives(self, Block block, double* gradient, double* hessian) noexcept nogil:
        cdef Py_ssize_t i
        cdef double observed, expected, a = 1 - self.power, b = 2 - self.power
        for i in range(n_cells(block)):
            observed, expected = block.y[i] * exp(a * block.raw[i]), exp(b * block.raw[i])
            gradient[i] = expected - observed
            hessian[i] = b * expected - a * observed

    cdef void guard_hessian(self, Block block, double* hessian) noexcept nogil:
        """From power 2 on, the hessian vanishes for small y: keep it above its expectation."""
        cdef Py_ssize_t i
        cdef double b = 2 - self.power
        if b <= 0:
            for i in range(n_cells(block)):
                hessian[i] = max(hessian[i], exp(b * block.raw[i]))

    cdef void conjugates(self, Block block, const double* dual, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n_cells(block)):
            out[i] = x_log_x(max(block.y[i] - dual[i], 0.0)) - x_log_x(block.y[i]) + dual[i]

    cdef void ascend(self, Block block, const double* curvature, double* dual,
                     double* gaps) noexcept nogil:
        """Step towards the gradient, damped by the loss's curvature on the way."""
        cdef Py_ssize_t k
        cdef double mean, goal, bend
        for k in range(n_cells(block)):
            mean, goal = max(block.y[k] - dual[k], 0.0), exp(block.raw[k])
            bend = curvature_between(mean, goal)
            gaps[k] = (goal - mean) / (2 * bend) * (goal - mean)
            dual[k] -= (goal - mean) / (1 + curvature[k] * bend)

    def dual_bounds(self, y):
        return -INFINITY, y
