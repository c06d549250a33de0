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
        n_shards: int = 1,
    ) -> None: ...
    @property
    def dual(self) -> _Floats: ...
    @property
    def pull(self) -> Pull: ...
    @property
    def n_visits(self) -> int: ...
    @property
    def batch(self) -> int: ...
    @property
    def n_parts(self) -> int: ...
    def damp(self, damping: _Floats, l2: float, frozen: tuple[int, ...]) -> None: ...
    def begin_epoch(self, caution: float, restful: float, bends: _Floats | None) -> None: ...
    def run_stretch(self, pull: _Floats, snapshot: int, n_snapshots: int) -> _Floats: ...
    def sums(self) -> _Floats: ...
    def run_epoch(
        self, caution: float, restful: float, bends: _Floats | None = None
    ) -> _Floats: ...
    def witness(self) -> _Floats: ...
