"""What every sampler is asked for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class StoppedError(Exception):
    """A callback has asked for the sampling to end."""


class Run(NamedTuple):
    """`step` is told of each bounded piece of work, and answers whether to stop."""

    n_chains: int
    n_draws: int
    random: np.random.Generator
    step: Callable[[float | None, Callable[[], float]], bool]

    def tick(self, share: float | None, energy: Callable[[], float]) -> None:
        """Report the share of the draws that are made, if it is known, and their latest energy."""
        if self.step(share, energy):
            raise StoppedError

    def seed(self) -> int:
        return int(self.random.integers(2**32))
