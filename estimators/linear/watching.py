"""How a solver's iterations reach the progress bar and the callbacks."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..feedback import Progress
from ..typing import Floats, Integers
from .problem import TINY, Watcher


@dataclass
class Reporter(Watcher):
    """Reports each iteration. `publish` gives an estimator some weights."""

    progress: Progress
    tol: float
    publish: Callable[[Any, Floats], None]

    def step(self, gap: float, weights: Callable[[], Floats]) -> None:
        """The gap falls by a steady factor, so its logarithm tells how much is done."""
        share = math.log(gap + TINY) / math.log(self.tol + TINY) if self.tol < 1 else 1
        self.progress.step(
            lambda twin: self.publish(twin, weights()),
            min(share, 1) if share > 0 else None,
            gap=gap,
        )

    def wants_stop(self) -> bool:
        return self.progress.is_stopped


@dataclass
class Whole:
    """Joins the reports on outputs that are solved apart, perhaps by several threads.

    `weights` and `gaps` are the latest known of all the outputs.
    """

    watcher: Watcher
    weights: Floats
    gaps: Floats
    has_ended: bool = False  # in another thread, by an exception
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class Part(Watcher):
    """Watches the solver of some of a whole's outputs."""

    whole: Whole
    outputs: Integers

    def step(self, gap: float, weights: Callable[[], Floats]) -> None:
        def all_weights() -> Floats:
            joined = self.whole.weights.copy()
            joined[:, self.outputs] = weights()
            return joined

        with self.whole.lock:
            self.whole.gaps[self.outputs] = gap + TINY
            self.whole.watcher.step(math.exp(np.log(self.whole.gaps).mean()), all_weights)

    def wants_stop(self) -> bool:
        if self.whole.has_ended:
            raise CancelledError
        return self.whole.watcher.wants_stop()
