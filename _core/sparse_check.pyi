from typing import Any

from numpy.typing import NDArray

def is_valid_pointer(pointer: NDArray[Any], n_entries: int) -> bool: ...
def is_canonical(pointer: NDArray[Any], indices: NDArray[Any], n_columns: int) -> bool: ...
def is_ready(
    pointer: object,
    indices: object,
    data: object,
    n_rows: int,
    n_columns: int,
    needs_order: bool = True,
) -> bool: ...
