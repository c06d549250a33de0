"""Numeric stand-ins for categoricals with many levels.

A subset split over thousands of levels can fit any noise. Each level is instead described by its
share of the rows and by the shrunken Newton step of its rows from the baseline. That is a target
mean for the squared error, and it suits any other loss, weights and offset. A training row's own
step comes from the other folds, so that it never sees its own target (Micci-Barreca, 2001;
Prokhorenkova et al., 2018). Pairs of columns are described in the same way where that helps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from .._core.trees import Features, LevelTable, cross_keys
from ..inputs import Schema, Table
from ..record import Record
from ..typing import Array, Floats, Integers, Mask
from .selection import Selected, Selection

FEW_LEVELS = 32  # up to here, a categorical is only split by subsets
N_FOLDS = 5
PRIOR_ROWS = 5  # whose hessian shrinks each level's step
MOST_DIRECTIONS = 8  # of the outputs that get a step each
PAIRED_COLUMNS = 12  # the most telling ones, among which pairs are tried
MOST_PAIRS = 32
TRIAL_ROWS = 50_000
SIGNIFICANT = 3.0  # standard errors by which a pair must explain what single columns leave

Differentiate = Callable[[Selection], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Statistics(Record):
    """What each level, or pair of levels, stands for.

    Attributes
    ----------
    crosses : ndarray of shape (n_crosses, 4)
        A column, a second column or -1, and the radix and base of their keys.
    directions : ndarray of shape (n_outputs, n_directions)
        The combinations of outputs that get a step.
    keys, values : ndarray
        Each key seen in training, and its row: the steps, then its share of the rows.
    """

    crosses: Array
    directions: Floats
    keys: Array
    values: Array

    @classmethod
    def none(cls) -> Self:
        """Return the statistics of a table without such columns."""
        keys = np.empty(0, np.int64)
        return cls(keys.reshape(0, 4), np.empty((0, 0)), keys, np.empty((0, 1), np.float32))

    @property
    def origins(self) -> Integers:
        """The two columns of X behind each derived column; the same twice for a single one."""
        first, second = np.repeat(self.crosses[:, :2], self.values.shape[1], axis=0).T
        return np.column_stack([first, np.where(second < 0, first, second)])

    def derive(self, table: Table, n_threads: int) -> list[Array]:
        """Return the derived columns for new rows."""
        if not len(self.crosses):
            return []
        return list(self._table.look_up(_plain_features(table), n_threads))

    @cached_property
    def _table(self) -> LevelTable:
        return LevelTable(self.crosses, self.keys, self.values)


def has_many_levels(schema: Schema, column: int) -> bool:
    """Tell whether a categorical column gets statistics."""
    return len(schema.levels[column]) > FEW_LEVELS


def plan_statistics(
    train: Selected,
    schema: Schema,
    differentiate: Differentiate,
    may_pair: Callable[[int, int], bool] | None,
    seed: int,
) -> Statistics:
    """Choose the crosses and directions. The result has no keys yet."""
    crosses = [(column, -1) for column in schema.levels if has_many_levels(schema, column)]
    if not crosses:
        return Statistics.none()
    trial = train.thinned(TRIAL_ROWS, list(schema.levels))
    gradient, hessian = differentiate(trial)
    directions = _main_directions(gradient) * (hessian.mean() or 1) / (np.abs(gradient).mean() or 1)
    if may_pair is not None:
        folds = Folds(
            trial, gradient @ directions[:, :1], hessian, deal(np.arange(trial.n_rows), seed)
        )
        crosses += _useful_pairs(folds, schema, may_pair)
    empty = Statistics.none()
    values = np.empty((0, directions.shape[1] + 1), np.float32)
    return Statistics(_number(crosses, schema), directions, empty.keys, values)


def learn_statistics(
    plan: Statistics, train: Selection, differentiate: Differentiate, seed: int, n_threads: int
) -> tuple[Statistics, list[Array]]:
    """Return the statistics, and the table's derived columns: out of fold in the training rows."""
    gradient, hessian = differentiate(train)
    folds = Folds(train, gradient @ plan.directions, hessian, deal(np.arange(train.n_rows), seed))
    tables, out_of_fold = zip(*map(folds.describe, plan.crosses), strict=True)
    statistics = with_tables(plan, tables)
    return statistics, derive_training(statistics, train, out_of_fold, n_threads)


