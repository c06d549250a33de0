from typing import Any

import numpy as np
from numpy.typing import NDArray

class OneRow:
    def __init__(self, n_columns: int, n_levels: dict[int, int], skipped: int) -> None: ...
    def entries(self, values: Any) -> tuple[NDArray[np.intp], NDArray[np.float64]] | None: ...
    def scores(
        self, values: Any, coef: NDArray[Any], intercept: NDArray[Any] | float
    ) -> NDArray[np.float64] | None: ...
