import numpy as np
from numpy.typing import NDArray

from ..linear import Matrix
from ..losses import Loss

_Floats = NDArray[np.float64]

class Energy:
    def __init__(
        self,
        X: Matrix,
        loss: Loss,
        y: _Floats,
        weights: _Floats,
        offset: _Floats,
        precision: _Floats,
        mean: _Floats,
    ) -> None: ...
    def values(self, points: _Floats) -> _Floats: ...
    def gradients(self, points: _Floats) -> _Floats: ...
