"""Numeric stand-ins for categoricals with many levels.

A subset split over thousands of levels can fit any noise. Each level is instead described by its
share of the rows and by the shrunken Newton step of its rows from the baseline. That is a target
mean for the squared error, and it suits any other loss, weights and offset. A training row's own
step comes from the other folds, so that it never sees its own target (Micci-Barreca, 2001;
Prokhorenkova et al., 2018). Pairs of columns are described in the same way where that helps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from .._core.trees import Features, LevelTable, cross_keys
from ..inputs import Schema, Table
from ..record import Record
from ..typing import Array, Floats, Integers, Mask
from .selection import Selection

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
    train: Selection,
    schema: Schema,
    differentiate: Differentiate,
    may_pair: Callable[[int, int], bool] | None,
    seed: int,
) -> Statistics:
    """Choose the crosses and directions. The result has no keys yet."""
    crosses = [(column, -1) for column in schema.levels if has_many_levels(schema, column)]
    if not crosses:
        return Statistics.none()
    trial = train.thinned(TRIAL_ROWS)
    gradient, hessian = differentiate(trial)
    directions = _main_directions(gradient) * (hessian.mean() or 1) / (np.abs(gradient).mean() or 1)
    if may_pair is not None:
        folds = _Folds(trial, gradient @ directions[:, :1], hessian, seed)
        crosses += _useful_pairs(folds, schema, may_pair)
    empty = Statistics.none()
    values = np.empty((0, directions.shape[1] + 1), np.float32)
    return Statistics(_number(crosses, schema), directions, empty.keys, values)


def learn_statistics(
    plan: Statistics, train: Selection, differentiate: Differentiate, seed: int, n_threads: int
) -> tuple[Statistics, list[Array]]:
    """Return the statistics, and the table's derived columns: out of fold in the training rows."""
    if not len(plan.crosses):
        return plan, []
    gradient, hessian = differentiate(train)
    folds = _Folds(train, gradient @ plan.directions, hessian, seed)
    found = [folds.describe(cross) for cross in plan.crosses]
    keys = np.concatenate([part.keys for part in found])
    lacking = ~np.isin(plan.keys, keys)  # in a warm start, levels that only earlier rows had
    keys = np.concatenate([keys, plan.keys[lacking]])
    values = np.concatenate([*(part.values for part in found), plan.values[lacking]])
    statistics = Statistics(plan.crosses, plan.directions, keys, values)
    out_of_fold = [column for part in found for column in part.out_of_fold]
    if train.rows is None:
        return statistics, out_of_fold
    derived = statistics.derive(train.table, n_threads)
    for column, own in zip(derived, out_of_fold, strict=True):
        column[train.rows] = own
    return statistics, derived


class _Description(NamedTuple):
    keys: Array
    values: Array  # (n_keys, width)
    out_of_fold: Array  # (width, n_rows)


class _Folds:
    """Rows dealt into folds at random, with their gradient in each direction."""

    def __init__(self, rows: Selection, gradients: Floats, hessian: Floats, seed: int) -> None:
        self.features, self.positions = _plain_features(rows.table), rows.positions
        self.gradients, self.hessian = np.ascontiguousarray(gradients.T), hessian.mean(axis=1)
        self.prior = PRIOR_ROWS * (self.hessian.mean() or 1)
        self.folds = np.random.default_rng(seed).integers(N_FOLDS, size=rows.n_rows)

    def describe(self, cross: Array) -> _Description:
        keys, levels = _factorise(cross_keys(self.features, cross, self.positions))
        cells = self.folds * len(keys) + levels

        def sums(values: Floats | None) -> Floats:
            """Sum by level, outside each fold in turn and then over all rows."""
            inside = np.bincount(cells, values, (N_FOLDS + 1) * len(keys)).reshape(-1, len(keys))
            return np.asarray(inside.sum(axis=0) - inside)

        hessians = sums(self.hessian) + self.prior
        steps = [-sums(gradient) / hessians for gradient in self.gradients]
        # A row does not count itself, as a new row would not have.
        counts = sums(None)[-1] - (np.arange(N_FOLDS + 1) < N_FOLDS)[:, np.newaxis]
        tables = np.array([*steps, counts / len(levels)], dtype=np.float32)
        return _Description(keys, tables[:, -1].T, tables.reshape(len(tables), -1).take(cells, 1))


def _useful_pairs(
    folds: _Folds, schema: Schema, may_pair: Callable[[int, int], bool]
) -> list[tuple[int, int]]:
    """Find the pairs whose steps predict what those of single columns leave unexplained.

    Trees find the interactions of columns with few levels by themselves.
    """

    def steps(crosses: list[tuple[int, int]]) -> Floats:
        found = [folds.describe(cross).out_of_fold[0] for cross in _number(crosses, schema)]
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
