import numpy as np
from numpy.typing import NDArray

from .gradients import Gradients

N_BUCKETS: int
N_DIRECTIONS: int

Sizes = tuple[float, float, float, float]

class Terms:
    totals: list[int]
    def __init__(
        self,
        gradients: Gradients,
        is_sketched: bool,
        n_threads: int,
        n_total: int,
        numbers: NDArray[np.uint32] | None,
    ) -> None: ...
    @property
    def n_planes(self) -> int: ...
    def draw(self, seed: int, round: int, subsample: float) -> None: ...
    def pick(self, output: int) -> Sizes: ...
    def sketch(self, factors: NDArray[np.float32], mixing: NDArray[np.float32]) -> Sizes: ...
    def choose_scales(self, sizes: Sizes) -> tuple[float, float]: ...
    def adopt(self, output: int, gradient_scale: float, hessian_scale: float) -> None: ...
    def round(self, tree: int) -> bool: ...
