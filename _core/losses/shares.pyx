"""Negative log likelihoods of the Dirichlet family.

The outputs are a logit for each part, whose softmax gives the mean shares, and then the log of
the total concentration. A part's own concentration is its share of that total.
"""

from libc.math cimport INFINITY
from scipy.special.cython_special cimport gammaln, psi

from headwood._core.elementary cimport exp, log
from headwood._core.losses.distribution cimport Likelihood, positive, trigamma

cdef double LEAST_LOG_SHARE = -200  # the square of a concentration must not underflow

cdef struct Parts:
    const double* logits
    Py_ssize_t count
    double log_sum  # of the exponentials of the logits
    double total


cdef inline Parts parts_of(const double* raw, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    cdef double largest = -INFINITY, scaled = 0
    for k in range(count):
        largest = max(largest, raw[k])
    for k in range(count):
        scaled += exp(raw[k] - largest)
    return Parts(raw, count, largest + log(scaled), positive(raw[count]))


cdef inline double share_of(Parts parts, Py_ssize_t k) noexcept nogil:
    return exp(max(parts.logits[k] - parts.log_sum, LEAST_LOG_SHARE))


cdef inline void chain(Parts parts, double* gradient) noexcept nogil:
    """Turn slopes in the log of each part's concentration into slopes in the outputs."""
    cdef Py_ssize_t k
    gradient[parts.count] = 0
    for k in range(parts.count):
        gradient[parts.count] += gradient[k]
    for k in range(parts.count):
        gradient[k] -= share_of(parts, k) * gradient[parts.count]


cdef double dirichlet_value(Parts parts, const double* y) noexcept nogil:
    cdef Py_ssize_t k
    cdef double own, value = -gammaln(parts.total)
    for k in range(parts.count):
        own = parts.total * share_of(parts, k)
        value += gammaln(own) - (own - 1) * log(y[k])
    return value


cdef void dirichlet_score(Parts parts, const double* y, double* gradient,
                          double* information) noexcept nogil:
    cdef Py_ssize_t k
    cdef double own, share, summed = 0, total = parts.total, psi_total = psi(parts.total)
    for k in range(parts.count):
        own = total * share_of(parts, k)
        gradient[k] = own * (psi(own) - psi_total - log(y[k]))
        information[k] = own * own * trigamma(own)
        summed += information[k]
    chain(parts, gradient)
    for k in range(parts.count):
        share = share_of(parts, k)
        information[k] = information[k] * (1 - 2 * share) + share * share * summed
    information[parts.count] = summed - total * total * trigamma(total)


cdef class Dirichlet(Likelihood):
    """y: positive shares that sum to 1."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        return dirichlet_value(parts_of(raw, self.n_outputs - 1), y)

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        dirichlet_score(parts_of(raw, self.n_outputs - 1), y, gradient, information)


cdef class Beta(Likelihood):
    """Two parts, of which the second has the logit 0 and no output. y: both shares."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        cdef double[3] both = [raw[0], 0, raw[1]]
        return dirichlet_value(parts_of(both, 2), y)

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        cdef double[3] both = [raw[0], 0, raw[1]]
        cdef double[3] slopes, bends
        dirichlet_score(parts_of(both, 2), y, slopes, bends)
        gradient[0], gradient[1] = slopes[0], slopes[2]
        information[0], information[1] = bends[0], bends[2]


cdef class DirichletMultinomial(Likelihood):
    """y: the counts, then their sum."""

    cdef double row_value(self, const double* y, const double* raw) noexcept nogil:
        cdef Parts parts = parts_of(raw, self.n_outputs - 1)
        cdef Py_ssize_t k
        cdef double value = log_ways(parts.total, y[parts.count])
        for k in range(parts.count):
            value -= log_ways(parts.total * share_of(parts, k), y[k])
        return value

    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil:
        """The information has no closed form. This is that of a normal with the same moments."""
        cdef Parts parts = parts_of(raw, self.n_outputs - 1)
        cdef Py_ssize_t k
        cdef double share, own, total = parts.total, trials = y[parts.count]
        cdef double common = psi(total + trials) - psi(total)
        for k in range(parts.count):
            share = share_of(parts, k)
            own = total * share
            gradient[k] = own * (common - (psi(own + y[k]) - psi(own) if y[k] else 0))
            information[k] = trials * (1 + total) / (trials + total) * share * (1 - share)
        chain(parts, gradient)
        cdef double leverage = total / (1 + total) * max(trials - 1, 0.0) / (trials + total)
        information[parts.count] = (parts.count - 1) * leverage * leverage / 2


cdef inline double log_ways(double concentration, double count) noexcept nogil:
    """Return the log of the binomial coefficient (concentration + count - 1, count)."""
    if count == 0:
        return 0
    return gammaln(concentration + count) - gammaln(concentration) - gammaln(count + 1)