def with_tables(plan: Statistics, tables: Sequence["Tables"]) -> Statistics:
    """Return statistics that have learnt a table for each cross."""
    keys = np.concatenate([table.keys for table in tables])
    lacking = ~np.isin(plan.keys, keys)  # in a warm start, levels that only earlier rows had
    values = np.concatenate([*(table.values[:, -1].T for table in tables), plan.values[lacking]])
    return Statistics(plan.crosses, plan.directions, np.append(keys, plan.keys[lacking]), values)


def derive_training(
    statistics: Statistics, train: Selection, out_of_fold: Sequence[Array], n_threads: int
) -> list[Array]:
    """Return a table's derived columns, given each cross's values for its training rows."""
    own = [column for columns in out_of_fold for column in columns]
    if train.rows is None:
        return own
    derived = statistics.derive(train.table, n_threads)
    for column, values in zip(derived, own, strict=True):
        column[train.rows] = values
    return derived


def deal(numbers: Array, seed: int) -> Integers:
    """Return each row's fold, as a hash of its number."""
    bits = (numbers.astype(np.uint32) + np.uint32(seed)) * np.uint32(0x9E3779B1)
    bits = (bits ^ bits >> 15) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return np.asarray(bits // np.uint32(2**32 // N_FOLDS + 1), dtype=np.intp)


class Tables(NamedTuple):
    """A cross's sorted keys, and their values outside each fold in turn and then over all rows."""

    keys: Array
    values: Array  # (width, N_FOLDS + 1, n_keys)

    def out_of_fold(self, folds: Integers, levels: Integers) -> Array:
        """Return the values of rows in these folds that have these places among the keys."""
        flat = self.values.reshape(len(self.values), -1)
        return flat.take(folds * len(self.keys) + levels, axis=1)


class Tally(NamedTuple):
    """A cross's sorted keys, and their gradients, hessian and count in each fold."""

    keys: Array
    sums: Floats  # (n_directions + 2, N_FOLDS + 1, n_keys); the last fold is empty

    @classmethod
    def merge(cls, tallies: Sequence[Self]) -> Self:
        """Add up the tallies of different rows."""
        keys = np.unique(np.concatenate([tally.keys for tally in tallies]))
        sums = np.zeros((*tallies[0].sums.shape[:2], len(keys)))
        for tally in tallies:
            sums[:, :, np.searchsorted(keys, tally.keys)] += tally.sums
        return cls(keys, sums)

    def tables(self) -> Tables:
        """Turn the sums into steps and shares."""
        *gradients, hessians, counts = self.sums.sum(axis=1, keepdims=True) - self.sums
        n_rows = counts[-1].sum()
        hessians = hessians + PRIOR_ROWS * (hessians[-1].sum() / n_rows or 1)
        # A row does not count itself, as a new row would not have.
        shares = (counts[-1] - (np.arange(N_FOLDS + 1) < N_FOLDS)[:, np.newaxis]) / n_rows
        steps = [-gradient / hessians for gradient in gradients]
        return Tables(self.keys, np.array([*steps, shares], dtype=np.float32))


class Folds:
    """Rows that are dealt into `folds`, with their gradient in each direction."""

    def __init__(
        self, rows: Selection, gradients: Floats, hessian: Floats, folds: Integers
    ) -> None:
        self.features, self.positions = _plain_features(rows.table), rows.positions
        self.gradients, self.hessian = np.ascontiguousarray(gradients.T), hessian.mean(axis=1)
        self.folds = folds

    def tally(self, cross: Array) -> tuple[Tally, Integers]:
        """Return a cross's sums, and each row's place among its keys."""
        keys, levels = _factorise(cross_keys(self.features, cross, self.positions))
        cells, n_cells = self.folds * len(keys) + levels, (N_FOLDS + 1) * len(keys)
        sums = [np.bincount(cells, each, n_cells) for each in (*self.gradients, self.hessian, None)]
        return Tally(keys, np.reshape(sums, (len(sums), -1, len(keys)))), levels

    def describe(self, cross: Array) -> tuple[Tables, Array]:
        """Return a cross's tables, and from them each row's values."""
        tally, levels = self.tally(cross)
        tables = tally.tables()
        return tables, tables.out_of_fold(self.folds, levels)

    def look_up(self, cross: Array, tables: Tables) -> Array:
        """Return each row's values from the tables of these rows and others."""
        keys = cross_keys(self.features, cross, self.positions)
        return tables.out_of_fold(self.folds, np.searchsorted(tables.keys, keys))


def _useful_pairs(
    folds: Folds, schema: Schema, may_pair: Callable[[int, int], bool]
) -> list[tuple[int, int]]:
    """Find the pairs whose steps predict what those of single columns leave unexplained.

    Trees find the interactions of columns with few levels by themselves.
    """

    def steps(crosses: list[tuple[int, int]]) -> Floats:
        found = [folds.describe(cross)[1][0] for cross in _number(crosses, schema)]
        return np.array(found, dtype=np.float64).reshape(len(crosses), len(folds.hessian))

    columns = np.array(list(schema.levels))
    singles = steps([(column, -1) for column in columns])
    telling = np.sort(np.argsort(-_z_scores(singles, -folds.gradients[0]))[:PAIRED_COLUMNS])
    pairs = [
        pair
        for pair in combinations(columns[telling].tolist(), 2)
        if any(has_many_levels(schema, column) for column in pair) and may_pair(*pair)
    ]
    both = np.vstack([-folds.gradients[0], steps(pairs)])
    basis = np.linalg.qr(singles[telling].T)[0]
    both -= both @ basis @ basis.T
    scores = _z_scores(both[1:], both[0])
    return [pairs[i] for i in np.argsort(-scores)[:MOST_PAIRS] if scores[i] > SIGNIFICANT]


def _z_scores(candidates: Floats, target: Floats) -> Floats:
    """Return each candidate's agreement with the target, in robust standard errors."""
    products = candidates * target
    spread = np.linalg.norm(products, axis=1)
    scores: Floats = products.sum(axis=1) / np.where(spread > 0, spread, 1)
    return scores


def _main_directions(gradient: Floats) -> Floats:
    if gradient.shape[1] <= MOST_DIRECTIONS:
        return np.eye(gradient.shape[1])
    scaled = gradient / (np.abs(gradient).max() or 1)
    return np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, ::-1][:, :MOST_DIRECTIONS]


def _number(crosses: list[tuple[int, int]], schema: Schema) -> Array:
    """Give each cross the radix and the base that keep all keys apart."""
    columns = np.array(crosses, dtype=np.int64).reshape(-1, 2)
    n_codes = {-1: 1} | {column: len(levels) + 1 for column, levels in schema.levels.items()}
    radices = np.array([n_codes[second] for _, second in crosses], dtype=np.int64)
    spans = np.array([n_codes[first] for first, _ in crosses], dtype=np.int64) * radices
    return np.column_stack([columns, radices, np.cumsum(spans) - spans])


def _factorise(keys: Array) -> tuple[Array, Integers]:
    """Return the distinct keys and each one's place among them. Dense keys need no sort."""
    lowest = keys.min()
    if keys.max() - lowest > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present: Mask = np.bincount(keys - lowest) > 0
    return np.flatnonzero(present) + lowest, (np.cumsum(present) - 1)[keys - lowest]


def _plain_features(table: Table) -> Features:
    return Features(table.values, table.n_rows, table.n_columns)
