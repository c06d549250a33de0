"""Maximum likelihood for a few numbers: the best constant, and the correction of the spreads."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

from ..._core.losses import Loss
from ...typing import Floats
from ..base import Head
from ..statistics import effective_rows, weighted_mean

Limits = tuple[Floats, Floats]

LONGEST_SEARCH = 30.0  # in units of information; outcomes that never occur would go on for ever
SLOPE_PRIOR = 10.0  # the precision of the belief that a spread's slope is 1
MOST_SLOPE = 2.0


def best_constant(
    loss: Loss, targets: Floats, weights: Floats | None, base: Floats, start: Floats, limits: Limits
) -> Floats:
    """Return what to add to `base`. The search is in units of information, not in those of y."""
    start = np.clip(start, *limits)
    gradient, information = (
        weighted_mean(cells, weights) for cells in loss.gradient_hessian(targets, base + start)
    )
    units = np.where(information > 0, information, 1.0) ** -0.5
    if np.abs(gradient * units).max() < 1e-6:  # the moments gave the answer
        return start
    first = weighted_mean(loss.pointwise(targets, base + start), weights)

    def objective(steps: Floats) -> tuple[float, Floats]:
        raw = base + (start + steps * units)
        slope = weighted_mean(loss.gradient_hessian(targets, raw)[0], weights)
        return weighted_mean(loss.pointwise(targets, raw), weights) - first, slope * units

    low, high = (np.clip((end - start) / units, -LONGEST_SEARCH, LONGEST_SEARCH) for end in limits)
    return np.asarray(start + _minimise(objective, low, high) * units)


def best_correction(
    head: Head, targets: Floats, weights: Floats | None, raw: Floats, spreads: slice, limits: Limits
) -> tuple[Floats, Floats]:
    """Return the slopes and shifts of all outputs. Only those of the spreads are searched.

    A slope under 1 takes back differences between rows that were noise.
    """
    slopes, shifts = np.ones(raw.shape[1]), np.zeros(raw.shape[1])
    centres = weighted_mean(raw[:, spreads], weights)
    if not len(centres):
        return slopes, shifts
    scores, deviations = raw.copy(), raw[:, spreads] - centres
    prior = SLOPE_PRIOR / effective_rows(len(raw), weights)
    first = head.mean_loss(targets, raw, weights)

    def objective(steps: Floats) -> tuple[float, Floats]:
        shift, tilt = steps.reshape(2, -1)
        scores[:, spreads] = raw[:, spreads] + shift + tilt * deviations
        gradient = head.derivatives(targets, scores)[0][:, spreads]
        slope = weighted_mean(np.hstack([gradient, gradient * deviations]), weights)
        value = head.mean_loss(targets, scores, weights) - first + prior / 2 * (tilt**2).sum()
        return value, slope + np.append(0 * shift, prior * tilt)

    ones = np.ones_like(centres)
    low = np.append(np.minimum(limits[0][spreads] - centres, 0), -ones)
    high = np.append(np.maximum(limits[1][spreads] - centres, 0), (MOST_SLOPE - 1) * ones)
    shift, tilt = _minimise(objective, low, high).reshape(2, -1)
    slopes[spreads], shifts[spreads] = 1 + tilt, shift - tilt * centres
    return slopes, shifts


def _minimise(
    objective: Callable[[Floats], tuple[float, Floats]], low: Floats, high: Floats
) -> Floats:
    found = minimize(
        objective,
        np.zeros(len(low)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(low, high),
        options={"gtol": 1e-6, "ftol": 1e-13, "maxiter": 100},
    )
    return np.asarray(found.x)
