"""Fisher scoring with damped steps, for any distribution."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from headwood._core.elementary cimport clip
from headwood._core.losses.base cimport n_cells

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
        """Turn the score into the step that engines take."""
        cdef Py_ssize_t k, n_rows = block.n_rows, width = block.n_outputs
        for k in range(width):
            if self.highest[k] < INFINITY:
                confine(block.raw + k, gradient + k, hessian + k, n_rows, width, self.lowest[k],
                        self.highest[k])
            if self.highest[k] < INFINITY or self.has_link:
                damp(gradient + k, hessian + k, n_rows, width)
            else:
                temper(gradient + k, hessian + k, n_rows, width)


cdef inline void confine(const double* raw, double* gradient, const double* information,
                         Py_ssize_t n_rows, Py_ssize_t stride, double low,
                         double high) noexcept nogil:
    """Cap wild pulls on a spread, and push one that has passed a limit no further."""
    cdef Py_ssize_t i
    cdef double most
    for i in range(n_rows):
        most = WILD * max(information[i * stride], 1.0)
        gradient[i * stride] = clip(gradient[i * stride], 0 if raw[i * stride] > high else -most,
                                    0 if raw[i * stride] < low else most)


cdef inline void damp(const double* gradient, double* hessian, Py_ssize_t n_rows,
                      Py_ssize_t stride) noexcept nogil:
    """With a hessian of at least |gradient| in every row, no set of rows takes a step over 1."""
    cdef Py_ssize_t i
    for i in range(n_rows):
        hessian[i * stride] = max(hessian[i * stride], fabs(gradient[i * stride]))


cdef inline void temper(double* gradient, double* hessian, Py_ssize_t n_rows,
                        Py_ssize_t stride) noexcept nogil:
    """Weigh rows by the root of their information, which leaves each one's own step as it is.

    At full weight, rows that are fitted well drown the rest, whose means then never catch up
    (the beta-NLL of Seitzer et al., 2022).
    """
    cdef Py_ssize_t i
    for i in range(n_rows):
        hessian[i * stride] = sqrt(hessian[i * stride])
        gradient[i * stride] /= max(hessian[i * stride], 1e-300)
