import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .matrix import Matrix

_Floats = NDArray[np.float64]

def scores(X: Matrix, weights: _Floats) -> _Floats: ...
def column_energy(X: Matrix, factors: _Floats) -> _Floats: ...
def curve(X: Matrix, direction: _Floats, curvature: _Floats, shares: _Floats | None) -> _Floats: ...
def evaluate(
    X: Matrix,
    loss: Loss,
    y: _Floats,
    row_weights: _Floats | None,
    offset: _Floats | None,
    weights: _Floats,
    out: _Floats,
) -> tuple[float, _Floats]: ...
def audit(
    X: Matrix,
    loss: Loss,
    y: _Floats,
    row_weights: _Floats | None,
    offset: _Floats | None,
    weights: _Floats,
    dual: _Floats,
) -> tuple[_Floats, _Floats]: ...
