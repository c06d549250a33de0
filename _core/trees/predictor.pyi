import numpy as np
from numpy.typing import NDArray

from .descent import Trees
from .edges import Edges
from .features import Features

class Predictor:
    def __init__(
        self,
        trees: Trees,
        edges: Edges,
        sources: NDArray[np.intp],
        values: NDArray[np.float64],
        first_outputs: NDArray[np.intp],
        n_columns: int,
        n_outputs: int,
    ) -> None: ...
    def scores(
        self, features: Features, baseline: NDArray[np.float64], n_threads: int
    ) -> NDArray[np.float64]: ...
    def add_scores(
        self, features: Features, scores: NDArray[np.float64], n_threads: int
    ) -> None: ...
    def find_leaves(
        self, features: Features, trees: NDArray[np.intp], n_threads: int
    ) -> NDArray[np.int32]: ...
