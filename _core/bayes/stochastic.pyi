from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..optimizers.steps import _Rule
from .energy import Energy

_Floats = NDArray[np.float64]

class BatchChains:
    def __init__(
        self,
        energy: Energy,
        centre: _Floats,
        root: _Floats,
        batches: tuple[int, NDArray[np.intp], _Floats, _Floats, _Floats],
        rule: _Rule,
        slots: Sequence[_Floats],
        shares_rate: bool,
        n_chains: int,
        seed: int,
    ) -> None: ...
    def advance(self, rates: _Floats, noise: _Floats, n_threads: int) -> _Floats: ...
