"""Raw scores that stay on the shards."""

from typing import Any

import numpy as np

from ..._core.trees import PLACES_PER_LEAF, Scores
from ...heads import Head
from ...heads.calibration import HeldOut
from ...inputs.sampling import MAX_SAMPLE
from ...typing import Array, Floats
from ..forest import Forest
from ..selection import step_for
from ..tracking import Tracked, calibrated_loss, loss_unit_of
from .link import N_THREADS
from .preparation import RemoteBinned
from .selection import Share


class RemoteTracked:
    """Stands for each shard's `Tracked`. What needs single rows is judged by a sample of them."""

    def __init__(self, rows: RemoteBinned, head: Head, start: Forest, max_leaves: int) -> None:
        self.selection, self.link = rows.selection, rows.selection.link
        self.head, self.start, self.loss_unit = head, start, loss_unit_of(head)
        self.least_step = step_for(self.selection.n_rows, MAX_SAMPLE)
        self.drift = np.zeros(head.n_outputs_)
        n_places = PLACES_PER_LEAF * max_leaves
        self.tracked = self.link.make(Tracked, rows.binned, head, start, N_THREADS, n_places)

    def add_tree(self, splits: Array, values: Floats, output: int, weight: float) -> None:
        self.link.tell(Tracked.add_tree, self.tracked, splits, values, output, weight)

    def add_old_round(self, round: int, weight: float) -> None:
        self.link.tell(Tracked.add_old_round, self.tracked, round, weight)

    def remember(self) -> None:
        self.link.tell(Tracked.remember, self.tracked)

    def withhold(self, share: float) -> None:
        self.link.tell(Tracked.withhold, self.tracked, share)

    def give_back(self) -> None:
        self.link.tell(Tracked.give_back, self.tracked)

    def mean_loss(self, max_cells: int = 0) -> float:
        return float(self._mean(Tracked.mean_loss, -(-max_cells // len(self.link))))

    def mean_spread(self) -> Floats:
        if self.head.spreads.start == self.head.spreads.stop:
            return np.zeros(self.head.n_outputs_)
        return np.asarray(self._mean(Tracked.mean_spread))

    def calibrated_loss(self) -> float:
        some = self.scored(self.least_step)
        raw = some.raw + self.drift
        scores = Scores(self.head.compiled_loss(), some.targets, raw, some.weights, 1)
        return calibrated_loss(scores, self.head, self.drift)

    def scored(self, step: int) -> HeldOut:
        answers = self.link.ask(_scored, self.tracked, self.selection.share, step)
        numbers, parts = zip(*answers, strict=True)
        return _take(HeldOut.join(parts), np.argsort(np.concatenate(numbers), kind="stable"))

    def _mean(self, method: Any, *arguments: Any) -> Any:
        answers = self.link.ask(_weighted, self.tracked, method, *arguments)
        means, weights = zip(*answers, strict=True)
        return np.average(means, axis=0, weights=weights)


def _weighted(rows: Tracked, method: Any, *arguments: Any) -> tuple[Any, float]:
    return method(rows, *arguments), rows.selection.total_weight


def _scored(rows: Tracked, share: Share, step: int) -> tuple[Array, HeldOut]:
    places = np.flatnonzero(share.numbers % step == 0)
    everything = HeldOut(rows.selection.targets, rows.raw, rows.selection.weights)
    return share.numbers[places], _take(everything, places)


def _take(rows: HeldOut, places: Array) -> HeldOut:
    weights = None if rows.weights is None else rows.weights[places]
    return HeldOut(rows.targets[places], rows.raw[places], weights)
