"""How far out a value lies in a frozen SciPy distribution, and the interval that reaches so far.

The measure is the normal deviate with the same tail. The Poisson and the binomial have no spread
to correct, so real counts can lie where tails underflow. Past `FAR`, counts go on in deviations.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...typing import Floats

LEAST_TAIL = 1e-300
FAR = 6.0
TIE = 1e-6  # of a reach: a count whose deviate equals it must stay inside


def deviates(margins: Any, observed: Floats) -> Floats:
    """Return the least reach at which `ends_at` holds each value."""
    is_count = _is_discrete(margins)
    tails = np.minimum(margins.cdf(observed), margins.sf(observed - is_count))
    reach = -ndtri(np.clip(tails, LEAST_TAIL, 0.5))
    if is_count and (is_far := reach > FAR).any():
        low, high = _central(margins, FAR)
        beyond = np.maximum(low - observed, observed - high).clip(min=0)
        reach[is_far] = FAR + beyond[is_far] / _stride(margins)[is_far]
    return np.asarray(reach)


def ends_at(margins: Any, reach: Floats) -> tuple[Floats, Floats]:
    """Return the lower and the upper ends of the central intervals of this reach."""
    if not _is_discrete(margins):
        return _central(margins, reach)
    reach = reach + TIE * (1 + reach)
    low, high = _central(margins, np.minimum(reach, FAR))
    beyond = np.floor(np.maximum(reach - FAR, 0) * _stride(margins))
    least, most = margins.support()
    return np.maximum(low - beyond, least), np.minimum(high + beyond, most)


def _central(margins: Any, reach: Floats | float) -> tuple[Floats, Floats]:
    tail = np.maximum(ndtr(-reach), LEAST_TAIL)
    return margins.ppf(tail), margins.isf(tail)


def _stride(margins: Any) -> Floats:
    """Return the counts to a unit of reach: a deviation, and at least one."""
    return np.asarray(np.fmax(margins.std(), 1.0))


def _is_discrete(margins: Any) -> bool:
    return hasattr(margins.dist, "pmf")
