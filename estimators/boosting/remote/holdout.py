"""Holding rows out by their numbers alone, so that it does not matter who has them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...holdout import class_codes, share_quotas
from ...typing import Array, Integers, Mask
from ..preparation import Split
from ..selection import Selection
from .selection import RemoteSelection, Share

GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Draw:
    """Marks the rows whose rank lies in a range, or all the others.

    The k-th of a class's n rows has the rank (k * stride + shift) % n. That is a permutation, and
    with a stride near the golden section of n, any range of ranks is spread evenly over the rows.

    Attributes
    ----------
    before : dict of ndarray
        For each partition, the rows of each class in the earlier ones.
    counts, strides, shifts, low, high : ndarray
        For each class; without `stratify`, all rows are of one.
    """

    stratify: bool
    before: dict[int, Integers]
    counts: Integers
    strides: Integers
    shifts: Integers
    low: Integers
    high: Integers
    is_inside: bool = True

    def __call__(self, number: int, rows: Selection) -> Mask:
        codes = _codes(rows, self.stratify)
        order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)
        places = np.empty(len(codes), dtype=np.int64)
        places[order] = np.arange(len(codes)) - np.repeat(np.cumsum(counts) - counts, counts)
        places += self.before[number][codes]
        ranks = (places * self.strides[codes] + self.shifts[codes]) % self.counts[codes]
        marks: Mask = ((self.low[codes] <= ranks) & (ranks < self.high[codes])) == self.is_inside
        return marks


def split(rows: RemoteSelection, size: float, seed: int, stratify: bool) -> Split:
    """Hold out as many rows of each class as a local fit would."""
    return _apply(rows, _first_draw(rows, size, seed, stratify))


def folds(rows: RemoteSelection, n_folds: int, size: float, seed: int) -> list[Split]:
    """Hold out one range of ranks after another."""
    draw = _first_draw(rows, size, seed, stratify=False)
    return [
        _apply(rows, replace(draw, low=fold * draw.high, high=(fold + 1) * draw.high))
        for fold in range(min(n_folds, rows.n_rows // int(draw.high[0])))
    ]


def _first_draw(rows: RemoteSelection, size: float, seed: int, stratify: bool) -> Draw:
    answers = rows.link.ask(_count_classes, rows.share, stratify)
    numbers, table = zip(*sorted(pair for own in answers for pair in own), strict=True)
    totals = np.cumsum(table, axis=0)
    before, counts = dict(zip(numbers, totals - table, strict=True)), totals[-1]
    strides = np.array([_stride(count) for count in counts.tolist()])
    shifts = np.random.default_rng(seed).integers(np.maximum(counts, 1))
    return Draw(stratify, before, counts, strides, shifts, 0 * counts, share_quotas(counts, size))


def _apply(rows: RemoteSelection, draw: Draw) -> Split:
    link, sides = rows.link, (replace(draw, is_inside=False), draw)
    chosen = (link.make(Share.select, rows.share, side) for side in sides)
    return Split(*(RemoteSelection(link, parts, rows.n_columns) for parts in chosen))


def _stride(count: int) -> int:
    stride = round(GOLDEN * count)
    while math.gcd(stride, count) != 1:
        stride += 1
    return stride


def _codes(rows: Selection, stratify: bool) -> Array:
    return class_codes(rows.targets) if stratify else np.zeros(rows.n_rows, dtype=np.uint8)


def _count_classes(share: Share, stratify: bool) -> list[tuple[int, list[int]]]:
    n_classes = max(share.joined.targets.shape[1], 2) if stratify else 1
    return [
        (number, np.bincount(_codes(rows, stratify), minlength=n_classes).tolist())
        for number, rows in share.parts.items()
    ]
