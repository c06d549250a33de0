import numpy as np
from numpy.typing import NDArray

from .edges import Edges
from .features import Features

class Columns:
    def __init__(self, n_rows: int, commonest_bins: NDArray[np.uint8]) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_features(self) -> int: ...
    def read_dense(
        self,
        pieces: list[tuple[Features, NDArray[np.intp] | None]],
        sources: NDArray[np.intp],
        edges: Edges,
        n_threads: int,
    ) -> None: ...
    def read_sparse(self, matrix: object, edges: Edges, n_threads: int) -> None: ...
    def describe(self) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]: ...
