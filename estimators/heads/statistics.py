"""Weighted summaries. A weight of 2 always means the same as a repeated row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ..typing import Array, Floats

MAX_DOUBLINGS = 100


def weighted_mean(values: Array, weights: Floats | None) -> Any:
    """Average over rows."""
    return weighted_sum(values, weights) / (len(values) if weights is None else weights.sum())


def weighted_sum(values: Array, weights: Floats | None) -> Any:
    """Add up rows. BLAS is avoided, since its rounding depends on its thread count."""
    if weights is None:
        return np.einsum("i...->...", values, dtype=np.float64)
    return np.einsum("i,i...->...", weights, values)


def weighted_quantile(values: Floats, weights: Floats | None, quantile: float) -> float:
    """Return the least of the values that minimise the pinball loss."""
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))


def prior_weight(weights: Floats | None) -> float:
    """Return the weight of half a row, which stands in for an outcome that was never seen."""
    return 0.5 if weights is None else 0.5 * min(1.0, float(weights.mean()))


def find_zero(slope: Callable[..., float], start: float, *arguments: object) -> float:
    """Walk downhill from `start` to where `slope` changes sign. If it never does, stay."""
    direction = -np.sign(slope(start, *arguments))
    near, was_flat = start, False
    for doublings in range(MAX_DOUBLINGS if direction else 0):
        far = start + direction * 2.0**doublings
        ahead = direction * slope(far, *arguments)
        if ahead > 0:
            return float(brentq(slope, near, far, args=arguments, xtol=1e-15, disp=False))
        if ahead == 0 and was_flat:  # the loss has levelled off, or its slope has underflowed
            break
        near, was_flat = far, ahead == 0
    return start
