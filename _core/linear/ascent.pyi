import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .matrix import Matrix

_Floats = NDArray[np.float64]

class Ascent:
    def __init__(
        self,
        X: Matrix,
        loss: Loss,
        y: _Floats,
        row_weights: _Floats | None,
        offset: _Floats | None,
        dual: _Floats,
        l1: float,
        seed: int,
    ) -> None: ...
    @property
    def dual(self) -> _Floats: ...
    @property
    def mean_dual(self) -> _Floats: ...
    @property
    def centre(self) -> _Floats: ...
    @property
    def n_parts(self) -> int: ...
    @property
    def n_visits(self) -> int: ...
    @property
    def batch(self) -> int: ...
    def add_pull(self, pull: _Floats) -> None: ...
    def damp(self, damping: _Floats, l2: float, frozen: tuple[int, ...]) -> None: ...
    def run_epoch(self, caution: float) -> _Floats: ...
