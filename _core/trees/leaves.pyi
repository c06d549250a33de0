import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .gradients import Gradients
from .partition import Partition
from .quantise import Terms
from .rules import Rules
from .scores import Scores

def sum_leaves(
    terms: Terms, first_output: int, partition: Partition, n_leaves: int
) -> NDArray[np.float64]: ...
def newton_values(
    gradients: Gradients, leaf_sums: NDArray[np.float64], rules: Rules, max_value: float
) -> NDArray[np.float64]: ...
def quantiles_of(loss: Loss, first_output: int, width: int) -> NDArray[np.float64]: ...
def quantile_values(
    scores: Scores, first_output: int, width: int, partition: Partition, counts: NDArray[np.uint32]
) -> NDArray[np.float64]: ...
def make_monotone(
    splits: NDArray[np.void], values: NDArray[np.float64], counts: NDArray[np.uint32], rules: Rules
) -> None: ...
