import numpy as np
from numpy.typing import NDArray

class Edges:
    def __init__(self, edges: NDArray[np.float64], counts: NDArray[np.intp]) -> None: ...
