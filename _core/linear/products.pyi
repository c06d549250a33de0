import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

_Floats = NDArray[np.float64]

def scores(X: Matrix, weights: _Floats) -> _Floats: ...
def column_energy(X: Matrix, factors: _Floats) -> _Floats: ...
def curve(X: Matrix, direction: _Floats, curvature: _Floats, shares: _Floats | None) -> _Floats: ...
