import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def balance(dual: _Floats, row_weights: _Floats | None, limit: float) -> None: ...
