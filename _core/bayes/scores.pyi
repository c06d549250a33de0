import numpy as np
from numpy.typing import NDArray

from ..linear import Matrix

_Floats = NDArray[np.float64]

class DrawScores:
    def __init__(self, X: Matrix, coef: _Floats, intercept: _Floats) -> None: ...
    def each(self, start: int, stop: int, as_chances: bool) -> _Floats: ...
    def means(self, start: int, stop: int, link: str) -> _Floats: ...
