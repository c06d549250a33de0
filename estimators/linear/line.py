"""How much of a Newton step to take, when the whole of it disappoints."""

from collections.abc import Callable

import numpy as np

from .._core.linear import Barrier
from ..typing import Floats
from .rows import Rows


class Line:
    """A shard's loss along the line between two sets of raw scores. It needs no pass over X."""

    def __init__(self, rows: Rows, barrier: Barrier | None, start: Floats, end: Floats) -> None:
        self.y, self.loss, self.raw = rows.y, barrier or rows.loss, start
        self.change = end - start
        self.weighted_change = rows.weigh(self.change)

    def slope(self, length: float) -> float:
        gradient, _ = self.loss.gradient_hessian(self.y, self.raw + length * self.change)
        return float(np.vdot(gradient, self.weighted_change))


def best_length(slope: Callable[[float], float], decrement: float, last_slope: float) -> float:
    """Find where the slope, which runs from `-2 * decrement` to `last_slope`, is nearly zero."""
    low, high = 0.0, 1.0
    low_slope, high_slope = -2 * decrement, last_slope
    for _ in range(60):
        secant = low_slope / (low_slope - high_slope) if 0 < high_slope < np.inf else 0
        length = low + (high - low) * min(max(secant, 0.2), 0.8)
        found = slope(length)
        if -0.4 * decrement <= found <= 0:
            return length
        if found < 0:
            low, low_slope = length, found
        else:
            high, high_slope = length, found
    return low or length
