"""Fitting a linear model to a Dask collection."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..distributed.cluster import Cluster
from ..distributed.dealing import join
from ..distributed.held import ROOT, Held, Note, Notes, Values, carry_out
from ..distributed.reading import read_training
from ..distributed.shards import Part, Shards
from ..feedback import Feedback
from ..heads import Head
from ..inputs import Schema
from ..inputs.design import refuse_non_finite
from ..threads import single_threaded_blas
from ..typing import Features, Floats, Integers, Target, Weights
from .base import THRESHOLD_SHARE, LinearModel, overflow, read_rows
from .problem import NotFiniteError, Problem, Solution, Value, Watcher, check_finite
from .rows import Rows
from .sharded import ShardedProblem

MOST_RESTARTS = 16  # of one solution
THRESHOLD_CELLS = 1 << 20  # held-out scores that reach the client


@contextmanager
def on_cluster(
    model: LinearModel, X: Features, y: Target, weights: Weights, keep: bool = False
) -> Iterator["Remote"]:
    """Hold the rows on the workers while the block runs, and explain a pass that goes wrong."""
    with Cluster() as cluster:
        data = read_training(model, cluster, X, y, weights, keep=keep)
        settings = model._settings() | {"loss": model._dual_loss(), "l2": 0.0, "keeps_dual": True}
        build = partial(_build, model._schema, model.head_)
        shards = Shards(cluster, [data], build, model.n_jobs, _give_up)
        try:
            yield Remote(model, shards, settings)
        except NotFiniteError:
            with suppress(_LostShardError):
                shards.call(_refuse_non_finite, model._schema)
            raise overflow() from None


class Remote:
    """Solves a model's problems on the shards, and goes on when one of them is lost."""

    def __init__(self, model: LinearModel, shards: Shards, settings: dict[str, Any]) -> None:
        self.model, self.shards, self.settings = model, shards, settings
        self._problem: ShardedProblem | None = None

    def attempt(self, work: Callable[[ShardedProblem], Value]) -> Value:
        """Do some work on all rows. If a shard is lost, all drop their state and redo it."""
        for _ in range(MOST_RESTARTS):
            try:
                self._problem = self._problem or self._pose()
                return work(self._problem)
            except _LostShardError:
                self._problem = None
        raise RuntimeError(f"The fit lost a Dask worker {MOST_RESTARTS} times, and gave up.")

    def fit(self, l2: float, feedback: Feedback, weights: Floats | None = None) -> None:
        """Solve, perhaps from some weights, and publish the result."""
        self.settings |= {"l2": float(l2), "keeps_dual": False}
        self._problem = None
        if self.model.head_.tunes_thresholds:
            self.attempt(self._tune_thresholds)

        def solve(watcher: Watcher) -> Solution:
            return self.attempt(_Resumable(self.model, watcher, weights).solve)

        self.model._fit_by(solve, self.attempt(lambda problem: problem), feedback)

    def fold(self, problem: ShardedProblem, fold: int, n_folds: int) -> list[ShardedProblem]:
        """Return the training and the held-out rows of a fold, which every shard has a part in."""
        sides = problem.each(_split, fold, n_folds, problem.seed, self.model.head_.stratifies)
        train, test = problem.rows(sides[0]), problem.rows(sides[1])
        if not (train.X.n_rows and test.X.n_rows):
            raise ValueError(f"The partitions have too few rows to hold out one in {n_folds}.")
        return [train, test]

    def mean_loss(self, problem: ShardedProblem, weights: Floats) -> float:
        """Return the head's mean loss, under the rows' weights but not those of their classes."""
        class_weights = getattr(self.model, "_class_weights", None)
        loss, weight = problem.total(
            problem.each(_sum_loss, self.model.head_, class_weights, weights)
        )
        return loss / weight if weight else np.nan

    def _pose(self) -> ShardedProblem:
        self.shards.call(_start_afresh)
        notes = Notes(partial(self.shards.call, _carry_out))
        return ShardedProblem.pose(notes, Held(notes, ROOT), **self.settings)

    def _tune_thresholds(self, problem: ShardedProblem) -> None:
        train, test = self.fold(problem, 0, round(1 / THRESHOLD_SHARE))
        found, test = self.model._solve(train, Watcher()), test.thinned(THRESHOLD_CELLS)
        y, weights, _ = test.gather_targets()
        raw = np.concatenate(test.parts(test.each(Rows.raw_scores, found.weights)))
        self.model.head_.tune_thresholds(y, raw, weights)


