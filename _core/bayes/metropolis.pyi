import numpy as np
from numpy.typing import NDArray

from .energy import Energy

_Floats = NDArray[np.float64]

def walk_proposals(excess: _Floats, allowances: _Floats) -> NDArray[np.intp]: ...
def follow_orbits(
    energy: Energy,
    centre: _Floats,
    root: _Floats,
    positions: _Floats,
    energies: _Floats,
    momenta: _Floats,
    angles: _Floats,
    allowances: _Floats,
    n_kicks: int,
) -> tuple[_Floats, _Floats]: ...
