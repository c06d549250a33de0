import numpy as np
from numpy.typing import NDArray

from .features import Features
from .predictor import Predictor

class Explainer:
    def __init__(
        self,
        predictor: Predictor,
        shares: NDArray[np.float64],
        players: NDArray[np.intp],
        columns: NDArray[np.intp],
    ) -> None: ...
    def add_terms(self, features: Features, terms: NDArray[np.float64], n_threads: int) -> None: ...
