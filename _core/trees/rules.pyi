import numpy as np
from numpy.typing import NDArray

class Rules:
    def __init__(
        self,
        *,
        max_leaves: int,
        max_depth: int,
        min_rows: int,
        l2: float,
        l1: float,
        min_hessian: float,
        noise: float,
        origins: NDArray[np.intp],
        n_sampled: int,
        directions: NDArray[np.int8] | None,
        groups: NDArray[np.bool_] | None,
        most_columns: int | None,
    ) -> None: ...
