"""A worker's rows, from which it learns a stretch at a time.

It keeps nothing of the model. Each stretch starts from the client's cells of the columns that it
touches, so a worker that takes over from a lost one gives the same answer.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..distributed.dealing import join
from ..distributed.shards import Part
from ..heads.calibration import HeldOut
from ..holdout import split_rows
from ..inputs import Schema
from ..inputs.design import refuse_non_finite
from ..typing import Array, Floats, Integers
from .merging import CLOCK, Branch
from .training import History, Plan, Rows, find_origin, plan_visits, visit
from .visits import Visits
from .weights import WeightTable


class Stretch(NamedTuple):
    """The visits of a pass from one share of them to another."""

    n_steps: int  # before the pass, which decides its order
    start: float
    stop: float


class Shard:
    """The rows to train on, and any to validate on: a `share` of them, or `validation`."""

    def __init__(
        self,
        schema: Schema,
        plan: Plan,
        share: float,
        seed: int,
        parts: Sequence[Part],
        validation: Sequence[Part],
        n_threads: int,
    ) -> None:
        self.schema, self.plan = schema, plan._replace(loss=plan.head.compiled_loss())
        self.seed, data = (parts[0].number << 32) + seed, join([part.data for part in parts])
        self.rows, self.held_out = Rows.read(schema, *data, n_threads), None
        self.chosen = self.rows.weighty()
        if validation:
            held_out = Rows.read(schema, *join([part.data for part in validation]), n_threads)
            self.held_out = _narrowed(held_out.take(held_out.weighty()))
        elif share:
            with suppress(ValueError):  # it has no row to spare
                self.chosen, rows = split_rows(data, share, seed, plan.head.stratifies)
                self.held_out = _narrowed(self.rows.take(rows))
        self._pass: tuple[int, Visits] | None = None
        self._next: tuple[Stretch, Integers, Rows, Visits] | None = None

    def origin(self, n_steps: int) -> Floats:
        return find_origin(self.plan, self.rows, self._visits(n_steps))

    def columns(self, stretch: Stretch) -> Array:
        """Return the gaps between the columns that a stretch touches, which are short numbers."""
        return _gaps(self._prepare(stretch)[0])

    def learn(
        self,
        stretch: Stretch,
        following: Stretch,
        cells: Array,
        tracks: Floats,
        history: History,
        is_repeat: bool,
    ) -> tuple[Branch, History, Array]:
        """Return a stretch's branch, without its columns; its history; and the next `columns`."""
        columns, rows, visits = self._prepare(stretch)
        table = WeightTable.holding(cells, tracks, self.plan.method)
        if len(visits.rows):
            try:
                history = visit(table, history, self.plan, rows, visits, is_repeat)
            except FloatingPointError:
                refuse_non_finite(self.rows.design, self.schema)
                raise
            table.learner.settle()
        cells = table.cells[:-1, :, :CLOCK].copy()
        branch = Branch(columns[:0], cells, table.tracks, len(visits.rows))
        return branch, history, self.columns(following)

    def held_out_columns(self) -> Array | None:
        return None if self.held_out is None else _gaps(self.held_out[0])

    def validate(
        self, weights: Floats, origin: Floats, most: int
    ) -> tuple[float, float, HeldOut] | None:
        """Return the held-out rows' mean loss and total weight, and at `most` so many of them."""
        if self.held_out is None:
            return None
        rows, head = self.held_out[1], self.plan.head
        raw = rows.design @ weights[:-1] + (weights[-1] + origin)
        if not np.isfinite(raw).all():
            self._refuse_held_out()
        raw = rows.with_offset(raw, head)
        row_weights = np.ones(len(raw)) if rows.weights is None else rows.weights
        kept = np.random.default_rng(0).choice(len(raw), min(most, len(raw)), replace=False)
        sample = HeldOut(rows.targets[kept], raw[kept], row_weights[kept] * len(raw) / len(kept))
        return head.mean_loss(rows.targets, raw, rows.weights), float(row_weights.sum()), sample

    def _refuse_held_out(self) -> None:
        assert self.held_out is not None
        columns, design = self.held_out[0], self.held_out[1].design
        if not isinstance(design, np.ndarray):
            arrays = design.data, columns[design.indices], design.indptr
            design = csr_array(arrays, shape=(design.shape[0], columns[-1]))
        refuse_non_finite(design, self.schema)

    def _visits(self, n_steps: int) -> Visits:
        if self._pass is None or self._pass[0] != n_steps:
            visits = plan_visits(self.plan, self.rows, self.chosen, (self.seed, n_steps))
            self._pass = n_steps, visits
        return self._pass[1]

    def _prepare(self, stretch: Stretch) -> tuple[Integers, Rows, Visits]:
        """Return a stretch's columns, its rows with only those, and the visits to them."""
        if self._next is None or self._next[0] != stretch:
            visits, rows, size = self._visits(stretch.n_steps), self.rows, self.plan.batch_size
            n_batches = -(-len(visits.rows) // size)
            visits = visits.part(*(size * round(n_batches * share) for share in stretch[1:]))
            if not isinstance(rows.design, np.ndarray):
                rows = rows.take(visits.rows)
                visits = visits._replace(rows=np.arange(len(visits.rows)))
            self._next = stretch, *_narrowed(rows), visits
        return self._next[1:]


def _narrowed(rows: Rows) -> tuple[Integers, Rows]:
    """Return the columns in use with the intercept's last, and the rows with only the former."""
    design = rows.design
    if isinstance(design, np.ndarray):
        return np.arange(design.shape[1] + 1), rows
    is_used = np.zeros(design.shape[1] + 1, dtype=bool)
    is_used[design.indices] = is_used[[rows.skipped, -1]] = True
    columns, places = np.flatnonzero(is_used), is_used.cumsum(dtype=design.indices.dtype) - 1
    arrays = design.data, places.take(design.indices), design.indptr
    narrow = csr_array(arrays, shape=(design.shape[0], len(columns) - 1))
    skipped = -1 if rows.skipped < 0 else int(places[rows.skipped])
    return columns, rows._replace(design=narrow, skipped=skipped)


def _gaps(columns: Integers) -> Array:
    gaps = np.diff(columns, prepend=0)
    return gaps.astype(np.min_scalar_type(gaps.max()))
