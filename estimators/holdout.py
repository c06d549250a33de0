"""Setting rows aside, for early stopping and for tuning thresholds or calibrating."""

import math
from numbers import Integral

import numpy as np

from .inputs import Labelled
from .typing import Array, Floats, Integers


def split_rows(data: Labelled, size: float, seed: int, stratify: bool) -> tuple[Integers, Integers]:
    """Split the rows of non-zero weight at random, just as if the others had been dropped.

    Parameters
    ----------
    data : Labelled
        The rows to split.
    size : float or int
        The fraction, or the number, of rows to hold out.
    seed : int
        Decides which rows those are.
    stratify : bool
        Whether the targets are exclusive classes. Each then gives up its share of rows, but
        never its last one, even if fewer than `size` are held out for it.

    Returns
    -------
    train_rows, held_out_rows : ndarray
        Positions in increasing order. Neither array is empty.
    """
    n_rows = len(data.targets)
    train = np.ones(n_rows, dtype=bool) if data.weights is None else data.weights > 0
    groups = class_codes(data.targets) if stratify else np.zeros(n_rows, dtype=np.uint8)
    n_groups = int(groups.max()) + 1
    counts = np.array([np.count_nonzero(train & (groups == g)) for g in range(n_groups)])
    generator = np.random.default_rng(seed)
    drawn = []
    for group, quota in enumerate(share_quotas(counts, size)):
        rows = np.flatnonzero(train & (groups == group))
        drawn.append(rows[generator.choice(len(rows), quota, replace=False, shuffle=False)])
    held_out = np.sort(np.concatenate(drawn))
    train[held_out] = False
    return np.flatnonzero(train), held_out


def fold_rows(
    data: Labelled, n_folds: int, size: float, seed: int
) -> list[tuple[Integers, Integers]]:
    """Split as `split_rows` does, up to `n_folds` times, and never hold a row out twice."""
    rows = np.arange(len(data.targets)) if data.weights is None else np.flatnonzero(data.weights)
    (length,) = share_quotas(np.array([len(rows)]), size)
    ranks = np.random.default_rng(seed).permutation(len(rows)) // length
    folds = range(min(n_folds, len(rows) // length))
    return [(rows[ranks != fold], rows[ranks == fold]) for fold in folds]


def class_codes(targets: Floats) -> Array:
    """Return the class of each row, given its encoded target."""
    codes = targets[:, 0] > 0 if targets.shape[1] == 1 else targets.argmax(axis=1)
    return codes.astype(np.min_scalar_type(targets.shape[1]))


def share_quotas(counts: Integers, size: float) -> Integers:
    """Share the held-out rows among groups in proportion, by largest remainders."""
    n_rows = int(counts.sum())
    wanted = int(size) if isinstance(size, Integral) else math.ceil(round(size * n_rows, 6))
    spare = np.maximum(counts - 1, 0)
    if not 0 < wanted < n_rows or not spare.any():
        raise ValueError(
            f"Cannot hold out {wanted} of n_samples={n_rows} rows and still train on every "
            "class. Lower validation_fraction, or pass more rows."
        )
    shares = counts * (wanted / n_rows)
    quotas: Integers = np.minimum(shares.astype(np.intp), spare)
    for _ in range(min(wanted, spare.sum()) - quotas.sum()):
        quotas[np.argmax(np.where(quotas < spare, shares - quotas, -np.inf))] += 1
    return quotas
