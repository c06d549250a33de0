"""One pass over some rows: from the estimator's settings to calls of the kernel."""

from collections.abc import Callable
from math import isnan
from typing import NamedTuple

import numpy as np

from .._core.linear import Matrix
from .._core.losses import Loss
from .._core.online import Batches
from ..heads import Head
from ..heads.calibration import CalibratedHead, HeldOut
from ..inputs import Schema, Table
from ..inputs.design import Design, design_matrix, offset_columns
from ..optimizers import Optimizer
from ..typing import Floats, Integers
from .visits import Visits, each_once, stratified
from .weights import Method, WeightTable

WORK_PER_CALL = 1 << 20  # cells, after which the kernel returns so that Ctrl-C is heard
WORK_PER_ROW = 16  # what a row costs before its first non-zero, in cells
RECENT_ROWS = 2000  # whose progressive scores calibrate a stream
ORIGIN_ROWS = 1000  # from which a spread starts


class Plan(NamedTuple):
    """The checked parameters, in the form that a pass uses."""

    head: Head
    loss: Loss | None
    optimizer: Optimizer
    method: Method
    batch_size: int
    shuffle: bool
    class_probs: Floats | None
    has_intercept: bool
    finds_origin: bool
    encoded: dict[object, tuple[Floats, Floats | None]]  # a class's target and weight, once read


class Rows(NamedTuple):
    """Training rows. Column `skipped` of the design is the offset, or is -1."""

    design: Design
    targets: Floats
    weights: Floats | None
    offset: Floats | None
    skipped: int

    @classmethod
    def read(
        cls, schema: Schema, table: Table, targets: Floats, weights: Floats | None, n_threads: int
    ) -> "Rows":
        skipped = -1 if table.offset is None else offset_columns(schema)[0]
        return cls(design_matrix(table, schema, n_threads), targets, weights, table.offset, skipped)

    def with_offset(self, raw: Floats, head: Head) -> Floats:
        return raw if self.offset is None else raw + self.offset[:, np.newaxis] * head.offset_mask

    def weighty(self) -> Integers:
        """Return the positions of the rows whose weight is not zero."""
        return np.arange(len(self.targets)) if self.weights is None else self.weights.nonzero()[0]

    def take(self, rows: Integers) -> "Rows":
        """Return a copy of some rows."""
        weights, offset = (None if array is None else array[rows] for array in self[2:4])
        return Rows(self.design[rows], self.targets[rows], weights, offset, self.skipped)


class History(NamedTuple):
    """What training has come to, apart from the weights.

    `origin` is added to all raw scores. It is float64, so that the float32 weights have to
    account only for how a target varies, however far from zero it lies.
    """

    seed: int
    origin: Floats
    n_steps: int = 0
    total_loss: float = 0.0  # of rows before they were learnt from
    total_weight: float = 0.0
    recent: HeldOut | None = None  # the latest progressive scores, if the head calibrates
    n_unused: int = 0  # of those, by the head


def run_pass(
    table: WeightTable, history: History, plan: Plan, data: Rows, rows: Integers, is_repeat: bool
) -> History:
    """Train on `rows` in place. Raises FloatingPointError if a number stops being finite."""
    visits = plan_visits(plan, data, rows, (history.seed, history.n_steps))
    if plan.finds_origin and not history.n_steps:
        history = history._replace(origin=find_origin(plan, data, visits))
    return visit(table, history, plan, data, visits, is_repeat)


def plan_visits(plan: Plan, data: Rows, rows: Integers, seeds: tuple[int, int]) -> Visits:
    """Return the visits of one pass over `rows`."""
    visits = each_once(rows, data.weights, seeds if plan.shuffle and len(rows) > 1 else None)
    return (
        visits if plan.class_probs is None else stratified(visits, data.targets, plan.class_probs)
    )


def visit(
    table: WeightTable, history: History, plan: Plan, data: Rows, visits: Visits, is_repeat: bool
) -> History:
    """Take the steps of some visits, in as many calls of the kernel as Ctrl-C needs."""
    work_per_row = (data.design.size // len(data.targets) + WORK_PER_ROW) * len(history.origin)
    length = max(1, WORK_PER_CALL // (work_per_row * plan.batch_size)) * plan.batch_size
    for start in range(0, len(visits.rows), length):
        history = _learn(table, history, plan, data, visits.part(start, start + length), is_repeat)
    return history


def _learn(
    table: WeightTable, history: History, plan: Plan, data: Rows, visits: Visits, is_repeat: bool
) -> History:
    rows, weights, scored = visits
    seed, origin, n_steps, total_loss, total_weight, recent, n_unused = history
    targets, raw = data.targets.take(rows, axis=0), origin[np.newaxis].repeat(len(rows), axis=0)
    if data.offset is not None:
        raw += data.offset.take(rows)[:, np.newaxis] * plan.head.offset_mask
    stride, n_batches = table.cells.strides[0], -(-len(rows) // plan.batch_size)
    X = Matrix(data.design)
    batches = Batches(X, rows, plan.batch_size, stride, data.skipped, plan.has_intercept)
    objective = plan.loss or _derivatives_of(plan.head, targets, raw)
    rates = plan.optimizer.rates(n_steps, n_batches)
    if not table.learner.learn(batches, objective, targets, weights, raw, rates, is_repeat):
        raise FloatingPointError
    weight = len(rows) if scored is None else float(scored.sum())
    if weight and not is_repeat:
        loss = plan.head.mean_loss(targets, raw, scored)
        if not isnan(loss):  # as it is when no label is known
            total_loss, total_weight = total_loss + weight * loss, total_weight + weight
        if plan.head.calibrates:
            n_seen = (n_steps + n_batches) * plan.batch_size
            recent = _remember(recent, HeldOut(targets, raw, scored), n_seen)
            n_unused += len(rows)
    return History(seed, origin, n_steps + n_batches, total_loss, total_weight, recent, n_unused)


def _remember(recent: HeldOut | None, new: HeldOut, n_seen: int) -> HeldOut:
    """Keep the latest rows, and never the first half: a much worse model scored those."""
    return HeldOut.join(
        [new] if recent is None else [recent, new], min(-(-n_seen // 2), RECENT_ROWS)
    )


def _derivatives_of(
    head: Head, targets: Floats, raw: Floats
) -> Callable[[slice], tuple[Floats, Floats]]:
    return lambda batch: head.derivatives(targets[batch], raw[batch])


def find_origin(plan: Plan, data: Rows, visits: Visits) -> Floats:
    """Return the best constant for the first batch, which is the same wherever a chunk ends.

    One row says nothing of a spread, so heads that have one take what rows there are.
    """
    batch = visits.part(
        0, ORIGIN_ROWS if isinstance(plan.head, CalibratedHead) else plan.batch_size
    )
    offset = None if data.offset is None else data.offset[batch.rows]
    weights = None if batch.weights is None else batch.weights / batch.weights.mean()
    return plan.head.baseline(data.targets[batch.rows], weights, offset)
