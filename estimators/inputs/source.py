"""X in whichever container it came, seen in one way."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ..typing import Features
from .columns import Column, as_array, as_floats, read_column
from .frames import as_matrix, column_labels, column_names, frame_columns, is_frame
from .sparse import read_sparse
from .table import Values


@dataclass(frozen=True, eq=False)
class Source:
    """A 2-D ndarray, a sparse matrix or a frame, with its shape and column names."""

    data: Any
    n_rows: int
    n_columns: int
    names: tuple[str, ...] | None = None

    @property
    def is_numeric(self) -> bool:
        """Whether X is one block of numbers, which can be taken whole."""
        data = self.data
        return issparse(data) or (isinstance(data, np.ndarray) and data.dtype.kind in "biuf")

    def whole(self) -> Values:
        """Read a block of numbers."""
        return read_sparse(self.data, "X") if issparse(self.data) else as_floats(self.data)

    def columns(self) -> Iterator[Column]:
        """Read the columns one at a time."""
        if issparse(self.data):
            raise ValueError(
                "Sparse X cannot have categorical, datetime or very large integer columns. "
                "Pass a dense array or a frame, or one-hot encode the categorical_features."
            )
        if not isinstance(self.data, np.ndarray):
            return frame_columns(self.data)
        return (read_column(values, f"column {j} of X") for j, values in enumerate(self.data.T))


def open_source(X: Features) -> Source:
    """Find the shape and the column names of X, without reading its values."""
    if is_frame(X):
        labels, matrix = column_labels(X), as_matrix(X)
        return Source(X if matrix is None else matrix, len(X), len(labels), column_names(labels))
    try:
        data: Any = X if issparse(X) else as_array(X)
    except ValueError as error:
        raise ValueError(f"The rows of X must all have the same length: {error}") from None
    if data.ndim != 2:
        raise ValueError(
            f"X must be a 2-D array, sparse matrix or data frame, got {type(X).__name__} of shape "
            f"{data.shape}. Reshape your data to one row per sample and one column per feature."
        )
    return Source(data, *data.shape)
