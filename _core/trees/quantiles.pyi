from typing import Any

import numpy as np
from numpy.typing import NDArray

def choose_edges(
    sample: NDArray[Any],
    starts: NDArray[np.intp],
    n_sampled: int,
    n_levels: NDArray[np.intp],
    max_bins: int,
    rows_per_sparse_bin: int,
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]: ...
