"""Intervals from raw scores, over their last axis, the draws. Scores may be overwritten."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, pdtr

from ..typing import Floats

N_RATES = 250  # evenly ranked draws, that stand for all in a mixture of Poisson distributions
MAX_LOG_COUNT = 35.0  # counts beyond this are too large to bisect in float64


def central_interval(
    values: Floats, coverage: float, link: Callable[[Floats], Floats] = np.asarray
) -> Floats:
    """Return the ends of the equal-tailed interval of a rising `link`, along a new last axis.

    This is `np.quantile`, which is several times slower: NumPy selects with vector instructions
    only for one rank at a time.
    """
    last, ends = values.shape[-1] - 1, []
    for level in _tails(coverage):
        rank = min(int(level * last), last - 1)
        values.partition(rank)
        low, high = link(values[..., rank]), link(values[..., rank + 1 :].min(axis=-1))
        ends.append(low + (level * last - rank) * (high - low))
    return np.stack(ends, axis=-1)


def fewer_draws(coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """Return two draws for each weight, under which every score keeps its mean and variance."""
    draws = np.dstack([coef, intercept])
    mean = draws.mean(axis=0)
    roots = np.asarray(np.linalg.qr((draws - mean).swapaxes(0, 1), mode="r")).swapaxes(0, 1)
    few = mean + np.concatenate([roots, -roots]) * np.sqrt(len(roots) / len(draws))
    return few[..., :-1], few[..., -1]


def noise_multiple(noise: Floats, coverage: float) -> float:
    """Return the half width, in deviations, of the interval of a normal with an uncertain scale."""
    scales, tail = noise / noise.max(), _tails(coverage)[0]
    low, high = -ndtri(tail) * scales.min() / 2, -ndtri(tail) * 2
    width = brentq(lambda width: ndtr(-width / scales).mean() - tail, low, high)
    return float(width / np.sqrt(np.mean(scales**2)))


def count_interval(scores: Floats, coverage: float) -> Floats:
    """Return the equal-tailed interval of a Poisson count whose log rate has these draws."""
    scores.sort(axis=-1)
    ranks = ((np.arange(N_RATES) + 0.5) / N_RATES * scores.shape[-1]).astype(np.intp)
    rates = np.exp(np.minimum(scores[..., ranks], MAX_LOG_COUNT)).reshape(-1, N_RATES)
    ends = [_count_quantile(rates, level) for level in _tails(coverage)]
    return np.stack(ends, axis=-1).reshape(*scores.shape[:-1], 2)


def _count_quantile(rates: Floats, level: float) -> Floats:
    """Bisect, keeping the mixture's distribution function below `level` at `low` only."""
    reach = abs(ndtri(min(level, 1 - 1e-16))) + 1
    low = np.floor(rates[:, 0] - reach * np.sqrt(rates[:, 0])).clip(min=0) - 1
    high = np.ceil(rates[:, -1] + reach * np.sqrt(rates[:, -1]) + reach**2 / 2)
    while len(rows := np.flatnonzero(high - low > 1)):
        middle = (low[rows] + high[rows]) // 2
        is_short = pdtr(middle[:, np.newaxis], rates[rows]).mean(axis=1) < level
        low[rows[is_short]], high[rows[~is_short]] = middle[is_short], middle[~is_short]
    return np.asarray(high)


def _tails(coverage: float) -> tuple[float, float]:
    return (1 - coverage) / 2, (1 + coverage) / 2
