from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

def column_scores(
    columns: list[NDArray[Any]],
    starts: NDArray[np.intp],
    levels: Container[int],
    weights: NDArray[np.float64],
    n_threads: int,
) -> NDArray[np.float64]: ...
def stack_columns(
    columns: list[NDArray[Any]],
    starts: NDArray[np.intp],
    levels: Container[int],
    values: NDArray[Any],
    indices: NDArray[Any] | None,
    n_threads: int,
) -> None: ...
