"""What the negative log likelihoods share.

Each output is one parameter of a distribution. So that y has the shape of the raw scores, a row
of y holds the observation first and then padding, and a row's loss is written to its first cell.
"""

from headwood._core.elementary cimport clip, exp
from headwood._core.losses.base cimport Block, Loss


cdef class Likelihood(Loss):
    cdef const double[::1] lowest, highest  # of each spread; infinite for the other outputs
    cdef bint has_link  # whether those others are logarithms or logits, not in the unit of y

    # What a distribution defines: these two, or `values` and `score` to work on whole blocks.
    cdef double row_value(self, const double* y, const double* raw) noexcept nogil
    cdef void row_score(self, const double* y, const double* raw, double* gradient,
                        double* information) noexcept nogil

    cdef void steer(self, Block block, double* gradient, double* hessian) noexcept nogil


cdef inline double positive(double raw) noexcept nogil:
    """Return a parameter without a unit, in the range where log-gamma differences keep digits."""
    return exp(clip(raw, -20, 20))


cdef inline double trigamma(double x) noexcept nogil:
    """Six steps of the recurrence, then the asymptotic series. SciPy has none for Cython."""
    cdef double total = 0
    for _ in range(6):
        total += 1 / (x * x)
        x += 1
    cdef double q = 1 / (x * x)
    cdef double series = 1 / 6.0 - q * (1 / 30.0 - q * (1 / 42.0 - q * (1 / 30.0 - q * (5 / 66.0))))
    return total + q / 2 + (1 + q * series) / x
