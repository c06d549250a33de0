from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def column_scores(
    columns: Sequence[NDArray[Any]],
    starts: NDArray[np.intp],
    levels: Container[int],
    weights: NDArray[np.float64],
    n_threads: int,
) -> NDArray[np.float64]: ...
