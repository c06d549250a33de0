from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Features

def take_columns(
    features: Features, rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[Any]: ...
