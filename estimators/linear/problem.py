"""The problem that the solvers share, and the state that they hand to one another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Concatenate, NamedTuple, ParamSpec, Self, TypeAlias, TypeVar

import numpy as np

from .._core.linear import Ascent
from ..typing import Floats, Integers, Mask
from .rows import Rows

TINY = 1e-300  # keeps a divisor from zero

Targets: TypeAlias = tuple[Floats, Floats | None, Floats | None]  # y, row weights and offset
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
Numbers = TypeVar("Numbers", float, Floats)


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
class Problem(Rows):
    """Minimise, over weights w and intercepts b,

        sum_i row_weights[i] * loss(y[i], X[i] @ w + b + offset[i]) + l2 / 2 * |w|^2 + l1 * |w|_1.

    Solvers keep b as the last line of w. Each output is a problem of its own, unless the loss
    couples them.

    Solvers hold weights, and never look into an array that has an entry per row. They have `each`
    shard of the rows make such arrays, pass them back to it, and read only a `total` or its
    `parts`. Here all rows are one shard; `sharded.py` has one on every worker.
    """

    l2: float
    l1: float
    frozen: tuple[int, ...]  # lines of w held at zero: the offset column, an unwanted intercept
    tol: float
    max_iter: int
    seed: int
    keeps_dual: bool = False  # whether the dual variables of many outputs are wanted afterwards

    def each(
        self,
        function: Callable[Concatenate[Rows, Arguments], Value],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Value:
        """Call a function with the rows of each shard. Its result stays with them."""
        return function(self, *arguments, **keywords)

    def total(self, value: Value) -> Value:
        """Add up a number, an array or a tuple of those over the shards."""
        return value

    def parts(self, value: Value) -> list[Value]:
        """Fetch each shard's own value."""
        return [value]

    def targets(self) -> Targets:
        """Return the targets of all the rows, or of enough to stand for them."""
        return self.y, self.row_weights, self.offset

    def ascent(self, dual: Floats, seed: int, is_narrow: bool) -> Ascent:
        """Return the kernel of an ascent, which changes `dual` in place."""
        data = self.X, self.loss, self.y, self.row_weights, self.offset
        return Ascent(*data, dual, self.l1, seed, is_narrow)

    @property
    def n_shards(self) -> int:
        return 1

    @property
    def is_penalised(self) -> bool:
        return bool(self.l2 or self.l1)

    @property
    def has_intercept(self) -> bool:
        return self.X.n_columns not in self.frozen

    @cached_property
    def energy(self) -> Floats:
        """The weighted sum of squares of each column: an estimate, if X is tall and dense."""
        return check_finite(self.freeze(self.total(self.each(Rows.estimate_energy))))[:, 0]

    @cached_property
    def mean_length(self) -> float:
        """An estimate of the weighted mean of the rows' squared lengths."""
        if min(self.frozen, default=self.X.n_columns) < self.X.n_columns:
            return float(self.energy[:-1].sum()) / self.total_weight
        return check_finite(self.total(self.each(Rows.estimate_lengths))) / self.total_weight

    def freeze(self, lines: Floats) -> Floats:
        """Zero the frozen lines, in place."""
        for line in self.frozen:
            lines[line] = 0
        return lines

    def penalty(self, weights: Floats) -> Floats:
        """Return each output's penalty."""
        value: Floats = self.l2 / 2 * column_dots(weights[:-1], weights[:-1])
        return value + self.l1 * np.abs(weights[:-1]).sum(axis=0) if self.l1 else value

    def objective(self, weights: Floats) -> float:
        """Return the sum over outputs of what is minimised, from a pass over X."""
        with np.errstate(all="ignore"):
            losses = self.total(self.each(Rows.summed_loss, weights))
            return losses + float(self.penalty(weights).sum())

    def per_problem(self, values: Floats) -> Floats:
        """Turn a figure per output into one per independent problem."""
        return values.sum(keepdims=True) if self.is_coupled else values

    def with_l2(self, l2: float) -> Self:
        return self._on_same_rows(l2=l2)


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
        None until a solver has run. It stays with the rows.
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
        weights = np.zeros((problem.X.n_columns + 1, problem.n_outputs))
        weights[-1] = intercepts
        start = cls.start(problem, weights)
        start.is_cold = True
        return start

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


def check_finite(values: Numbers) -> Numbers:
    if not np.isfinite(values).all():
        raise NotFiniteError
    return values
