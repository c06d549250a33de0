"""The course of a fit: straight through, stopped early, or a pilot and then a fit on all rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from ..feedback import Feedback, Publish
from ..heads import Head
from ..heads.calibration import HeldOut
from ..inputs import Schema
from ..typing import Floats
from .booster import Booster
from .defaults import (
    EARLY_STOP,
    FEW_LEAVES,
    FEW_ROWS,
    MANY_LEAVES,
    MANY_ROWS,
    Schedule,
    is_clearly_better,
)
from .forest import Forest
from .preparation import Prepared, Split
from .selection import Selected
from .settings import Settings
from .site import Site
from .stopping import Curves, Monitor


class Snapshot(NamedTuple):
    """What changes in a booster from one round to the next."""

    weights: list[float]
    weight_updates: list[int]
    held_out: HeldOut | None  # if the head needs it
    spread: Floats  # see `Tracked.mean_spread`


class Watched(NamedTuple):
    """Boosters that were monitored together, and each one's state at the round to keep."""

    boosters: list[Booster]
    monitor: Monitor
    snapshots: list[Snapshot]
    is_stopped: bool  # by a callback


@dataclass
class Outcome:
    """A fitted forest, how its new rounds were grown, and the scores of a monitored fit."""

    forest: Forest
    settings: Settings
    learning_rate: float
    spread: Floats
    held_out: HeldOut | None
    train_scores: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)

    def scored(self, curves: Curves) -> Self:
        """Return the same with a monitor's scores."""
        train, validation = curves
        return replace(self, train_scores=train, validation_scores=validation)

    def held_out_in(self, folds: Sequence[Snapshot]) -> Self:
        """Return the same with the folds' held-out scores.

        A spread's level tells how closely its model fitted its own rows, so each fold's spreads
        are moved to the level of this forest's.
        """
        parts = [
            replace(fold.held_out, raw=fold.held_out.raw + (self.spread - fold.spread))
            for fold in folds
            if fold.held_out is not None
        ]
        return replace(self, held_out=HeldOut.join(parts))


