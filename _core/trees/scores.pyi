import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .partition import Partition

class Scores:
    def __init__(
        self,
        loss: Loss | None,
        y: NDArray[np.float64],
        raw: NDArray[np.float64],
        weights: NDArray[np.float64] | None,
        n_threads: int,
    ) -> None: ...
    def add(
        self, partition: Partition, values: NDArray[np.float64], first_output: int, weight: float
    ) -> None: ...
    def mean_loss(self, max_cells: int = 0) -> float: ...
    def recentre(self, first_output: int, stop_output: int, moved: NDArray[np.float64]) -> None: ...
    def tamed_loss(self) -> float: ...
    def derivatives(self) -> NDArray[np.float64]: ...
