"""Passes over a Dask collection: workers learn side by side, and the client merges their tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import pairwise
from numbers import Integral

import numpy as np

from ..distributed.cluster import Cluster
from ..distributed.dealing import are_unlike, deal
from ..distributed.reading import Dataset, read_training, read_validation
from ..distributed.shards import Shards
from ..heads.calibration import HeldOut
from ..inputs.design import design_width
from ..typing import Array, Features, Integers, Target, Weights
from .base import Course, OnlineModel
from .merging import merge
from .shard import Shard, Stretch
from .training import RECENT_ROWS, History

STRETCHES = 8  # of a pass, once the model has learnt from a stretch's worth of rows
LEAST_STRETCH = 64  # steps of each worker
HELD_OUT_CELLS = 1 << 20  # scores that reach the client, for a head that learns from them


@contextmanager
def on_cluster(
    model: OnlineModel,
    training: tuple[Features, Target, Weights],
    validation: tuple[Features, Target, Weights],
    is_warm: bool,
) -> Iterator[Course]:
    """Hold the rows on the workers while the block runs. The model gets a table of its own."""
    with Cluster() as cluster:
        data = read_training(model, cluster, *training, keep=is_warm)
        plan = model._make_plan()
        if is_warm:
            model._table = deepcopy(model._table).with_method(plan.method)
        else:
            model._start(design_width(model._schema), plan)
        given, share = Dataset([], [], np.zeros(0, dtype=np.intp)), 0.0
        if any(part is not None for part in validation):
            given = read_validation(model, cluster, *validation)
        elif model._holds_out(data.n_rows):
            size = model.validation_fraction
            share = size / data.n_rows if isinstance(size, Integral) else float(size)
        n_workers = len(cluster.workers())
        if min(n_workers, len(data.parts)) > 1 and are_unlike(cluster, data):
            data = deal(cluster, data, n_workers)  # no merge mends workers that see one class each
        build = partial(Shard, model._schema, plan._replace(loss=None), share, model._history.seed)
        shards = Shards(cluster, [data, given], build, model.n_jobs, recover=lambda shard: None)
        passes = Passes(model, shards, data.n_rows / plan.batch_size)
        if plan.finds_origin and not model._history.n_steps:
            passes.find_origin()
        validates = bool(share or given.parts)
        if validates:
            passes.find_held_out()
        yield Course(passes.run, model._table.checkpoint, passes.validate if validates else None)


class Passes:
    """Trains a model's table on shards that between them take `n_steps` steps in a pass."""

    def __init__(self, model: OnlineModel, shards: Shards, n_steps: float) -> None:
        self.model, self.shards, self.n_steps = model, shards, n_steps
        self.held_out: dict[int, Integers] = {}  # the columns of each shard that has such rows

    def find_origin(self) -> None:
        history = self.model._history
        origin = self.shards.call(Shard.origin, history.n_steps)[0]
        self.model._history = history._replace(origin=origin)

    def find_held_out(self) -> None:
        found = enumerate(self.shards.call(Shard.held_out_columns))
        self.held_out = {shard: _columns(gaps) for shard, gaps in found if gaps is not None}
        if not self.held_out:
            raise ValueError(
                "No worker can hold out rows and still train on every class. "
                "Lower validation_fraction, or pass more rows."
            )

    def run(self, is_repeat: bool) -> None:
        """Make one pass, with a round trip and a merge for each stretch."""
        model, table = self.model, self.model._table
        n_steps = model._history.n_steps
        stretches = [Stretch(n_steps, *shares) for shares in pairwise([*self._cuts(), 1.0])]
        gaps = self.shards.call(Shard.columns, stretches[0])
        for stretch, following in pairwise(stretches):
            columns, start = [*map(_columns, gaps)], History(*model._history[:3])
            requests = [
                (stretch, following, table.cells.take(own, axis=0), table.tracks, start, is_repeat)
                for own in columns
            ]
            try:
                replies = self.shards.call_each(Shard.learn, requests)
            except FloatingPointError:
                raise model._diverged() from None
            branches, histories, gaps = map(list, zip(*replies, strict=True))
            named = zip(branches, columns, strict=True)
            if busy := [branch._replace(columns=own) for branch, own in named if branch.n_visits]:
                merge(table, busy)
            model._history = _joined(model._history, histories)

    def validate(self) -> tuple[float, HeldOut]:
        """Return the mean loss of all held-out rows, and as many of them as the head needs."""
        model = self.model
        origin, read = model._history.origin, model._table.learner.weights
        most = HELD_OUT_CELLS * model.head_.needs_held_out // len(origin) // len(self.held_out) + 1
        requests = [
            (read(self.held_out[shard]) if shard in self.held_out else None, origin, most)
            for shard in range(len(self.shards))
        ]
        found = [reply for reply in self.shards.call_each(Shard.validate, requests) if reply]
        losses, weights, samples = zip(*found, strict=True)
        loss = np.ma.average(np.ma.masked_array(losses, np.isnan(losses)), weights=weights)
        return float(np.ma.filled(loss, np.nan)), HeldOut.join(samples)

    def _cuts(self) -> list[float]:
        """Return the shares of a pass at which to merge: often while the model is young."""
        least = LEAST_STRETCH * len(self.shards) / self.n_steps
        age, cuts = self.model._history.n_steps / self.n_steps, [0.0]
        while cuts[-1] < 1:
            cuts.append(min(1.0, cuts[-1] + max(least, min(age + cuts[-1], 1 / STRETCHES))))
        return cuts


def _columns(gaps: Array) -> Integers:
    return gaps.cumsum(dtype=np.intp)


def _joined(history: History, branches: list[History]) -> History:
    """Add to a history those of the workers, which began with only its number of steps."""
    n_steps = history.n_steps + sum(branch.n_steps - history.n_steps for branch in branches)
    recent = [one.recent for one in (history, *branches) if one.recent is not None]
    n_new = sum(branch.n_unused for branch in branches)
    return history._replace(
        n_steps=n_steps,
        total_loss=history.total_loss + sum(branch.total_loss for branch in branches),
        total_weight=history.total_weight + sum(branch.total_weight for branch in branches),
        recent=HeldOut.join(recent, RECENT_ROWS) if recent else None,
        n_unused=history.n_unused + n_new,
    )
