"""Sample weights."""

import numpy as np

from ..typing import Floats, Weights
from .columns import read_floats


def read_weights(sample_weight: Weights, n_rows: int, name: str = "sample_weight") -> Floats | None:
    """Check weights, and return them as contiguous float64 that may be the caller's own array."""
    if sample_weight is None:
        return None
    weights = read_floats(sample_weight, name)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"{name} must have shape ({n_rows},), one per row, got {weights.shape}.")
    with np.errstate(over="ignore", invalid="ignore"):
        total = weights.sum()
    if not np.isfinite(total):
        raise ValueError(f"{name} contains NaN or infinity, or its sum overflows.")
    if weights.min(initial=0.0) < 0:
        row = weights.argmin()
        raise ValueError(f"{name} must not be negative, got {weights[row]} in row {row}.")
    if total == 0:
        raise ValueError(f"{name} is zero for every row. At least one weight must be positive.")
    return weights
