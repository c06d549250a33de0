"""Summaries of raw scores over their last axis, the draws. They may overwrite the scores."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, pdtr

from ..heads.links import MAX_EXPONENT
from ..typing import Floats

N_RATES = 250  # evenly ranked draws, that stand for all in a mixture of Poisson distributions
MAX_LOG_COUNT = 35.0  # counts beyond this are too large to bisect in float64


def mean_log_odds(scores: Floats) -> Floats:
    """Return the log odds of the mean probability. Neither chance is taken from 1."""
    odds = np.exp(scores.clip(-MAX_EXPONENT, MAX_EXPONENT, out=scores), out=scores)
    against = 1 / (1 + odds)
    return np.asarray(np.log(np.vecdot(odds, against)) - np.log(against.sum(axis=-1)))


def class_chances(scores: Floats) -> Floats:
    """Return the softmax over the outputs, in each draw."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores.clip(-MAX_EXPONENT, out=scores), out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def log_mean_exp(scores: Floats) -> Floats:
    largest = scores.max(axis=-1)
    scores -= largest[..., np.newaxis]
    return np.asarray(largest + np.log(np.exp(scores, out=scores).mean(axis=-1)))


def central_interval(values: Floats, coverage: float) -> Floats:
    """Return the ends of the equal-tailed interval along a new last axis."""
    return np.moveaxis(np.quantile(values, _tails(coverage), axis=-1, overwrite_input=True), 0, -1)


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
