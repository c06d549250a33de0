"""What every sampler is asked for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Run(NamedTuple):
    """`tick` is called after each bounded piece of work, and may raise to end the fit."""

    n_chains: int
    n_draws: int
    random: np.random.Generator
    tick: Callable[[], None]

    def seed(self) -> int:
        return int(self.random.integers(2**32))
