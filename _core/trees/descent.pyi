import numpy as np
from numpy.typing import NDArray

class Trees:
    def __init__(self, splits: NDArray[np.void], starts: NDArray[np.intp]) -> None: ...
