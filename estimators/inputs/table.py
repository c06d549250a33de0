"""What engines receive."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from scipy.sparse import csr_array

from ..typing import Array, Floats

Values: TypeAlias = "Array | csr_array[Any, tuple[int, int]] | list[Array]"


@dataclass(slots=True, eq=False)
class Table:
    """The numbers of X. They may be the caller's own memory, so nobody writes to them.

    Attributes
    ----------
    values : ndarray, csr_array or list of ndarray
        A 2-D array; a CSR array whose indices are checked, sorted and free of duplicates (it
        may store zeros); or one 1-D array per column. Each is float32 or float64, aligned and in
        native byte order, and dense arrays have any strides. A categorical column holds positions
        among its levels, and NaN for a missing or unseen one. Infinity is let through.
    n_rows, n_columns : int
        The shape, in which the offset column counts.
    offset : ndarray of shape (n_rows,) or None
        The offset column as finite float64. It is in `values` too, where engines skip it.
    """

    values: Values
    n_rows: int
    n_columns: int
    offset: Floats | None = None

    @property
    def size(self) -> int:
        """The number of values that are stored."""
        return self.n_rows * self.n_columns if isinstance(self.values, list) else self.values.size


class Labelled(NamedTuple):
    """Rows with their encoded targets, of shape (n_rows, n_targets), and weights (None: all 1)."""

    table: Table
    targets: Floats
    weights: Floats | None
