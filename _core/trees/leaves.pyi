import numpy as np
from numpy.typing import NDArray

from .gradients import Gradients
from .partition import Partition
from .rules import Rules
from .scores import Scores

def newton_values(
    gradients: Gradients,
    first_output: int,
    partition: Partition,
    n_leaves: int,
    rules: Rules,
    max_value: float,
) -> NDArray[np.float64]: ...
def quantile_values(
    scores: Scores, first_output: int, width: int, partition: Partition, counts: NDArray[np.uint32]
) -> NDArray[np.float64]: ...
def make_monotone(
    splits: NDArray[np.void], values: NDArray[np.float64], counts: NDArray[np.uint32], rules: Rules
) -> None: ...
