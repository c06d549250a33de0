"""Sparse matrices of any format, checked and brought to canonical CSR.

SciPy follows indices without checking them and caches whether they are sorted, though users may
change them afterwards. So every index is checked here before SciPy or an engine reads it.
"""

from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csc_array, csc_matrix, csr_array, csr_matrix

from .._core.sparse_check import is_canonical, is_ready, is_valid_pointer
from .._core.transpose import transpose
from ..typing import Array
from .columns import FLOAT_TYPES, as_floats, check_real

Csr: TypeAlias = "csr_array[Any, tuple[int, int]]"

CSR_TYPES = (csr_array, csr_matrix)
COMPRESSED_TYPES = (*CSR_TYPES, csc_array, csc_matrix)
TALL = 4096  # rows, from which CSC is worth converting in blocks


def ready_csr(matrix: Any, n_columns: int) -> "Csr | None":
    """Return a CSR matrix as `read_sparse` would, if it has that width and needs no tidying."""
    shape = matrix.shape
    if shape[1:] == (n_columns,) and is_ready(matrix.indptr, matrix.indices, matrix.data, *shape):
        return _twin(matrix)
    return None


def can_multiply(matrix: Any, n_columns: int) -> bool:
    """Tell whether a CSR or CSC matrix has that width, floats, and indices that stay inside it.

    A product needs neither sorted indices nor distinct ones.
    """
    if matrix.shape[1:] != (n_columns,):
        return False
    n_lines, length = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    return is_ready(matrix.indptr, matrix.indices, matrix.data, n_lines, length, needs_order=False)


def read_sparse(matrix: Any, name: str) -> Csr:
    """Return a 2-D matrix as canonical float CSR, sharing its memory if it already is that."""
    _check_storage(matrix, name)
    if matrix.format != "csr":
        matrix = _to_csr(matrix, name)
    n_rows, n_columns = matrix.shape
    pointer, indices = _checked_pointer(matrix, n_rows, name)
    data = matrix.data[: len(indices)]
    if not is_canonical(pointer, indices, n_columns):
        _check_range(indices, n_columns, name)
        # Duplicates are added in the caller's dtype, so that True twice is still 1.
        tidy = csr_array((data, indices, pointer), shape=matrix.shape, copy=True)
        tidy.sum_duplicates()
        data, indices, pointer = tidy.data, tidy.indices, tidy.indptr
    result = _twin(matrix)
    result.data = np.ascontiguousarray(as_floats(data))
    result.indices, result.indptr = indices, pointer
    return result


def _to_csr(matrix: Any, name: str) -> Any:
    _check_before_conversion(matrix, name)
    (n_rows, n_columns), is_csc = matrix.shape, matrix.format == "csc"
    if is_csc and matrix.dtype in FLOAT_TYPES and max(n_columns, TALL) < n_rows < 2**31:
        starts, rows = _checked_pointer(matrix, n_columns, name)
        data = np.require(matrix.data[: len(rows)], requirements=["C", "A"])
        return csr_array(transpose(data, rows, starts, n_rows), matrix.shape)
    try:
        return matrix.tocsr()
    except OverflowError as error:  # the formats that keep Python numbers
        raise ValueError(f"Sparse {name} has an index or value out of range: {error}.") from None


def _twin(matrix: Any) -> Csr:
    """Share a CSR matrix's arrays. SciPy's constructor would be most of a short one's cost."""
    twin = csr_array.__new__(csr_array)
    twin.__dict__ = matrix.__dict__.copy()
    twin.has_canonical_format = True
    return twin


def _check_storage(matrix: Any, name: str) -> None:
    """Check that the parts which users can replace are arrays with the right number of axes."""
    parts = vars(matrix)
    axes = {"data": {"bsr": 3, "dia": 2}.get(matrix.format, 1)}
    axes |= dict.fromkeys(("indices", "indptr", "offsets", "rows"), 1)
    arrays = [(part, parts[part], ndim) for part, ndim in axes.items() if part in parts]
    for part, array, ndim in arrays + [("coords", array, 1) for array in parts.get("coords", ())]:
        if not isinstance(array, np.ndarray) or array.ndim != ndim:
            raise ValueError(f"Sparse {name} is broken: its {part} must be a {ndim}-D array.")
    check_real(matrix.dtype, name)


def _check_before_conversion(matrix: Any, name: str) -> None:
    n_rows, n_columns = matrix.shape
    if matrix.format == "csc":
        _check_range(_checked_pointer(matrix, n_columns, name)[1], n_rows, name)
    elif matrix.format == "bsr":
        height, width = matrix.blocksize
        if not height or not width or n_rows % height or n_columns % width:
            raise ValueError(f"Sparse {name} has blocks of {height, width}, which do not tile it.")
        _check_range(_checked_pointer(matrix, n_rows // height, name)[1], n_columns // width, name)
    elif matrix.format == "coo":
        for indices, size in zip(matrix.coords, matrix.shape, strict=True):
            _check_entries(indices, matrix.data, name)
            _check_range(indices, size, name)
    elif matrix.format == "dia":
        _check_diagonals(matrix, name)
    elif matrix.format == "lil":
        _check_lists(matrix, name)


def _check_diagonals(matrix: Any, name: str) -> None:
    offsets = matrix.offsets
    _check_entries(offsets, matrix.data, name)
    # A diagonal may lie outside the matrix, but not so far that SciPy's 32-bit sums wrap.
    reach = max(2**30, *matrix.shape)
    is_near = offsets.dtype.kind == "i" and ((-reach <= offsets) & (offsets <= reach)).all()
    if not is_near or len(np.unique(offsets)) < len(offsets):
        raise ValueError(f"Sparse {name} needs distinct signed offsets within {reach} of zero.")


def _check_lists(matrix: Any, name: str) -> None:
    n_rows, n_columns = matrix.shape
    lengths = list(map(len, matrix.rows))
    if len(lengths) != n_rows or lengths != list(map(len, matrix.data)):
        raise ValueError(f"Sparse {name} needs, in each of {n_rows} rows, one index per value.")
    if len(indices := np.array(list(chain.from_iterable(matrix.rows)))):
        _check_entries(indices, indices.ravel(), name)
        _check_range(indices, n_columns, name)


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
