from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Rule = tuple[str, float, float, float, float, float, float, float]

def take_step(
    rule: _Rule,
    rate: float,
    weights: NDArray[Any],
    gradient: NDArray[Any],
    slots: Sequence[NDArray[Any]],
    rows: NDArray[np.intp] | None,
    n_threads: int,
    noise: NDArray[Any] | None = None,
    data_size: float = 1,
) -> None: ...
def shared_rate(rule: _Rule, rate: float, data_size: float, variance: float) -> float: ...
