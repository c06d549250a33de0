import numpy as np
from numpy.typing import NDArray

from .rules import Rules

def make_monotone(
    splits: NDArray[np.void], values: NDArray[np.float64], counts: NDArray[np.uint32], rules: Rules
) -> None: ...
