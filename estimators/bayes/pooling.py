"""The prior of a categorical with many levels, learnt from how far its levels differ.

With few rows for each level, a prior that is wide enough for any effect would fit noise. Here the
mode and the priors are found in turn, as for a mixed model (Breslow and Clayton, 1993).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from .._core.losses import SquaredError
from ..typing import Floats, Integers
from .gaussian import at_mean_noise
from .posterior import Posterior, sdca_mode
from .run import Run
from .standard import scale_columns

N_ROUNDS = 5
FIRST_FACTOR = 0.1
FACTORS = np.geomspace(1e-4, 1, 161)
NOISE_RANGE = (1e-4, 1.0)  # in deviations of y


def pooling_factors(posterior: Posterior, groups: Sequence[Integers], run: Run) -> Floats:
    """Return a factor of at most 1 for each column's prior deviation. Each group shares one."""
    factors, noise, mode = np.ones(posterior.X.shape[1]), 1.0, posterior.mean
    factors[np.concatenate(groups)] = FIRST_FACTOR
    for _ in range(N_ROUNDS):
        given = replace(posterior, X=scale_columns(posterior.X, factors))
        given = at_mean_noise(given, np.array(noise))
        mode = sdca_mode(given, mode, run.seed())
        gradient, hessian = given.derivatives(mode)
        information = (given.X * given.X).T @ (hessian * given.weights[:, np.newaxis])
        if isinstance(posterior.loss, SquaredError):
            n_free = max(posterior.weights.sum() - (information / (1 + information)).sum(), 1.0)
            misfit = posterior.weights @ gradient[:, 0] ** 2
            noise = float(np.clip(np.sqrt(misfit / n_free), *NOISE_RANGE))
        by_column = mode.reshape(information.shape).copy()
        for group in groups:
            old, seen = factors[group[0]], information[group]
            factors[group] = new = _factor(by_column[group] * (1 + seen) / old, seen / old**2)
            by_column[group] *= old / new
        mode = by_column.ravel()
    return factors


def _factor(pulls: Floats, information: Floats) -> float:
    """Return the posterior mean of the effects' deviation, under a flat prior.

    An effect's log likelihood is taken to be `pull * effect - information * effect**2 / 2`.
    """
    heights = np.log(FACTORS)
    for place, factor in enumerate(FACTORS):
        ratios = 1 + information * factor**2
        heights[place] += ((pulls * factor) ** 2 / ratios - np.log(ratios)).sum() / 2
    return float(softmax(heights) @ FACTORS)
