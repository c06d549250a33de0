"""Weighted summaries. A weight of 2 always means the same as a repeated row."""

import math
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
    if weights is None and values.dtype == bool and values.size == len(values):
        return np.full(values.shape[1:], np.count_nonzero(values), np.float64)[()]
    if weights is None:
        return np.einsum("i...->...", values, dtype=np.float64)
    return np.einsum("i,i...->...", weights, values)


def weighted_quantile(values: Floats, weights: Floats | None, quantile: float) -> float:
    """Return one of the values that minimise the pinball loss. None may be NaN."""
    if weights is None:  # one rank is selected with vector instructions, unlike `quantile`'s four
        rank = max(math.ceil(quantile * len(values)) - 1, 0)
        return float(np.partition(values, rank)[rank])
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))


def prior_weight(weights: Floats | None) -> float:
    """Return the weight of half a row, which stands in for an outcome that was never seen."""
    return 0.5 if weights is None else 0.5 * min(1.0, float(weights.mean()))


def smoothed_mean(counts: Floats, weights: Floats | None) -> Floats:
    """Return each column's mean, with half a row standing in where the column is all zeros."""
    totals = weighted_sum(counts, weights)
    total_weight = len(counts) if weights is None else weights.sum()
    return np.where(totals > 0, totals, prior_weight(weights)) / total_weight


def log_deviation(values: Floats, weights: Floats | None) -> float:
    """Return the log standard deviation. Equal values have only their size to go by."""
    seen = values if weights is None else values[weights > 0]
    if not (unit := np.ptp(seen)):
        return float(np.log(abs(seen[0]) or 1.0))
    residuals = (seen - weighted_mean(values, weights)) / unit
    variance = weighted_mean(residuals**2, None if weights is None else weights[weights > 0])
    return float(np.log(unit) + np.log(variance) / 2)


def effective_rows(n_rows: int, weights: Floats | None) -> float:
    """Return the number of equal rows whose mean would be as precise as the weighted one."""
    return n_rows if weights is None else float(1 / np.square(weights / weights.sum()).sum())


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