@dataclass(frozen=True)
class Training:
    """Fits forests that continue `start`, or begin anew."""

    site: Site
    schema: Schema
    head: Head
    settings: Settings
    schedule: Schedule
    start: Forest | None
    make_monitor: Callable[[Booster], Monitor]
    feedback: Feedback
    adopt: Callable[[Any, Outcome], None]  # gives an estimator a forest

    def straight(self, split: Split) -> Outcome:
        """Add all the scheduled rounds."""
        return self._fit(split, *self.schedule.fixed())

    def stopped(self, split: Split, trim: bool) -> Outcome:
        """Add rounds until the score stops improving; with `trim`, drop those after the best."""
        rate, most = self.schedule.stopped(is_pilot=False)
        (booster,), monitor, (kept,), _ = self._watch([self._prepare(split)], rate, most, trim)
        curves = monitor.curves(monitor.best + 1 if trim else None)
        return self._outcome(booster, kept).scored(curves)

    def piloted(self, split: Split, everything: Selected, may_resize: bool) -> Outcome:
        """Learn from a fit that stops early how long to train, and then train on all the rows.

        With `may_resize`, a second pilot tries small trees. If they lose, and the first could not
        exhaust many rows, the trees become large.
        """
        n_rows = everything.n_rows
        chosen, (_, pilot, (tried,), _) = self._try_sizes(self._prepare(split), n_rows, may_resize)
        is_cheap = chosen.settings.most_leaves(n_rows) <= FEW_LEAVES and n_rows < FEW_ROWS
        rate, rounds = self.schedule.after_pilot(pilot.best, pilot.turned, is_cheap)
        total = max(self._earlier_rounds + rounds, 1)
        curves = pilot.curves()
        del pilot  # to free its rows for the final fit
        outcome = chosen._fit(
            Split(everything, None), rate, min(total, self.schedule.rounds or total)
        )
        return replace(outcome, held_out=tried.held_out).scored(curves)

    def calibrated(
        self, folds: Sequence[Split], everything: Selected | None, may_resize: bool
    ) -> Outcome:
        """Stop folds on their mean score, and keep the first or repeat its fit on `everything`.

        No setting differs between the folds and the final model, so that their held-out scores
        can stand for its own. An early stop is a sign of noise, and leaves time to try smaller
        steps and, with `may_resize`, smaller trees.
        """
        prepared = [self._prepare(fold) for fold in folds]
        rate, most = self.schedule.calibrated(folds[0].train.n_rows)
        search = self if everything is None else self.unwatched()
        attempts = [search._watch(prepared, rate, most, trim=True)]
        is_early = attempts[0].monitor.best < EARLY_STOP * most and not attempts[0].is_stopped
        if self.schedule.adapts and is_early:
            leaves = max((self.settings.max_leaves or 0) // 3, FEW_LEAVES)
            gentle = search.with_leaves(leaves) if may_resize else search
            attempts.append(gentle._watch(prepared, rate / 2, most, trim=True))
        (booster, *_), monitor, snapshots, _ = max(
            attempts, key=lambda one: max(one.monitor.scores)
        )
        if everything is None:
            return self._outcome(booster, snapshots[0]).scored(monitor.curves(monitor.best + 1))
        final = replace(self, settings=booster.settings)
        rate, rounds, curves = booster.rate, max(monitor.best, 1), monitor.curves()
        del prepared, attempts, booster, monitor  # to free the folds' rows for the final fit
        outcome = final._fit(Split(everything, None), rate, rounds)
        return outcome.held_out_in(snapshots).scored(curves)

    def rehearsed(self, outcome: Outcome, folds: Sequence[Split], are_unseen: bool) -> Outcome:
        """Give a fit on all the rows held-out scores, by repeating it on folds.

        The folds begin anew, unless the rows `are_unseen` by the trees of a warm start.
        """
        start = self.start if are_unseen else None
        again = replace(self.unwatched(), settings=outcome.settings, start=start)
        rate, rounds = outcome.learning_rate, outcome.forest.n_rounds
        snapshots = [self._snapshot(again._boost(fold, rate, rounds)) for fold in folds]
        return outcome.held_out_in(snapshots)

    def with_leaves(self, max_leaves: int) -> Self:
        """Return the same for trees of another size."""
        return replace(self, settings=replace(self.settings, max_leaves=max_leaves))

    def unwatched(self) -> Self:
        """Return the same for fits that only prepare the final one."""
        return replace(self, feedback=self.feedback.unwatched())

    @property
    def _earlier_rounds(self) -> int:
        return 0 if self.start is None else self.start.n_rounds

    def _prepare(self, split: Split) -> Prepared:
        return self.site.prepare(split, self.schema, self.head, self.settings, self.start)

    def _try_sizes(self, prepared: Prepared, n_rows: int, may_resize: bool) -> tuple[Self, Watched]:
        pilot = self._pilot(prepared)
        if not may_resize or prepared.held_out is None:
            return self, pilot
        small = self.with_leaves(FEW_LEAVES)
        rival = small._pilot(prepared)
        if is_clearly_better(rival.monitor, pilot.monitor, prepared.held_out.selection.n_rows):
            return small, rival
        is_unexhausted = not pilot.monitor.turned and n_rows >= MANY_ROWS
        return self.with_leaves(MANY_LEAVES) if is_unexhausted else self, pilot

    def _pilot(self, prepared: Prepared) -> Watched:
        return self.unwatched()._watch([prepared], *self.schedule.stopped(is_pilot=True), False)

    def _fit(self, split: Split, rate: float, total: int) -> Outcome:
        booster = self._boost(split, rate, total)
        return self._outcome(booster, self._snapshot(booster))

    def _boost(self, split: Split, rate: float, total: int) -> Booster:
        booster = Booster(self.site, self._prepare(split), self.head, self.settings, rate)
        publish = self._publisher(booster)
        with self.feedback.steps(total - booster.n_rounds, "round") as progress:
            while booster.n_rounds < total and not progress.is_stopped:
                booster.add_round()
                progress.step(publish, loss=booster.train.mean_loss)
        booster.check_converging()
        return booster

    def _watch(self, splits: Sequence[Prepared], rate: float, most: int, trim: bool) -> Watched:
        boosters = [Booster(self.site, split, self.head, self.settings, rate) for split in splits]
        first = boosters[0]
        total = self.schedule.rounds or first.n_rounds + most
        monitor = Monitor.pooled([self.make_monitor(booster) for booster in boosters])
        monitor.record()
        at_best = list(map(self._snapshot, boosters))
        publish = self._publisher(first)
        with self.feedback.steps(total - first.n_rounds, "round") as progress:
            while first.n_rounds < total and not (monitor.exhausted or progress.is_stopped):
                for booster in boosters:
                    booster.add_round()
                if monitor.record() and trim:
                    at_best = list(map(self._snapshot, boosters))
                progress.step(publish, score=monitor.scores[-1])
        first.check_converging()
        kept = at_best if trim else list(map(self._snapshot, boosters))
        return Watched(boosters, monitor, kept, progress.is_stopped)

    def _publisher(self, booster: Booster) -> Publish:
        return lambda twin: self.adopt(twin, self._outcome(booster, self._snapshot(booster)))

    def _snapshot(self, booster: Booster) -> Snapshot:
        rows, held_out = booster.held_out, None
        if rows is not None and self.head.needs_held_out:
            held_out = rows.scored(rows.least_step)
        spread = booster.train.mean_spread()
        return Snapshot(booster.weights[:], booster.weight_updates[:], held_out, spread)

    def _outcome(self, booster: Booster, snapshot: Snapshot) -> Outcome:
        forest = booster.forest(snapshot.weights, snapshot.weight_updates)
        return Outcome(forest, booster.settings, booster.rate, snapshot.spread, snapshot.held_out)
