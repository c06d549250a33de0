import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .matrix import Matrix
from .pull import Pull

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
        is_narrow: bool = False,
    ) -> None: ...
    @property
    def dual(self) -> _Floats: ...
    @property
    def pull(self) -> Pull: ...
    @property
    def n_visits(self) -> int: ...
    @property
    def batch(self) -> int: ...
    def run_epoch(
        self, caution: float, restful: float, bends: _Floats | None = None
    ) -> _Floats: ...
    def witness(self) -> _Floats: ...
