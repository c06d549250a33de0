import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def weigh_sides(dual: _Floats, row_weights: _Floats | None) -> _Floats: ...
def balance(dual: _Floats, sides: list[_Floats], limit: float) -> None: ...
