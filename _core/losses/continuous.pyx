"""Negative log likelihoods of real numbers."""

from libc.math cimport M_PI, sqrt
from scipy.special.cython_special cimport gammaln, psi

from headwood._core.elementary cimport clip, exp, log, log1p
from headwood._core.losses.base cimport Block
from headwood._core.losses.distribution cimport Likelihood, positive, trigamma

cdef double LOG_ROOT_TAU = 0.9189385332046727  # log(2 pi) / 2


cdef class Normal(Likelihood):
    """Outputs: the mean and the log deviation. y: the value, and a term to add to the loss.

    That term is the log Jacobian of a target that was transformed to be normal.
    """

    cdef void values(self, Block block, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double z
        for i in range(block.n_rows):
            z = (block.y[2 * i] - block.raw[2 * i]) * exp(-block.raw[2 * i + 1])
            out[2 * i] = z * z / 2 + block.raw[2 * i + 1] + LOG_ROOT_TAU
            out[2 * i + 1] = block.y[2 * i + 1]

    cdef void score(self, Block block, double* gradient, double* information) noexcept nogil:
        cdef Py_ssize_t i
        cdef double z, inverse
        for i in range(block.n_rows):
            inverse = inverse_scale(block.raw[2 * i + 1])
            z = (block.y[2 * i] - block.raw[2 * i]) * inverse
            gradient[2 * i], gradient[2 * i + 1] = -z * inverse, 1 - z * z
            information[2 * i], information[2 * i + 1] = inverse * inverse, 2


cdef inline double inverse_scale(double log_scale) noexcept nogil:
    """Return 1 / scale, whose square is finite."""
    return exp(-clip(log_scale, -340, 340))


cdef class StudentT(Likelihood):
    """Outputs: the centre, the log scale, and the log of the degrees of freedom beyond 1."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        cdef double df = 1 + positive(raw[2]), z = (y[0] - raw[0]) * inverse_scale(raw[1])
        cdef double normaliser = gammaln(df / 2) - gammaln((df + 1) / 2) + log(M_PI * df) / 2
        return normaliser + raw[1] + (df + 1) / 2 * log1p(z * z / df)

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        cdef double excess = positive(raw[2]), inverse = inverse_scale(raw[1])
        cdef double df = 1 + excess, z = (y[0] - raw[0]) * inverse
        cdef double weight = (df + 1) / (df + z * z)
        gradient[0], gradient[1] = -weight * z * inverse, 1 - weight * z * z
        gradient[2] = excess / 2 * (
            psi(df / 2) - psi((df + 1) / 2) + log1p(z * z / df) + gradient[1] / df
        )
        information[0] = (df + 1) / (df + 3) * inverse * inverse
        information[1] = 2 * df / (df + 3)
        information[2] = excess * excess * (
            (trigamma(df / 2) - trigamma((df + 1) / 2)) / 4
            - (df + 5) / (2 * df * (df + 1) * (df + 3))
        )


cdef class Gamma(Likelihood):
    """Outputs: the log mean and the log shape."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        cdef double shape = positive(raw[1]), log_y = log(y[0])
        cdef double misfit = y[0] * exp(-raw[0]) - (log_y - raw[0])
        return gammaln(shape) + shape * (misfit - log(shape)) + log_y

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        cdef double shape = positive(raw[1]), ratio = y[0] * exp(-raw[0])
        gradient[0], information[0] = shape * (1 - ratio), shape
        gradient[1] = shape * (psi(shape) - log(shape) + ratio - 1 - log(ratio))
        information[1] = shape * (shape * trigamma(shape) - 1)


cdef class MultivariateNormal(Likelihood):
    """Each of d residuals is a linear function of those before it, plus independent noise.

    Outputs: d means, the d log deviations of the noise, then the slopes, row by row of a lower
    triangle. Any values make a valid Cholesky factor of the precision (Pourahmadi, 1999).
    """

    cdef Py_ssize_t n_columns

    def __init__(self, lowest, highest, has_link):
        super().__init__(lowest, highest, has_link)
        self.n_columns = <Py_ssize_t>(sqrt(9 + 8 * self.n_outputs) - 3) // 2

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        cdef Py_ssize_t j, d = self.n_columns
        cdef double z, total = 0
        for j in range(d):
            z = noise_of(y, raw, j, d) * inverse_scale(raw[d + j])
            total += z * z / 2 + raw[d + j] + LOG_ROOT_TAU
        return total

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        """A slope's information takes the residual that was seen in place of its expectation."""
        cdef Py_ssize_t j, k, cell, d = self.n_columns
        cdef double inverse, z, lever
        for j in range(d):
            inverse = inverse_scale(raw[d + j])
            z = noise_of(y, raw, j, d) * inverse
            gradient[j], information[j] = -z * inverse, inverse * inverse
            gradient[d + j], information[d + j] = 1 - z * z, 2
            for k in range(j):
                cell, lever = first_slope(j, d) + k, (y[k] - raw[k]) * inverse
                gradient[cell], information[cell] = -z * lever, lever * lever
                gradient[k] += raw[cell] * z * inverse
                information[k] += (raw[cell] * inverse) * (raw[cell] * inverse)

    cdef void steer(self, Block block, double* gradient, double* hessian) noexcept nogil:
        """Give each mean its natural gradient, the residual: diagonal steps crawl if columns are
        correlated. Rows count by the inverse of a variance that ignores the slopes' cross terms.
        """
        cdef Py_ssize_t i, j, k, first, cell, d = self.n_columns
        cdef const double* raw
        cdef double variance
        for i in range(block.n_rows):
            first = i * block.n_outputs
            raw = block.raw + first
            for j in range(d):
                variance = inverse_scale(-raw[d + j]) ** 2
                for k in range(j):
                    cell = first_slope(j, d) + k
                    hessian[first + cell] += (
                        inverse_scale(raw[d + j]) ** 2 / hessian[first + k] - hessian[first + cell]
                    ) / 2  # half seen and half expected, so that it cannot vanish
                    variance += raw[cell] * raw[cell] / hessian[first + k]
                hessian[first + j] = 1 / variance
                gradient[first + j] = (raw[j] - block.y[first + j]) / variance
        Likelihood.steer(self, block, gradient, hessian)


cdef inline Py_ssize_t first_slope(Py_ssize_t j, Py_ssize_t d) noexcept nogil:
    return 2 * d + j * (j - 1) // 2


cdef inline double noise_of(const double* y, const double* raw, Py_ssize_t j,
                            Py_ssize_t d) noexcept nogil:
    """Return the part of residual j that the earlier residuals leave unexplained."""
    cdef Py_ssize_t k
    cdef double noise = y[j] - raw[j]
    for k in range(j):
        noise -= raw[first_slope(j, d) + k] * (y[k] - raw[k])
    return noise
