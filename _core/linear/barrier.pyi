import numpy as np
from numpy.typing import NDArray

from ..losses import Loss

_Floats = NDArray[np.float64]

class Barrier(Loss):
    height: float
    def __init__(self, low: float, high: float, is_margin: bool, height: float) -> None: ...
    def linearise(
        self, y: _Floats, raw: _Floats, row_weights: _Floats | None, slopes: _Floats
    ) -> tuple[_Floats, float]: ...
    def follow(self, y: _Floats, raw: _Floats, new_raw: _Floats, slopes: _Floats) -> None: ...
