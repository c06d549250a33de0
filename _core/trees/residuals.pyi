import numpy as np
from numpy.typing import NDArray

from ..losses import Loss
from .partition import Partition
from .scores import Scores

def quantiles_of(loss: Loss, first_output: int, width: int) -> NDArray[np.float64]: ...
def quantile_values(
    scores: Scores, first_output: int, width: int, partition: Partition, counts: NDArray[np.uint32]
) -> NDArray[np.float64]: ...
