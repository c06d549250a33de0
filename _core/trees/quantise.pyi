import numpy as np
from numpy.typing import NDArray

from .gradients import Gradients

N_BUCKETS: int
N_DIRECTIONS: int

class Terms:
    def __init__(self, gradients: Gradients, is_sketched: bool, n_threads: int) -> None: ...
    def draw(self, seed: int, round: int, subsample: float) -> None: ...
    def quantise(self, output: int, tree: int) -> None: ...
    def sketch(
        self, factors: NDArray[np.float32], mixing: NDArray[np.float32], tree: int
    ) -> None: ...
