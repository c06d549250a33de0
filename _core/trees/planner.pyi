import numpy as np
from numpy.typing import NDArray

from .layout import Layout
from .quantise import Terms
from .rules import Rules

PLACES_PER_LEAF: int

class Planner:
    def __init__(
        self,
        layout: Layout,
        terms: Terms,
        rules: Rules,
        positions: NDArray[np.int64],
        pool_bytes: int,
        most_ordered: int,
    ) -> None: ...
    def begin(self, cells: NDArray[np.int32]) -> None: ...
    def order(self, least_gain: float) -> tuple[NDArray[np.void], NDArray[np.intp]] | None: ...
    def receive(self, sums: NDArray[np.int32]) -> None: ...
    def finish(self) -> tuple[NDArray[np.void], NDArray[np.void], NDArray[np.uint32]]: ...
