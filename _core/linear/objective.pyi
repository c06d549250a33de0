import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .matrix import Matrix

_Floats = NDArray[np.float64]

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
def expand(
    X: Matrix,
    loss: Loss,
    y: _Floats,
    row_weights: _Floats | None,
    offset: _Floats | None,
    weights: _Floats,
    out: _Floats,
) -> tuple[float, _Floats, _Floats]: ...
