import numpy as np
from numpy.typing import NDArray

from .scores import Scores

class Gradients:
    def __init__(
        self,
        n_rows: int,
        n_outputs: int,
        shared: bool,
        gradient_unit: float,
        hessian_unit: float,
        units: NDArray[np.float64] | None = None,
    ) -> None: ...
    @property
    def width(self) -> int: ...
    def compute(self, scores: Scores) -> None: ...
    def moments(self) -> NDArray[np.float64]: ...
    def standardise(self, moments: NDArray[np.float64], n_rows: int) -> NDArray[np.float64]: ...
    def assign(self, gradient: NDArray[np.float64], hessian: NDArray[np.float64]) -> None: ...
