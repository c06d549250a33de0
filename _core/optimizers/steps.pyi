from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def take_step(
    rule: tuple[str, float, float, float, float, float, float, float],
    rate: float,
    weights: NDArray[Any],
    gradient: NDArray[Any],
    slots: Sequence[NDArray[Any]],
    rows: NDArray[np.intp] | None,
    n_threads: int,
) -> None: ...
