import numpy as np
from numpy.typing import NDArray

from ..linear import Matrix

def shuffled(rows: NDArray[np.intp], seed: int, draw: int) -> NDArray[np.intp]: ...

class Batches:
    def __init__(
        self,
        X: Matrix,
        order: NDArray[np.intp],
        batch_size: int,
        stride: int,
        skipped: int,
        has_intercept: bool,
    ) -> None: ...
    @property
    def n_visits(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
