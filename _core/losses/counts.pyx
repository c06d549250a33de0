"""Negative log likelihoods of single counts."""

from libc.math cimport fabs, floor
from scipy.special.cython_special cimport gammaln, psi

from headwood._core.elementary cimport exp, log1p
from headwood._core.losses.base cimport Block
from headwood._core.losses.distribution cimport Likelihood, positive

cdef double RADIX = 2.0 ** 26  # two counts below this share a double exactly
COUNT_RADIX = RADIX


cdef class Poisson(Likelihood):
    """Output: the log mean."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        return exp(raw[0]) - y[0] * raw[0] + gammaln(y[0] + 1)

    cdef void score(self, Block block, double* gradient, double* information) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_rows):
            information[i] = exp(block.raw[i])
            gradient[i] = information[i] - block.y[i]


cdef class NegativeBinomial(Likelihood):
    """Outputs: the log mean and the log size. The variance is mean + mean**2 / size."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        cdef double mean = exp(raw[0]), size = positive(raw[1])
        cdef double ways = gammaln(y[0] + size) - gammaln(size) - gammaln(y[0] + 1)
        return size * log1p(mean / size) + y[0] * log1p(size / mean) - ways

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        """The size's information has no closed form. This one is right for small and for large
        means, and within a factor of two or so between them.
        """
        cdef double mean = exp(raw[0]), size = positive(raw[1])
        cdef double share = mean / (mean + size), log_zero = -size * log1p(mean / size)
        gradient[0], information[0] = size * (mean - y[0]) / (mean + size), size * share
        gradient[1] = size * (psi(size) - psi(y[0] + size)) - log_zero - gradient[0]
        information[1] = share * share / 2 * size / (size + exp(log_zero))


cdef class Binomial(Likelihood):
    """Output: the logit. The one cell of y is `failures * COUNT_RADIX + successes`."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        cdef double failures = floor(y[0] / RADIX)
        cdef double successes = y[0] - failures * RADIX
        cdef double trials = successes + failures
        cdef double ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)
        cdef double n_unlikely = failures if raw[0] > 0 else successes
        return trials * log1p(exp(-fabs(raw[0]))) + n_unlikely * fabs(raw[0]) - ways

    cdef void score(self, Block block, double* gradient, double* information) noexcept nogil:
        cdef Py_ssize_t i
        cdef double successes, failures, odds, miss
        for i in range(block.n_rows):
            failures, odds = floor(block.y[i] / RADIX), exp(block.raw[i])
            successes, miss = block.y[i] - failures * RADIX, 1 / (1 + odds)
            gradient[i] = failures * (odds * miss) - successes * miss
            information[i] = (successes + failures) * (odds * miss) * miss
