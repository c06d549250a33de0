from typing import Any

import numpy as np
from numpy.typing import NDArray

def number_objects(values: list[Any]) -> tuple[list[Any], NDArray[np.intp]]: ...
def number_rows(rows: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...
