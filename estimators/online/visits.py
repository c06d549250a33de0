"""Which rows a pass visits, in what order and with what weights."""

from typing import NamedTuple

import numpy as np

from .._core.online import shuffled
from ..typing import Floats, Integers


class Visits(NamedTuple):
    """Row positions, with a weight for each visit (None: all 1).

    `scored` weighs the visits in the progressive loss, where only a row's first may count.
    """

    rows: Integers
    weights: Floats | None
    scored: Floats | None

    def part(self, start: int, stop: int) -> "Visits":
        """Return a run of the visits."""
        if start == 0 and stop >= len(self.rows):
            return self
        weights, scored = (None if array is None else array[start:stop] for array in self[1:])
        return Visits(self.rows[start:stop], weights, scored)


def each_once(rows: Integers, weights: Floats | None, seeds: tuple[int, int] | None) -> Visits:
    """Visit every row, in a random order if there are seeds."""
    if seeds is not None:
        rows = shuffled(rows, *seeds)
    weights = None if weights is None else weights.take(rows)
    return Visits(rows, weights, weights)


def stratified(visits: Visits, targets: Floats, class_probs: Floats) -> Visits:
    """Draw about as many visits, with the classes spread evenly in the given proportions.

    Each class goes round its own rows as often as it must. Its visits are weighted to stand for
    those rows, so that the expected gradient is that of the true class mix.
    """
    codes = (targets[:, 0] > 0 if targets.shape[1] == 1 else targets.argmax(axis=1))[visits.rows]
    sizes = np.bincount(codes, minlength=len(class_probs))
    shares = np.where(sizes > 0, class_probs, 0.0)
    scale = len(codes) / (shares.sum() or 1.0)
    quotas = np.maximum(np.rint(shares * scale), shares > 0).astype(np.intp)
    classes, turns = _interleave(quotas)
    size, quota = sizes[classes], quotas[classes]
    members = np.argsort(codes, kind="stable")
    drawn = members[(sizes.cumsum() - sizes)[classes] + turns % size]
    weights = size / np.minimum(quota, size)
    if visits.weights is not None:
        weights *= visits.weights[drawn]
    n_draws = (quota - 1 - turns % size) // size + 1  # of each visit's row
    return Visits(visits.rows[drawn], weights / n_draws, weights * (turns < size))


def _interleave(quotas: Integers) -> tuple[Integers, Integers]:
    """Space each class's turns evenly. Return the class at each place, and which turn it is."""
    classes = np.repeat(np.arange(len(quotas)), quotas)
    turns = np.arange(len(classes)) - (quotas.cumsum() - quotas)[classes]
    order = np.argsort((turns + 0.5) / quotas[classes], kind="stable")
    return classes[order], turns[order]
