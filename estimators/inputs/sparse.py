"""Sparse matrices of any format, checked and brought to canonical CSR.

SciPy follows indices without checking them and caches whether they are sorted, though users may
change them afterwards. So every index is checked here before SciPy or an engine reads it.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._core.sparse_check import is_canonical, is_valid_pointer
from ..typing import Array
from .columns import as_floats, check_real


def read_sparse(matrix: Any, name: str) -> "csr_array[Any, tuple[int, int]]":
    """Return a 2-D matrix as canonical float CSR, sharing its memory if it already is that."""
    check_real(matrix.dtype, name)
    if matrix.format != "csr":
        _check_before_conversion(matrix, name)
        matrix = matrix.tocsr()
    n_rows, n_columns = matrix.shape
    pointer, indices = _checked_pointer(matrix, n_rows, name)
    data = matrix.data[: len(indices)]
    if not is_canonical(pointer, indices, n_columns):
        _check_range(indices, n_columns, name)
        # Duplicates are added in the caller's dtype, so that True twice is still 1.
        tidy = csr_array((data, indices, pointer), shape=matrix.shape, copy=True)
        tidy.sum_duplicates()
        data, indices, pointer = tidy.data, tidy.indices, tidy.indptr
    # SciPy's constructor would check all this again, which is most of the cost of a short matrix.
    result = csr_array.__new__(csr_array)
    vars(result).update(vars(matrix))
    result.data = np.ascontiguousarray(as_floats(data))
    result.indices, result.indptr = indices, pointer
    result.has_canonical_format = True
    return result


def _check_before_conversion(matrix: Any, name: str) -> None:
    n_rows, n_columns = matrix.shape
    if matrix.format == "csc":
        _check_range(_checked_pointer(matrix, n_columns, name)[1], n_rows, name)
    elif matrix.format == "bsr":
        height, width = matrix.blocksize
        _check_range(_checked_pointer(matrix, n_rows // height, name)[1], n_columns // width, name)
    elif matrix.format == "coo":
        for indices, size in zip(matrix.coords, matrix.shape, strict=True):
            _check_entries(indices, matrix.data, name)
            _check_range(indices, size, name)


def _checked_pointer(matrix: Any, n_lines: int, name: str) -> tuple[Array, Array]:
    """Return the index pointer and the indices in use, contiguous and of one integer type."""
    pointer, indices = matrix.indptr, matrix.indices
    _check_entries(indices, matrix.data, name)
    if pointer.shape == (n_lines + 1,) and pointer.dtype.kind in "iu":
        dtype = np.int32 if pointer.dtype == indices.dtype == np.int32 else np.int64
        pointer = np.ascontiguousarray(pointer, dtype=dtype)
        if is_valid_pointer(pointer, len(indices)):
            return pointer, np.ascontiguousarray(indices[: pointer[-1]], dtype=dtype)
    raise ValueError(
        f"Sparse {name} has a broken index pointer: indptr must hold {n_lines + 1} integers that "
        f"start at 0, never fall, and end within its {len(indices)} indices."
    )


def _check_entries(indices: Array, data: Array, name: str) -> None:
    if indices.dtype.kind not in "iu" or indices.shape != data.shape[:1]:
        raise ValueError(
            f"Sparse {name} needs integer indices, one per stored value. It has {len(data)} "
            f"values, and indices of type {indices.dtype} and shape {indices.shape}."
        )


def _check_range(indices: Array, size: int, name: str) -> None:
    if len(indices) and (indices.min() < 0 or indices.max() >= size):
        raise ValueError(
            f"Sparse {name} has indices outside the matrix: they run from {indices.min()} to "
            f"{indices.max()} along an axis of length {size}."
        )
