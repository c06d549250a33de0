from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .batches import Batches

_Floats = NDArray[np.float64]

class Learner:
    TRACK_SIZE: ClassVar[int]
    def __init__(
        self,
        table: NDArray[np.float32],
        tracks: _Floats,
        rule: tuple[str, float, float, float, float, float, float, float],
        is_scaled: bool,
        l1: float,
        l2: float,
        decay: float,
    ) -> None: ...
    def claim_memory(self, n_threads: int) -> None: ...
    def weights(self, columns: NDArray[np.intp]) -> _Floats: ...
    def settle(self) -> None: ...
    def learn(
        self,
        batches: Batches,
        objective: Loss | Callable[[slice], tuple[_Floats, _Floats]],
        y: _Floats,
        weights: _Floats | None,
        raw: _Floats,
        rates: _Floats,
        is_repeat: bool,
    ) -> bool: ...
