"""One table from several that began as copies of it, and have since learnt from different rows.

A column takes the mean state of the workers that touched it. The sum of their moves would
overshoot in a common column, and the mean over all workers would hardly move a rare one. Weights,
accumulators and momentum are all averaged alike, so they stay in step with one another.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..typing import Array, Floats, Integers
from .weights import TRACK_FIELDS, Method, WeightTable

WEIGHT, FIRST, SECOND, AVERAGE, CLOCK = range(5)  # places in a cell; the stamps start at the last
TRACK = {name: place for place, name in enumerate(TRACK_FIELDS)}
LEVELS = [TRACK[name] for name in ("pull", "stiffness", "factor", "reach")]  # the others are sums
PROGRESS = 0.9  # twice the default rate: a share of the way, per unit of accumulator's root


class Branch(NamedTuple):
    """A worker's copy of some `columns` after `n_visits` visits: settled, so without stamps."""

    columns: Integers
    cells: Array
    tracks: Floats
    n_visits: int


def merge(table: WeightTable, branches: Sequence[Branch]) -> None:
    """Take the branches into the table that they came from."""
    method, start = table.method, table.tracks.copy()
    tracks = _merge_tracks(start, branches)
    union = _Union(branches)
    states = [branch.cells.astype(np.float64) for branch in branches]
    if method.average:
        for state, branch in zip(states, branches, strict=True):
            state[:, :, AVERAGE] *= _filled(method, tracks) / _filled(method, branch.tracks)
    if method.is_scaled:
        _share_scales(union, states)
    merged, gains = union.mean(states), np.ones((len(union.columns), len(tracks)))
    rare = np.flatnonzero((union.counts > 1) & (union.counts < len(branches)))
    if method.is_scaled and len(rare):
        columns, counts = union.columns[rare], union.counts[rare, np.newaxis]
        merged[rare], gains[rare] = _go_further(table, columns, counts, merged[rare], tracks)
    if method.rule.kind == "ftrl":
        _merge_leaders(table, union, branches, tracks, merged)
    if table.cells.shape[2] > CLOCK:
        merged = np.concatenate([merged, _stamps(table, union, branches, tracks, gains)], axis=2)
    table.cells[union.columns], table.tracks[:] = merged.astype(np.float32), tracks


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
            result[places] = result.take(places, axis=0) + own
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
    """Give each column the largest scale that any worker has seen."""
    scales = np.zeros((len(union.columns), states[0].shape[1]))
    for places, state in zip(union.places, states, strict=True):
        scales[places] = np.maximum(scales.take(places, axis=0), state[:, :, SECOND])
    for places, state in zip(union.places, states, strict=True):
        _rescale(state, scales.take(places, axis=0))


def _rescale(state: Floats, scales: Floats) -> None:
    """Raise the columns' scales, as `rescale` in the kernel does."""
    grown = np.nonzero(state[:, :, SECOND] < scales)
    ratio = state[:, :, SECOND][grown] / scales[grown]
    state[grown] *= np.stack([ratio, ratio**2, ratio, ratio], axis=1)
    state[:, :, SECOND] = scales


def _go_further(
    table: WeightTable, columns: Integers, counts: Integers, mean: Floats, tracks: Floats
) -> tuple[Floats, Floats]:
    """Lengthen the default method's mean move in rare columns. Return the cells, and the factors.

    In a column that some worker never met, the `counts` others have each gone only a share of the
    way, which the growth of its accumulator tells. One after another they would leave the
    remainder to the power of their number, and the merged move goes as far.
    """
    cells = table.cells[np.append(columns, table.n_columns)]
    before = WeightTable.holding(cells, table.tracks, table.method)
    before.learner.settle()
    start = before.cells[: len(columns), :, :CLOCK].astype(np.float64)
    _rescale(start, mean[:, :, SECOND])
    roots = np.sqrt([state[:, :, FIRST] + table.method.rule.head_start for state in (start, mean)])
    norms = np.sqrt(tracks[:, TRACK["norms"]] / np.maximum(tracks[:, TRACK["n_measured"]], 1))
    shares = np.clip(PROGRESS * norms * (roots[1] - roots[0]), 1e-6, 1)
    gains = np.where(mean[:, :, WEIGHT] == 0, 1, (1 - (1 - shares) ** counts) / shares)
    for slot in WEIGHT, FIRST:
        mean[:, :, slot] += (gains - 1) * (mean[:, :, slot] - start[:, :, slot])
    return mean, gains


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
    own = [_for_each_cell(branch, _repeats(branch.tracks)) for branch in branches]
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


def _stamps(
    table: WeightTable, union: _Union, branches: Sequence[Branch], tracks: Floats, gains: Floats
) -> Floats:
    """Return the stamps of merged cells, which owe the penalty of workers that missed them."""
    start, end = table.tracks[:, TRACK["clock"]], tracks[:, TRACK["clock"]]
    paid = union.total([_for_each_cell(b, b.tracks[:, TRACK["clock"]] - start) for b in branches])
    owed = np.maximum(end - start - paid, 0) * gains / union.counts[:, np.newaxis]
    times = np.broadcast_arrays(end - owed, tracks[:, TRACK["n_steps"]])
    return np.stack([half for time in times for half in _split(time)], axis=2)


def _split(time: Floats) -> tuple[Array, Floats]:
    high = time.astype(np.float32)
    return high, time - high


def _for_each_cell(branch: Branch, by_output: Floats) -> Floats:
    return np.broadcast_to(by_output, branch.cells.shape[:2])
