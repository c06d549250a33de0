"""A problem whose rows lie on the workers of a cluster. The solvers do not know the difference."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .._core.linear import Ascent, Pull, draw_rows
from ..distributed.blocks import join_rows
from ..distributed.held import Held, Notes
from ..typing import Floats, Integers
from .problem import Problem, Targets, Value
from .rows import Rows

MOST_STRETCHES = 8  # of an epoch, each of which is a round trip
ENTRIES_PER_LINE = 8  # that a shard visits for each line of weights that it exchanges
START_CELLS = 1 << 15  # of y, from which the client finds the intercepts to start at


class Outline(NamedTuple):
    """What the client knows of the rows. It stands where a local problem has X."""

    n_rows: int
    n_entries: int
    n_columns: int
    is_sparse: bool
    n_outputs: int
    total_weight: float
    n_shards: int  # that have rows
    n_threads: int = 1  # of the client, which solves one group of outputs at a time


@dataclass(frozen=True, eq=False, kw_only=True)
class ShardedProblem(Problem):
    """`held` is a handle to the `Rows` of each shard. y, the weights and the offset are in them."""

    X: Outline  # type: ignore[assignment]
    notes: Notes
    held: Rows

    @classmethod
    def pose(cls, notes: Notes, rows: Held, **settings: Any) -> Self:
        """Return the problem on these rows. `settings` are the loss, and `Problem`'s own fields."""
        held = cast(Rows, rows)
        absent: dict[str, Any] = dict.fromkeys(["y", "row_weights", "offset"])
        return cls(X=_outline(notes, held), notes=notes, held=held, **absent, **settings)

    @property
    def n_outputs(self) -> int:
        return self.X.n_outputs

    @property
    def n_shards(self) -> int:
        return self.X.n_shards

    @property
    def total_weight(self) -> float:
        return self.X.total_weight

    def each(self, function: Callable[..., Value], /, *arguments: Any, **keywords: Any) -> Value:
        return cast(Value, self.notes.call(function, self.held, *arguments, **keywords))

    def total(self, value: Value) -> Value:
        return cast(Value, reduce(_add, self.parts(value)))

    def parts(self, value: Any) -> list[Any]:
        return self.notes.fetch(value)

    def ascent(self, dual: Floats, seed: int, is_narrow: bool) -> Ascent:
        return cast(Ascent, ShardedAscent(self, dual, seed, is_narrow))

    def targets(self) -> Targets:
        return self.thinned(START_CELLS).gather_targets()

    def thinned(self, n_cells: int) -> Self:
        """Return a sample with about so many cells of y, weighted to stand for all the rows."""
        share = max(n_cells / self.n_outputs, 256) / self.X.n_rows
        return self._on(self.each(_thin, share, self.seed))

    def gather_targets(self) -> Targets:
        """Fetch the targets of all the rows, with their weights and offsets."""
        y, weights, offset = map(join_rows, zip(*self.parts(self.each(_targets)), strict=True))
        return y, weights, offset

    def rows(self, rows: Integers) -> Self:
        return self._on(self.held.rows(rows))

    def without_idle(self) -> Self:
        return self._on(self.held.without_idle())

    def outputs(self, outputs: Integers) -> Self:
        outline = self.X._replace(n_outputs=len(outputs))
        return self._on_same_rows(X=outline, held=self.held.outputs(outputs))

    def cornered(self) -> Self:
        return replace(super().cornered(), held=self.held.cornered())

    def with_threads(self, n_threads: int) -> Self:
        return self

    def _on(self, held: Rows) -> Self:
        return replace(self, X=_outline(self.notes, held), held=held)


class ShardedAscent:
    """Stands in for `Ascent`: each shard has one, and they are more parts of the same ascent.

    The client keeps the pull. It sends that out for each stretch of an epoch, and adds the mean of
    the changes that come back (CoCoA+: Ma et al. 2015). Dual variables stay with their rows.
    """

    def __init__(self, problem: ShardedProblem, dual: Floats, seed: int, is_narrow: bool) -> None:
        X = problem.X
        self.problem, self.dual, self.n_visits = problem, dual, X.n_rows
        self.pull = Pull(X.n_columns, X.n_outputs, 1, problem.l1, False)
        self.shards = problem.each(_start, dual, problem.l1, seed, is_narrow, X.n_shards)
        shapes = problem.parts(problem.each(_shape, self.shards))
        self.n_parts, self.batch = map(max, zip(*shapes, strict=True))

    def damp(self, damping: Floats, l2: float, frozen: tuple[int, ...]) -> None:
        self.pull.damp(damping, l2, frozen)
        self.shards.damp(damping, l2, frozen)

    def run_epoch(self, caution: float, restful: float, bends: Floats | None = None) -> Floats:
        problem, count = self.problem, self._count_stretches()
        self.shards.begin_epoch(caution, restful, bends)
        for stretch in range(count):
            pull = self.pull.get()
            found = problem.each(_run_stretch, self.shards, pull, stretch, count)
            change, sums, self.n_visits = problem.total(found)
            self.pull.take_snapshot(pull + change / problem.n_shards, stretch, count)
        return sums

    def witness(self) -> Floats:
        return self.shards.witness()

    def _count_stretches(self) -> int:
        X = self.problem.X
        per_line = X.n_entries / X.n_shards / (X.n_columns + 1)
        return max(1, min(int(per_line / ENTRIES_PER_LINE), MOST_STRETCHES))


def _outline(notes: Notes, held: Rows) -> Outline:
    parts: list[Outline] = notes.fetch(notes.call(_outline_shard, held))
    added = ("n_rows", "n_entries", "total_weight", "n_shards")
    totals: dict[str, Any] = {name: sum(getattr(part, name) for part in parts) for name in added}
    return max(parts)._replace(**totals)


def _add(first: Any, second: Any) -> Any:
    return tuple(map(_add, first, second)) if isinstance(first, tuple) else first + second


# What each shard does with its rows.


def _outline_shard(rows: Rows) -> Outline:
    X = rows.X
    matrix = X.n_rows, X.n_entries, X.n_columns, X.is_sparse
    return Outline(*matrix, rows.n_outputs, rows.total_weight, n_shards=min(X.n_rows, 1))


def _thin(rows: Rows, share: float, seed: int) -> Rows:
    """Favour the rows of rare classes and labels, and keep the total weight."""
    is_set = np.nan_to_num(rows.y) != 0
    rarity = is_set @ (1 / np.maximum(is_set.sum(axis=0), 1)) + 1 / max(len(is_set), 1)
    drawn, boosts = draw_rows(rarity, max(share * len(rarity), 64), seed)
    sample = rows.rows(drawn)
    weights = sample.weigh(boosts[:, np.newaxis])[:, 0]
    return replace(sample, row_weights=weights * (rows.total_weight / (weights.sum() or 1)))


def _targets(rows: Rows) -> Targets:
    return rows.y, rows.weigh(np.ones((len(rows.y), 1)))[:, 0], rows.offset


def _start(rows: Rows, dual: Floats, l1: float, seed: int, is_narrow: bool, count: int) -> Ascent:
    data = rows.X, rows.loss, rows.y, rows.row_weights, rows.offset
    return Ascent(*data, dual, l1, seed, is_narrow, count)


def _shape(_: Rows, kernel: Ascent) -> tuple[int, int]:
    return kernel.n_parts, kernel.batch


def _run_stretch(
    _: Rows, kernel: Ascent, pull: Floats, stretch: int, count: int
) -> tuple[Floats, Floats, int]:
    return kernel.run_stretch(pull, stretch, count), kernel.sums(), kernel.n_visits
