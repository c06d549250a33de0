"""The rules whose weights wander over a posterior, on one vector of weights in either precision.

They stand apart from `apply_rule` so that the online kernels, which refuse them, stay small.
"""

from headwood._core.optimizers.rules cimport Rule, blend
from headwood._core.simd cimport inlined
from headwood._core.vectors cimport Vector, filled, larger, positive, root


cdef inline inlined langevin_step(
    const Rule* rule, Vector gradient, Vector noise, Vector* weight, Vector* squares
) noexcept nogil:
    """Take a step of preconditioned SGLD (Li et al. 2016), given standard normal `noise`."""
    squares[0] = blend(squares[0], gradient * gradient, filled(noise, 1 - rule.first_decay))
    cdef Vector size = root(positive(squares[0] + filled(noise, rule.epsilon)))
    cdef Vector rate = filled(noise, rule.rate) / size
    weight[0] += root(rate) * noise - rate * gradient * filled(noise, rule.data_size / 2)


cdef inline inlined track_variance(
    const Rule* rule, Vector gradient, Vector* mean, Vector* variance
) noexcept nogil:
    """Advance the exponentially weighted mean and variance of the gradient."""
    cdef Vector share = filled(gradient, 1 - rule.first_decay), surprise = gradient - mean[0]
    mean[0] = blend(mean[0], gradient, share)
    variance[0] = blend(variance[0], surprise * (gradient - mean[0]), share)


cdef inline Vector variational_rate(const Rule* rule, Vector variance) noexcept nogil:
    """Return the rate at which SGD best matches the posterior (Mandt et al. 2017), up to `rate`.

    That is 2 * batch size / (data size * one row's variance), in which the batch size cancels.
    """
    cdef Vector best = filled(variance, 2 / rule.data_size) / positive(variance)
    return -larger(-best, filled(variance, -rule.rate))
