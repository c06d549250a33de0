import numpy as np
from numpy.typing import NDArray

from .gradients import Gradients
from .partition import Partition
from .quantise import Terms
from .rules import Rules

def sum_leaves(
    terms: Terms, first_output: int, partition: Partition, n_leaves: int
) -> NDArray[np.float64]: ...
def newton_values(
    gradients: Gradients, leaf_sums: NDArray[np.float64], rules: Rules, max_value: float
) -> NDArray[np.float64]: ...
