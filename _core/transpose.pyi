from typing import Any

from numpy.typing import NDArray

def transpose(
    data: NDArray[Any], rows: NDArray[Any], starts: NDArray[Any], n_rows: int
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
