"""The problem that the solvers share, and the state that they hand to one another."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np

from .._core.linear import Matrix, column_energy, squared_lengths
from .._core.losses import Loss, Softmax
from .._core.losses.classification import MarginLoss
from .._core.losses.regression import ResidualLoss
from ..typing import Floats, Integers, Mask

TINY = 1e-300  # keeps a divisor from zero
SCALE_ROWS = 2048  # enough to tell the scale of a dense column


class Watcher:
    """Follows a solver. Either method may raise to end the fit; this one only looks on."""

    def step(self, gap: float, weights: Callable[[], Floats]) -> None:
        """Take note of an iteration: its estimated relative gap, and how to get its weights."""

    def wants_stop(self) -> bool:
        """Tell whether to certify what there is, and return. Long iterations call this too."""
        return False


class NotFiniteError(ValueError):
    """A pass over X gave NaN or infinity."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise, over weights w and intercepts b,

        sum_i row_weights[i] * loss(y[i], X[i] @ w + b + offset[i]) + l2 / 2 * |w|^2 + l1 * |w|_1.

    Solvers keep b as the last line of w. Each output is a problem of its own, unless the loss
    couples them. Row weights are positive, and `offset` is shaped like `y`.
    """

    X: Matrix
    loss: Loss
    y: Floats
    row_weights: Floats | None
    offset: Floats | None
    l2: float
    l1: float
    frozen: tuple[int, ...]  # lines of w held at zero: the offset column, an unwanted intercept
    tol: float
    max_iter: int
    seed: int
    keeps_dual: bool = False  # whether the dual variables of many outputs are wanted afterwards

    @property
    def is_coupled(self) -> bool:
        return isinstance(self.loss, Softmax)

    @property
    def is_penalised(self) -> bool:
        return bool(self.l2 or self.l1)

    @property
    def has_intercept(self) -> bool:
        return self.X.n_columns not in self.frozen

    @property
    def has_corner(self) -> bool:
        return isinstance(self.loss, MarginLoss | ResidualLoss) and self.loss.width == 0

    @cached_property
    def total_weight(self) -> float:
        return float(self.X.n_rows if self.row_weights is None else self.row_weights.sum())

    @cached_property
    def energy(self) -> Floats:
        """The weighted sum of squares of each column: an estimate, if X is tall and dense."""
        X, weights = self._spread_rows(self.X.n_rows if self.X.is_sparse else SCALE_ROWS)
        return check_finite(self.freeze(column_energy(X, weights[:, np.newaxis]))[:, 0])

    @cached_property
    def mean_length(self) -> float:
        """An estimate of the weighted mean of the rows' squared lengths."""
        if min(self.frozen, default=self.X.n_columns) < self.X.n_columns:
            return float(self.energy[:-1].sum()) / self.total_weight
        X, weights = self._spread_rows(SCALE_ROWS // 8)
        return float(weights @ check_finite(squared_lengths(X))) / self.total_weight

    def _spread_rows(self, count: int) -> tuple[Matrix, Floats]:
        """Return `count` or more evenly spaced rows, and weights that stand for all rows."""
        step = max(1, self.X.n_rows // count)
        X = self.X if step == 1 else self.X.take(np.arange(0, self.X.n_rows, step))
        weights = np.ones(X.n_rows) if self.row_weights is None else self.row_weights[::step]
        return X, weights * (self.total_weight / weights.sum())

    def freeze(self, lines: Floats) -> Floats:
        """Zero the frozen lines, in place."""
        for line in self.frozen:
            lines[line] = 0
        return lines

    def penalty(self, weights: Floats) -> Floats:
        """Return each output's penalty."""
        value: Floats = self.l2 / 2 * column_dots(weights[:-1], weights[:-1])
        return value + self.l1 * np.abs(weights[:-1]).sum(axis=0) if self.l1 else value

    def per_problem(self, values: Floats) -> Floats:
        """Turn a figure per output into one per independent problem."""
        return values.sum(keepdims=True) if self.is_coupled else values

    def weigh(self, cells: Floats) -> Floats:
        """Multiply each row of cells by its weight."""
        return cells if self.row_weights is None else cells * self.row_weights[:, np.newaxis]

    def rows(self, rows: Integers) -> Self:
        """Return the problem on some rows. X is not copied."""
        return replace(
            self,
            X=self.X.take(rows),
            y=self.y.take(rows, axis=0),
            row_weights=None if self.row_weights is None else self.row_weights[rows],
            offset=None if self.offset is None else self.offset.take(rows, axis=0),
        )

    def outputs(self, outputs: Integers) -> Self:
        """Return the problem of some outputs."""
        offset = None if self.offset is None else self.offset.take(outputs, axis=1)
        return self._on_same_rows(y=self.y.take(outputs, axis=1), offset=offset)

    def with_l2(self, l2: float) -> Self:
        return self._on_same_rows(l2=l2)

    def with_threads(self, n_threads: int) -> Self:
        return self._on_same_rows(X=self.X.with_threads(n_threads))

    def _on_same_rows(self, **changes: object) -> Self:
        """Return a changed copy that keeps what has been computed about the rows."""
        changed = copy(self)
        vars(changed).update(changes)
        return changed


class Damping(NamedTuple):
    """How strongly the ascent holds weights to those of the last epoch."""

    level: float  # a column's damping over the loss's curvature along it
    intercept_share: float  # of a row's squared length


@dataclass(eq=False)
class Solution:
    """Weights with their certificate. Figures are per independent problem, and not averaged.

    Attributes
    ----------
    weights : ndarray of shape (n_columns + 1, n_outputs)
    dual : ndarray of shape (n_rows, n_outputs) or None
        None until a solver has run.
    objective, gap : ndarray
        The objective of the weights, and a bound on its excess over the optimum.
    converged : ndarray of bool
    history : tuple of float
        An estimate of the relative gap after each epoch or Newton step. Of outputs that were
        solved apart, it is the largest.
    is_cold : bool
        Whether the weights are only a guess at the intercepts.
    damping : Damping or None
        That at which the ascent had arrived.
    effort : float or None
        The passes over X that Newton's method should spend on a preconditioner, once it is known
        that the ascent is too slow on these rows.
    """

    weights: Floats
    dual: Floats | None
    objective: Floats
    gap: Floats
    converged: Mask
    history: tuple[float, ...] = ()
    is_cold: bool = False
    damping: Damping | None = None
    effort: float | None = None

    @property
    def n_iter(self) -> int:
        return len(self.history)

    @classmethod
    def start(cls, problem: Problem, weights: Floats, dual: Floats | None = None) -> Self:
        """Return a starting point of which nothing is known."""
        size = 1 if problem.is_coupled else weights.shape[1]
        unknown = np.full(size, np.inf)
        return cls(weights, dual, unknown, unknown.copy(), np.zeros(size, dtype=bool))

    @classmethod
    def cold(cls, problem: Problem, intercepts: Floats | float) -> Self:
        weights = np.zeros((problem.X.n_columns + 1, problem.y.shape[1]))
        weights[-1] = intercepts
        return replace(cls.start(problem, weights), is_cold=True)

    def outputs(self, outputs: Integers) -> Self:
        """Return a copy of the part about some outputs."""
        figures, lines = self._figures(outputs), slice(-1 if self.is_cold else 0, None)
        weights = np.zeros((len(self.weights), len(outputs)))
        self.weights[lines].take(outputs, axis=1, out=weights[lines], mode="clip")
        return replace(
            self,
            weights=weights,
            dual=None if self.dual is None else self.dual.take(outputs, axis=1),
            objective=self.objective[figures].copy(),
            gap=self.gap[figures].copy(),
            converged=self.converged[figures].copy(),
        )

    def unjudged(self) -> Self:
        """Return the same starting point, with nothing known of its objective."""
        unknown = np.full(len(self.gap), np.inf)
        return replace(self, objective=unknown, gap=unknown.copy(), converged=unknown < 0)

    def update(self, outputs: Integers, part: Self) -> None:
        """Take in what has been found about some outputs."""
        self.weights[:, outputs] = part.weights
        if self.dual is not None and part.dual is not None:
            self.dual[:, outputs] = part.dual
        figures = self._figures(outputs)
        self.objective[figures], self.gap[figures] = part.objective, part.gap
        self.converged[figures] = part.converged
        self.history = tuple(map(max, zip_longest(self.history, part.history, fillvalue=0.0)))

    def _figures(self, outputs: Integers) -> Integers | slice:
        return outputs if len(self.gap) == self.weights.shape[1] else slice(None)


def column_dots(a: Floats, b: Floats) -> Floats:
    """Return the inner product of each column of `a` with the same column of `b`."""
    dots: Floats = a[:, 0] @ b if a.shape[1] == 1 else np.einsum("jk,jk->k", a, b)
    return dots


def check_finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise NotFiniteError
    return values
