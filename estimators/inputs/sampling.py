"""The sample of rows that stands for a large table, wherever its rows are kept."""

from collections.abc import Iterator

import numpy as np

from ..typing import Array, Integers

MAX_SAMPLE = 200_000  # rows


def spread_sample(n_rows: int) -> Integers:
    """Take all the rows, or one from each of `MAX_SAMPLE` stretches. The rule needs no seed."""
    if n_rows <= MAX_SAMPLE:
        return np.arange(n_rows)
    bounds = np.arange(MAX_SAMPLE + 1) * n_rows // MAX_SAMPLE
    return bounds[:-1] + np.random.default_rng(0x5A3B1E).integers(np.diff(bounds))


def share_out(rows: Integers, lengths: Array) -> Iterator[Integers]:
    """Yield each block's share of some ascending rows, counted from the block's own first."""
    if len(lengths) == 1:
        return iter([rows])
    stops = np.cumsum(lengths)
    shares = np.split(rows, np.searchsorted(rows, stops[:-1]))
    return (share - first for share, first in zip(shares, stops - lengths, strict=True))
