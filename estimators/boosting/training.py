"""The course of a fit: straight through, stopped early, or a pilot and then a fit on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from ..heads import Head
from ..inputs import Schema
from ..progress import progress_bar
from ..typing import Floats
from .booster import Booster
from .defaults import FEW_LEAVES, FEW_ROWS, MANY_LEAVES, MANY_ROWS, Schedule, is_clearly_better
from .forest import Forest
from .selection import Selection
from .settings import Settings
from .stopping import Monitor
from .tracking import Tracked

HeldOut = tuple[Floats, Floats, Floats | None]  # targets, raw scores and weights


class Split(NamedTuple):
    """Rows to train on, and rows to judge by, if there are any."""

    train: Selection
    held_out: Selection | None


class Snapshot(NamedTuple):
    """What changes in a booster from one round to the next."""

    weights: list[float]
    weight_updates: list[int]
    held_out: HeldOut | None


@dataclass
class Outcome:
    """A fitted forest, the rate of its new rounds, and the scores of a fit that was monitored."""

    forest: Forest
    learning_rate: float
    train_scores: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)
    best: int = 0  # of the new rounds
    turned: bool = False  # whether the score had stopped improving by the end
    held_out: HeldOut | None = None  # if the head tunes thresholds


@dataclass(frozen=True)
class Training:
    """Fits forests that continue `start`, or begin anew."""

    schema: Schema
    head: Head
    settings: Settings
    schedule: Schedule
    start: Forest | None
    make_monitor: Callable[[Booster, Tracked | None], Monitor]
    verbose: int

    def straight(self, split: Split) -> Outcome:
        """Add all the scheduled rounds."""
        return self._add_rounds(split, *self.schedule.fixed())

    def stopped(self, split: Split, trim: bool) -> Outcome:
        """Add rounds until the score stops improving; with `trim`, drop those after the best."""
        return self._add_monitored(split, *self.schedule.stopped(is_pilot=False), trim)

    def piloted(self, split: Split, everything: Selection, may_resize: bool) -> Outcome:
        """Learn from a fit that stops early how long to train, and then train on all the rows.

        With `may_resize`, a second pilot tries small trees. If they lose, and the first could not
        exhaust many rows, the trees become large.
        """
        final, pilot = self, self._pilot(split)
        if may_resize:
            small = self._with_leaves(FEW_LEAVES)
            rival, n_held_out = small._pilot(split), everything.n_rows - split.train.n_rows
            if is_clearly_better(rival.validation_scores, pilot.validation_scores, n_held_out):
                final, pilot = small, rival
            elif not pilot.turned and everything.n_rows >= MANY_ROWS:
                final = self._with_leaves(MANY_LEAVES)
        is_cheap = final.settings.max_leaves == FEW_LEAVES and everything.n_rows < FEW_ROWS
        rate, rounds = self.schedule.after_pilot(
            pilot.learning_rate, pilot.best, pilot.turned, is_cheap
        )
        total = max(self._earlier_rounds + rounds, 1)
        total = min(total, self.schedule.rounds or total)
        forest = final._add_rounds(Split(everything, None), rate, total).forest
        return replace(pilot, forest=forest, learning_rate=rate)

    @property
    def _earlier_rounds(self) -> int:
        return 0 if self.start is None else self.start.n_rounds

    def _with_leaves(self, max_leaves: int) -> Self:
        return replace(self, settings=replace(self.settings, max_leaves=max_leaves))

    def _pilot(self, split: Split) -> Outcome:
        return self._add_monitored(split, *self.schedule.stopped(is_pilot=True), trim=False)

    def _begin(self, split: Split, rate: float) -> tuple[Booster, Tracked | None]:
        settings = replace(self.settings, learning_rate=rate)
        booster = Booster(split.train, self.schema, self.head, settings, self.start)
        return booster, None if split.held_out is None else booster.watch(split.held_out)

    def _add_rounds(self, split: Split, rate: float, total: int) -> Outcome:
        booster, held_out = self._begin(split, rate)
        with progress_bar(self.verbose, total - booster.n_rounds, "round") as progress:
            while booster.n_rounds < total:
                booster.add_round()
                progress.step()
        booster.check_converging()
        return self._outcome(booster, self._snapshot(booster, held_out))

    def _add_monitored(self, split: Split, rate: float, most: int, trim: bool) -> Outcome:
        booster, held_out = self._begin(split, rate)
        total = self.schedule.rounds or booster.n_rounds + most
        monitor = self.make_monitor(booster, held_out)
        monitor.record()
        at_best = self._snapshot(booster, held_out)
        with progress_bar(self.verbose, total - booster.n_rounds, "round") as progress:
            while booster.n_rounds < total and not monitor.exhausted:
                booster.add_round()
                if monitor.record() and trim:
                    at_best = self._snapshot(booster, held_out)
                progress.step(score=monitor.scores[-1])
        booster.check_converging()
        kept = slice(monitor.best + 1 if trim else None)
        return replace(
            self._outcome(booster, at_best if trim else self._snapshot(booster, held_out)),
            train_scores=monitor.train_scores[kept],
            validation_scores=monitor.validation_scores[kept],
            best=monitor.best,
            turned=monitor.exhausted or monitor.best < 0.8 * len(monitor.scores),
        )

    def _snapshot(self, booster: Booster, held_out: Tracked | None) -> Snapshot:
        scores = None
        if held_out is not None and self.head.tunes_thresholds:
            scores = held_out.selection.targets, held_out.raw.copy(), held_out.selection.weights
        return Snapshot(booster.weights[:], booster.weight_updates[:], scores)

    def _outcome(self, booster: Booster, snapshot: Snapshot) -> Outcome:
        forest = booster.forest(snapshot.weights, snapshot.weight_updates)
        return Outcome(forest, booster.settings.learning_rate, held_out=snapshot.held_out)
