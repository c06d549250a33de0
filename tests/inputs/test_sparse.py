"""Sparse matrices become canonical CSR, and broken ones are refused before they are followed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from headwood._core.sparse_check import is_canonical
from headwood.inputs import learn_schema

X = np.array([[0, 2, 3], [0, 0, 0], [4, 0, 5], [0, 6, 0]], dtype=np.float64)


def read(matrix):
    return learn_schema(matrix)[1].values


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32])
def test_every_layout(layout, container, dtype):
    values = read(container(X.astype(dtype)).asformat(layout))
    assert isinstance(values, sparse.csr_array)
    assert values.dtype in (np.float32, np.float64)
    assert_array_equal(values.toarray(), X)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_canonical_input_is_not_copied(container, index_type):
    matrix = container(X)
    matrix.indices, matrix.indptr = (
        matrix.indices.astype(index_type),
        matrix.indptr.astype(index_type),
    )
    values = read(matrix)
    for part in ["data", "indices", "indptr"]:
        assert np.shares_memory(getattr(values, part), getattr(matrix, part))


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_array])
def test_untidy_input_is_tidied_in_a_copy_whatever_its_flags_claim(container):
    matrix = container(([1.0, 2.0, 3.0, 0.0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    expected = matrix.toarray()
    matrix.has_canonical_format = True
    values = read(matrix)
    assert_array_equal(values.toarray(), expected)
    assert values.nnz == 3
    assert_array_equal(values.indices[:2], [0, 1])
    assert_array_equal(matrix.indices, [1, 0, 1, 0])
    assert_array_equal(matrix.data, [1, 2, 3, 0])


def test_boolean_entries_count_as_one():
    assert read(sparse.csr_array(([True, True], [0, 0], [0, 2]), shape=(1, 1)))[0, 0] == 1


def test_no_entries_no_rows_and_an_offset():
    schema, table = learn_schema(sparse.csc_array(X), offset_column=2)
    assert_array_equal(table.offset, X[:, 2])
    assert schema.read(sparse.csr_array((0, 3))).n_rows == 0
    assert_array_equal(schema.read(sparse.csr_array((2, 3))).offset, [0, 0])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("index", [-1, 4, 2**31 - 1])
@pytest.mark.parametrize("entry", [0, 1, -1])
def test_indices_outside_the_matrix(layout, index, entry):
    matrix = sparse.bsr_array(X, blocksize=(1, 1)).asformat(layout)
    (matrix.row if layout == "coo" else matrix.indices)[entry] = index
    with pytest.raises(ValueError, match="indices outside"):
        read(matrix)


@pytest.mark.parametrize("pointer", [[1, 2, 2, 4, 5], [0, 9, 2, 4, 5], [0, 2, 2, 4, 6], [0, 2, 5]])
def test_broken_pointers(pointer):
    for matrix in [sparse.csr_array(X), sparse.csc_array(X.T)]:
        matrix.indptr = np.array(pointer)
        with pytest.raises(ValueError, match="index pointer"):
            read(matrix)


def test_other_refusals():
    short = sparse.csr_array(X)
    short.data = short.data[:2]
    with pytest.raises(ValueError, match="one per stored value"):
        read(short)
    with pytest.raises(ValueError, match="Complex"):
        read(sparse.csr_array(X * 1j))
    with pytest.raises(ValueError, match="categorical_features"):
        learn_schema(sparse.csr_array(X), categorical_features=[0])


def test_the_kernel_agrees_with_a_plain_loop():
    rng = np.random.default_rng(0)
    answers = set()
    for _ in range(300):
        matrix = sparse.csr_array(rng.random((40, 12)) < rng.uniform(0.05, 0.8))
        matrix.indices[rng.integers(matrix.nnz)] += rng.integers(-2, 3)
        rows = np.split(matrix.indices, matrix.indptr[1:-1])
        expected = all((np.diff([-1, *row, 12]) > 0).all() for row in rows)
        assert is_canonical(matrix.indptr, matrix.indices, 12) == expected
        answers.add(expected)
    assert answers == {True, False}
