from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Columns

GROUP_SIZE: int
GROUP_DTYPE: np.dtype[np.void]

class Layout:
    def __init__(
        self, groups: NDArray[np.void], places: NDArray[np.intp], n_sections: int, n_pairs: int
    ) -> None: ...
    def add_dense(
        self, first_group: int, stop_group: int, bins: NDArray[np.uint8], spreads: NDArray[np.int64]
    ) -> None: ...
    def add_unfilled(self, first_group: int, stop_group: int) -> None: ...
    def omits_defaults(self) -> bool: ...
    def positions(self, n_bins: NDArray[np.intp], n_planes: int) -> NDArray[np.int64]: ...
    def add_sparse(self, first_group: int, stop_group: int, columns: Columns) -> None: ...

def interleave(
    columns: Columns, lanes: list[int | NDArray[Any] | None], align: bool, n_threads: int
) -> NDArray[np.uint8]: ...
