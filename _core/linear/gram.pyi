import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

_Floats = NDArray[np.float64]

def gram(X: Matrix, factors: _Floats, columns: NDArray[np.intp]) -> _Floats: ...
def squared_lengths(X: Matrix) -> _Floats: ...
def draw_rows(importance: _Floats, size: float, seed: int) -> tuple[NDArray[np.intp], _Floats]: ...