class _Resumable(Watcher):
    """Keeps a solver's latest weights, from which it starts again after a shard is lost.

    All dual variables then start at zero, with the ascent's centre at those weights: a state that
    keeps its invariant. Newton's method needs only the weights.
    """

    def __init__(self, model: LinearModel, watcher: Watcher, weights: Floats | None) -> None:
        self.model, self.watcher, self.weights = model, watcher, weights
        self.history: tuple[float, ...] = ()

    def solve(self, problem: Problem) -> Solution:
        # Outputs that are solved apart each count their own iterations.
        is_one = problem.n_outputs == 1 or problem.is_coupled
        before = self.history[: (problem.max_iter - 1) * is_one]
        earlier = None if self.weights is None else self.model._start_at(problem, self.weights)
        rest = replace(problem, max_iter=problem.max_iter - len(before))
        found = self.model._solve(rest, self, earlier)
        return replace(found, dual=None, history=before + found.history)

    def step(self, gap: float, weights: Callable[[], Floats]) -> None:
        self.weights = latest = weights()
        self.history += (gap,)
        self.watcher.step(gap, lambda: latest)

    def wants_stop(self) -> bool:
        return self.watcher.wants_stop()


class _LostShardError(Exception):
    """A shard has been built again, without what the solver had left in it."""


def _give_up(shard: int) -> NoReturn:
    raise _LostShardError


# What runs on the workers.


def _build(schema: Schema, head: Head, parts: list[Part], n_threads: int) -> Values:
    loss = head.compiled_loss()
    assert loss is not None
    data = join([part.data for part in parts])
    return {ROOT: Rows(*read_rows(data, schema, loss, n_threads)).without_idle()}


def _start_afresh(values: Values) -> None:
    for key in values.keys() - {ROOT}:
        del values[key]


def _carry_out(values: Values, notes: list[Note], wanted: int) -> Any:
    with single_threaded_blas(), np.errstate(all="ignore"):  # as in `solve`
        return carry_out(values, notes, wanted)


def _refuse_non_finite(values: Values, schema: Schema) -> None:
    refuse_non_finite(values[ROOT].X.source, schema)


def _split(
    rows: Rows, fold: int, n_folds: int, seed: int, stratify: bool
) -> tuple[Integers, Integers]:
    """Deal the rows to the folds at random, one class after another."""
    order = np.random.default_rng(seed).permutation(len(rows.y))
    if stratify:
        order = order[np.argsort(_classes(rows.y)[order], kind="stable")]
    return np.sort(np.delete(order, np.s_[fold::n_folds])), np.sort(order[fold::n_folds])


def _classes(y: Floats) -> Integers:
    return y[:, 0].astype(np.intp) if y.shape[1] == 1 else y.argmax(axis=1)


def _sum_loss(
    rows: Rows, head: Head, class_weights: Floats | None, weights: Floats
) -> tuple[float, float]:
    """Return the weighted loss of the known cells, and their weight."""
    row_weights = np.ones(len(rows.y)) if rows.row_weights is None else rows.row_weights
    if class_weights is not None:
        row_weights = row_weights / class_weights[_classes(rows.y)]
    if not (known := float(row_weights @ (~np.isnan(rows.y)).sum(axis=1))):
        return 0.0, 0.0
    raw = check_finite(rows.raw_scores(weights))
    return known * head.mean_loss(rows.y, raw, row_weights), known
