from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

class Features:
    def __init__(
        self, values: object, n_rows: int, n_columns: int, derived: Sequence[NDArray[Any]] = ()
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
