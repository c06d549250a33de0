"""One table from several that began as copies of it, and have since learnt from different rows.

A column takes the mean state of the workers that touched it. The sum of their moves would
overshoot in a common column, and the mean over all workers would hardly move a rare one. Weights,
accumulators and momentum are all averaged alike, so they stay in step with one another.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..typing import Array, Floats, Integers
from .weights import CELL_FIELDS, TRACK_FIELDS, Method, WeightTable

WEIGHT, FIRST, SECOND, AVERAGE, CLOCK, _, STEPS, _ = range(len(CELL_FIELDS))
TRACK = {name: place for place, name in enumerate(TRACK_FIELDS)}
LEVELS = [TRACK[name] for name in ("pull", "stiffness", "factor", "reach")]  # the others are sums


class Branch(NamedTuple):
    """A worker's copy of some `columns` after `n_visits` visits, with no upkeep left to do."""

    columns: Integers
    cells: Array
    tracks: Floats
    n_visits: int


def merge(table: WeightTable, branches: Sequence[Branch]) -> None:
    """Take the branches into the table that they came from."""
    method, start = table.method, table.tracks.copy()
    tracks = _merge_tracks(start, branches)
    union = _Union(branches)
    states = [branch.cells[:, :, :CLOCK].astype(np.float64) for branch in branches]
    if method.is_scaled:
        _share_scales(union, states)
    if method.average:
        for state, branch in zip(states, branches, strict=True):
            state[:, :, AVERAGE] *= _filled(method, tracks) / _filled(method, branch.tracks)
    merged = union.mean(states)
    if method.rule.kind == "ftrl":
        _merge_leaders(table, union, branches, tracks, merged)
    table.cells[union.columns, :, :CLOCK] = merged
    if table.cells.shape[2] > CLOCK:
        _stamp(table, union, branches, tracks)
    table.tracks[:] = tracks


class _Union:
    """The columns of all the branches, and the `places` of each one's among them."""

    def __init__(self, branches: Sequence[Branch]) -> None:
        every = np.concatenate([branch.columns for branch in branches])
        self.columns, places = np.unique(every, return_inverse=True)
        self.places = np.split(places, np.cumsum([len(b.columns) for b in branches[:-1]]))
        self.visits = [float(branch.n_visits) for branch in branches]
        self.counts = np.bincount(places)
        self.summed_visits = np.bincount(places, np.repeat(self.visits, [*map(len, self.places)]))

    def total(self, values: Sequence[Array]) -> Floats:
        result = np.zeros((len(self.columns), *values[0].shape[1:]))
        for places, own in zip(self.places, values, strict=True):
            result[places] += own
        return result

    def mean(self, values: Sequence[Array]) -> Floats:
        total = self.total([own * visits for own, visits in zip(values, self.visits, strict=True)])
        mean: Floats = (total.T / self.summed_visits).T
        return mean


def _merge_tracks(start: Floats, branches: Sequence[Branch]) -> Floats:
    ends = np.array([branch.tracks for branch in branches])
    tracks: Floats = start + (ends - start).sum(axis=0)
    visits = [branch.n_visits for branch in branches]
    tracks[:, LEVELS] = np.average(ends[:, :, LEVELS], axis=0, weights=visits)
    tracks[:, [TRACK["stale_rows"], TRACK["stale_squares"]]] = 0  # the next step refreshes the pace
    return tracks


def _share_scales(union: _Union, states: Sequence[Floats]) -> None:
    """Raise each column's scale to the largest that any worker has seen, as `rescale` would."""
    scales = np.zeros((len(union.columns), states[0].shape[1]))
    for places, state in zip(union.places, states, strict=True):
        scales[places] = np.maximum(scales[places], state[:, :, SECOND])
    for places, state in zip(union.places, states, strict=True):
        ratio = state[:, :, SECOND] / np.maximum(scales[places], 1e-300)
        state *= np.stack([ratio, ratio**2, np.ones_like(ratio), ratio], axis=2)
        state[:, :, SECOND] = scales[places]


def _filled(method: Method, tracks: Floats) -> Floats:
    """Return the share of a moving average that steps have filled, since it starts at zero."""
    filled: Floats = 1 - method.average ** np.maximum(tracks[:, TRACK["n_steps"]], 1)
    return filled


def _merge_leaders(
    table: WeightTable, union: _Union, branches: Sequence[Branch], tracks: Floats, merged: Floats
) -> None:
    """Give FTRL's linear term the share of the penalties that goes with its share of the rows.

    Where a weight is at zero, that term is a sum of gradients that must outgrow l1, so the workers'
    gains add up. Elsewhere it is a mean, and is moved so that the weight keeps its place under
    penalties that have grown with the rows of all workers.
    """
    method, before = table.method, table.cells[union.columns, :, SECOND].astype(np.float64)
    is_penalised = (union.columns < table.n_columns)[:, np.newaxis]
    repeats, weights = _repeats(tracks), merged[:, :, WEIGHT]
    own = [np.broadcast_to(_repeats(b.tracks), b.cells.shape[:2]) for b in branches]
    slopes = (method.l1 * np.sign(weights) + method.l2 * weights) * is_penalised
    moved = merged[:, :, SECOND] - (repeats - union.mean(own)) * slopes
    counts = union.counts[:, np.newaxis]
    summed = union.total([b.cells[:, :, SECOND] for b in branches]) - (counts - 1) * before
    touches_zero = union.total([branch.cells[:, :, WEIGHT] == 0 for branch in branches]) > 0
    merged[:, :, SECOND] = linear = np.where(touches_zero | (counts == 1), summed, moved)
    weights[np.abs(linear) < (method.rule.l1 + repeats * method.l1) * is_penalised] = 0


def _repeats(tracks: Floats) -> Floats:
    summed, distinct = tracks[:, TRACK["summed_weight"]], tracks[:, TRACK["distinct_weight"]]
    repeats: Floats = summed / np.maximum(distinct, 1e-300)
    return repeats


def _stamp(table: WeightTable, union: _Union, branches: Sequence[Branch], tracks: Floats) -> None:
    """Date the merged cells. They still owe the penalty of the workers that did not touch them."""
    start, end = table.tracks[:, TRACK["clock"]], tracks[:, TRACK["clock"]]
    paid = [
        np.broadcast_to(b.tracks[:, TRACK["clock"]] - start, b.cells.shape[:2]) for b in branches
    ]
    owed = np.maximum(end - start - union.total(paid), 0) / union.counts[:, np.newaxis]
    for place, time in (CLOCK, end - owed), (STEPS, tracks[:, TRACK["n_steps"]]):
        table.cells[union.columns, :, place] = high = time.astype(np.float32)
        table.cells[union.columns, :, place + 1] = time - high
