"""What "auto" stands for. `docs/trees.md` gives the reasons and the evidence.

When the number of rounds is left to the data, the trees are many and randomised. When the user
fixes it, every "auto" but the penalty takes scikit-learn's default.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..heads import Head
from ..heads.calibration import CalibratedHead, HeldOut
from .stopping import Monitor

PILOT_RATE, PILOT_ROUNDS = 0.2, 250
STOPPED_RATE = 0.05  # for a fit that stops early and is then kept
FIXED_DISTANCE = 10.0  # rate times rounds, where one of them is given and nothing stops early
FIXED_ROUNDS = 200
MOST_DISTANCE, MOST_ROUNDS = 100.0, 20_000
DROPOUT_ROUNDS = 300  # each round routes the dropped trees again, so the cost is quadratic
LEAST_FEATURES = 6
CHANCE = 1.5  # over the root of the held-out rows: the share by which two pilots differ anyway
FEW_OUTPUTS, MANY_OUTPUTS = 3, 50
FEW_LEAVES, MANY_LEAVES = 6, 127
FEW_ROWS = 10_000  # below which time follows the number of leaves
MANY_ROWS = 100_000  # from which more leaves cost little time
CALIBRATED_RATE = 0.2
EARLY_STOP = 0.4  # of the most rounds
FOLD_SHARE = 0.08  # a fold's model must be nearly as good as that of all the rows
CALIBRATION_ROWS = 500  # which give the coverage of 90% intervals to within 1.3 points
SPARES_FROM = 5000  # rows, from which the final fit can leave a tenth to calibration
COLLAPSE = 5.0  # the range of a log spread over most rows; real sets gave up to 3.9
MOST_SPARED = 10_000

PLAIN = {
    "max_leaves": 31,
    "min_rows": 20,
    "max_features": 1.0,
    "subsample": 1.0,
    "split_noise": 0.0,
    "l2_rows": 2.0,
}


def randomised(n_rows: int, min_rows: int | None, classifies: bool) -> dict[str, Any]:
    """Return the settings for a fit whose length the data decides."""
    return PLAIN | {
        "min_rows": min(max(n_rows // 10_000, 1), 20),
        "max_features": 0.3,
        "subsample": 0.8 if (min_rows or 0) < n_rows / 10 else 1.0,  # leaf sizes count the sample
        "split_noise": 30.0,
        # Few rows can pin down a precise target, but never justify a confident class.
        "l2_rows": 30.0 if classifies else min(max(n_rows / 250, 2.0), 30.0),
    }


@dataclass(frozen=True)
class Schedule:
    """The rate and the number of rounds that the user gave; None for each that is "auto"."""

    rate: float | None
    rounds: int | None
    dropout: bool

    def fixed(self) -> tuple[float, int]:
        """Return the rate and rounds of a fit that nothing stops."""
        rounds = self.rounds or (
            FIXED_ROUNDS if self.rate is None else self._capped(FIXED_DISTANCE / self.rate)
        )
        rate = self.rate or min(max(FIXED_DISTANCE / rounds, 0.02), 0.3)
        return rate, rounds

    def stopped(self, is_pilot: bool) -> tuple[float, int]:
        """Return the rate, and the most rounds, of a fit that stops early."""
        if self.rounds is not None:
            return self.fixed()
        if self.adapts and is_pilot:
            return PILOT_RATE, PILOT_ROUNDS
        rate = self.rate or (0.1 if self.dropout else STOPPED_RATE)
        return rate, self._capped(MOST_DISTANCE / rate)

    @property
    def adapts(self) -> bool:
        """Whether a quick pilot fit chooses the rate as well as the rounds."""
        return self.rate is None and self.rounds is None and not self.dropout

    def calibrated(self, n_rows: int) -> tuple[float, int]:
        """Return the rate, and the most rounds, of a fit whose held-out scores calibrate."""
        most = min(250 + n_rows // 60, 1000)
        return (CALIBRATED_RATE, most) if self.adapts else self.stopped(is_pilot=False)

    def after_pilot(self, best: int, turned: bool, is_cheap: bool) -> tuple[float, int]:
        """Return the rate and rounds for all rows, given the round at which a pilot was best.

        What carries over is the distance, rate times rounds. Smaller steps and more rows both
        move the best distance further out. A longer distance is covered by more and larger steps.
        Where trees are cheap, the steps are half the size.
        """
        rate, _ = self.stopped(is_pilot=True)
        if not self.adapts:
            return rate, best
        distance = 1.6 * rate * max(best, 1) if turned else MOST_DISTANCE
        rate = (0.006 if is_cheap else 0.012) * math.sqrt(distance)
        return rate, math.ceil(distance / rate)

    def _capped(self, rounds: float) -> int:
        return math.ceil(min(rounds, DROPOUT_ROUNDS if self.dropout else MOST_ROUNDS))


def shares_trees(head: Head, is_open_ended: bool) -> bool:
    """Tell whether one tree per round should serve all the outputs.

    A shared tree is far cheaper and generalises better, but gets less done in a round: it loses
    when the rounds are fixed, unless the outputs are very many.
    """
    if isinstance(head, CalibratedHead):  # its outputs describe one thing, and need the same splits
        return head.n_outputs_ > 1
    return head.n_outputs_ >= (FEW_OUTPUTS if is_open_ended else MANY_OUTPUTS)


def is_clearly_better(rival: Monitor, usual: Monitor, n_held_out: int) -> bool:
    """Tell whether one pilot's best score beats another's by more than chance would explain."""
    best = max(usual.scores)
    return max(rival.scores) > best + CHANCE * usual.yardstick(best) / math.sqrt(n_held_out)


def count_folds(n_rows: int) -> int:
    """Return how many folds to calibrate on: as many as it needs, or else as are cheap."""
    affordable = min(max(3000 // n_rows, 4), 9)
    return min(math.ceil(CALIBRATION_ROWS / (FOLD_SHARE * n_rows)), affordable)


def has_collapsed(head: Head, held_out: HeldOut | None) -> bool:
    """Tell whether the spread has shrunk without bound on many rows, as where X gives y exactly.

    No two models then agree on how far, so folds cannot calibrate a model of all the rows.
    """
    if held_out is None:
        return False
    low, high = np.quantile(held_out.raw, [0.1, 0.9], axis=0)
    return bool(np.any((high - low)[head.spreads] > COLLAPSE))


def leaves_by_rows(n_rows: int) -> int:
    """Return a size for trees that no pilot chooses."""
    return MANY_LEAVES if n_rows >= MANY_ROWS else min(max(n_rows // 64, FEW_LEAVES), 31)
