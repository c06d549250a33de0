import numpy as np
from numpy.typing import NDArray

from .layout import Layout
from .partition import Partition
from .quantise import Terms
from .rules import Rules

class LocalGrower:
    def __init__(
        self, layout: Layout, partition: Partition, terms: Terms, rules: Rules, pool_bytes: int
    ) -> None: ...
    def grow(self) -> NDArray[np.void]: ...
