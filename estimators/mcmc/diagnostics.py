"""Split R-hat and effective sample size, on ranks, as in Vehtari et al. 2021."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.special import ndtri

from ..inputs.columns import read_floats
from ..typing import Floats

MIN_DRAWS = 4  # two in each half of a chain
BLOCK = 1 << 17  # draws that are diagnosed at a time


def split_r_hat(draws: ArrayLike) -> Floats:
    """Compare the halves of all chains in location and in spread. Near 1 means that they agree.

    Parameters
    ----------
    draws : array-like of shape (n_chains, n_draws, ...)

    Returns
    -------
    ndarray of shape (...)
        A quantity that never varies gets 1.
    """
    return _for_each_quantity(_folded_r_hat, draws)


def effective_sample_size(draws: ArrayLike) -> Floats:
    """Estimate how many independent draws would locate the bulk of each quantity as well.

    Parameters
    ----------
    draws : array-like of shape (n_chains, n_draws, ...)

    Returns
    -------
    ndarray of shape (...)
        A quantity that never varies gets the number of draws.
    """
    return _for_each_quantity(_bulk_size, draws)


def _for_each_quantity(statistic: Callable[[Floats], Floats], draws: ArrayLike) -> Floats:
    """Apply a statistic to arrays of shape (quantity, half of a chain, draw)."""
    values = read_floats(draws, "draws")
    if values.ndim < 2 or not len(values) or values.shape[1] < MIN_DRAWS:
        raise ValueError(
            f"draws must have shape (n_chains, n_draws, ...) with at least {MIN_DRAWS} draws, "
            f"got {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("draws contains NaN or infinity.")
    n_chains, n_draws = values.shape[:2]
    quantities = values.reshape(n_chains, n_draws, -1).transpose(2, 0, 1)
    out, half = np.empty(len(quantities)), n_draws // 2
    step = max(1, BLOCK // (n_chains * n_draws))
    for start in range(0, len(out), step):
        block = quantities[start : start + step]
        halves = np.concatenate([block[..., :half], block[..., -half:]], axis=1)
        out[start : start + step] = statistic(np.ascontiguousarray(halves))
    return out.reshape(values.shape[2:])


def _normal_scores(halves: Floats) -> Floats:
    """Replace draws by the normal quantiles of their ranks. Ties share their mean rank."""
    pooled = halves.reshape(len(halves), -1)
    count = pooled.shape[1]
    order = (pooled.argsort(axis=1) + count * np.arange(len(pooled))[:, np.newaxis]).ravel()
    ordered = pooled.ravel()[order]
    is_first = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    is_first[::count] = True
    firsts = np.flatnonzero(is_first)
    lengths = np.diff(firsts, append=len(order))
    # Mean ranks are whole or half numbers, so one short table holds all their scores.
    table = ndtri((np.arange(1, count + 0.5, 0.5) - 3 / 8) / (count + 1 / 4))
    scores = np.empty(len(order))
    scores[order] = table[2 * (firsts % count) + lengths - 1].repeat(lengths)
    return scores.reshape(halves.shape)


def _variances(scores: Floats) -> tuple[Floats, Floats]:
    """Return the variance within the halves, and the estimate that adds the one between them."""
    within = scores.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / scores.shape[2]) + scores.mean(axis=2).var(axis=1, ddof=1)


def _folded_r_hat(halves: Floats) -> Floats:
    distances = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    return np.asarray(np.maximum(*(_r_hat(_normal_scores(part)) for part in (halves, distances))))


def _r_hat(scores: Floats) -> Floats:
    within, total = _variances(scores)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(total > 0, np.sqrt(total / within), 1.0)


def _bulk_size(halves: Floats) -> Floats:
    """Sum the correlations in pairs of lags, while the pairs are positive and fall (Geyer)."""
    scores, length, count = _normal_scores(halves), halves.shape[2], halves[0].size
    within, total = (variance[:, np.newaxis] for variance in _variances(scores))
    padded = fft.next_fast_len(2 * length, real=True)
    spectra = fft.rfft(scores - scores.mean(axis=2, keepdims=True), padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariances = fft.irfft(power, padded)[:, : length - length % 2] / length
    correlations = 1 - (within - covariances) / np.where(total > 0, total, 1.0)
    correlations[:, 0] = 1
    pairs = np.minimum.accumulate(correlations[:, ::2] + correlations[:, 1::2], axis=1)
    time = np.maximum(2 * np.maximum(pairs, 0).sum(axis=1) - 1, 1 / np.log10(max(count, 10)))
    return np.asarray(np.where(total[:, 0] > 0, count / time, count))
