import numpy as np
from numpy.typing import NDArray

from .features import Features

def cross_keys(
    features: Features, cross: NDArray[np.int64], rows: NDArray[np.intp]
) -> NDArray[np.int64]: ...

class LevelTable:
    def __init__(
        self, crosses: NDArray[np.int64], keys: NDArray[np.int64], values: NDArray[np.float32]
    ) -> None: ...
    def look_up(self, features: Features, n_threads: int) -> NDArray[np.float32]: ...
