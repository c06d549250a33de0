"""Putting partitions together: end to end on a worker, or dealt among the workers like cards."""

from collections.abc import Sequence

import numpy as np

from ..inputs import Labelled, Table
from ..inputs.table import Values
from ..typing import Floats, Integers
from .blocks import join_rows
from .cluster import Cluster
from .reading import Dataset

UNLIKE = 0.01  # of a target's variance, that may lie between the partitions


def join(parts: Sequence[Labelled]) -> Labelled:
    """Put partitions end to end. A single one is not copied."""
    if len(parts) == 1:
        return parts[0]
    tables, weights = [part.table for part in parts], None
    if any(part.weights is not None for part in parts):
        weights = join_rows([_weights(part) for part in parts])
    targets, offset = join_rows([p.targets for p in parts]), join_rows([t.offset for t in tables])
    values = _join_values([table.values for table in tables])
    return Labelled(Table(values, len(targets), tables[0].n_columns, offset), targets, weights)


def are_unlike(cluster: Cluster, data: Dataset) -> bool:
    """Tell whether a row's partition says something of its targets, as it does after a sort."""
    weights, means, spreads = np.stack(cluster.collect(_describe, data.parts), axis=1)
    total = np.maximum(weights.sum(axis=0), 1e-300)
    mean = (weights * means).sum(axis=0) / total
    between = (weights * (means - mean) ** 2).sum(axis=0) / total
    variance = between + spreads.sum(axis=0) / total
    # A rare class has little variance to explain, so there a change in its odds is what counts.
    is_indicator = np.isclose(variance, mean * (1 - mean), rtol=1e-6, atol=0)
    chance = (2 * len(weights) + 30) / data.n_rows
    allowed = np.where(is_indicator, np.maximum(4 * variance * UNLIKE, chance), UNLIKE)
    return bool((between > np.minimum(allowed, UNLIKE) * variance).any())


def deal(cluster: Cluster, data: Dataset, n_hands: int) -> Dataset:
    """Return partitions that each have every `n_hands`th row. Dask moves the rows, once."""
    n_hands = min(n_hands, data.n_rows)
    firsts, hands = np.cumsum([0, *data.lengths[:-1]]), []
    for hand in range(n_hands):
        pieces = cluster.map(_piece, data.parts, ((hand - firsts) % n_hands).tolist(), step=n_hands)
        hands.append(cluster.submit(join, pieces))
        cluster.release(pieces)
    cluster.wait(hands)
    return Dataset(hands, [], (data.n_rows - 1 - np.arange(n_hands)) // n_hands + 1)


def _weights(part: Labelled) -> Floats:
    return np.ones(len(part.targets)) if part.weights is None else part.weights


def _join_values(blocks: Sequence[Values]) -> Values:
    if not any(isinstance(block, list) for block in blocks):
        joined: Values = join_rows(blocks)
        return joined
    by_column = [block.T if isinstance(block, np.ndarray) else block for block in blocks]
    return [np.concatenate(pieces) for pieces in zip(*by_column, strict=True)]


def _describe(part: Labelled) -> Floats:
    """Return each target's known weight, mean, and sum of squared deviations."""
    weights = _weights(part)[:, np.newaxis] * ~np.isnan(part.targets)
    targets, total = np.nan_to_num(part.targets), weights.sum(axis=0)
    mean = (weights * targets).sum(axis=0) / np.maximum(total, 1e-300)
    return np.array([total, mean, (weights * (targets - mean) ** 2).sum(axis=0)])


def _piece(part: Labelled, first: int, step: int) -> Labelled:
    rows: Integers = np.flatnonzero(_weights(part))[first::step]
    table, targets, weights = part
    values = table.values
    values = [column[rows] for column in values] if isinstance(values, list) else values[rows]
    offset, weights = (None if array is None else array[rows] for array in (table.offset, weights))
    return Labelled(Table(values, len(rows), table.n_columns, offset), targets[rows], weights)
