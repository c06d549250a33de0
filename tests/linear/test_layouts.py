"""Every layout of the same numbers gives the same design and the same scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from headwood import SDCARegressor
from headwood.inputs import learn_schema
from headwood.inputs.design import design_matrix
from headwood.inputs.sparse import read_sparse

FORMATS = [sparse.csr_array, sparse.csc_array, sparse.csc_matrix]


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return rng.normal(size=(7001, 23)) * (rng.random((7001, 23)) < 0.3)


def fitted(X, n_outputs=1, **parameters):
    y = np.random.default_rng(1).normal(1, size=(len(X), n_outputs)).squeeze()
    return SDCARegressor(n_jobs=2, **parameters).fit(X, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [np.asfortranarray, lambda X: pd.DataFrame(X, copy=False)])
def test_columns_become_rows(X, layout, dtype):
    X = X.astype(dtype)
    schema, table = learn_schema(layout(X))
    design = design_matrix(table, schema, 2)
    assert design.flags.c_contiguous
    assert_array_equal(design, X, strict=True)
    model = fitted(X)
    assert_allclose(model.predict(layout(X)), X @ model.coef_ + model.intercept_, atol=1e-13)


def test_levels_become_columns(X):
    codes = np.arange(len(X)) % 4 - 1
    frame = pd.DataFrame({"a": X[:, 0], "none": pd.Categorical([None] * len(X), ["x"])})
    frame["c"], frame["d"] = pd.Categorical.from_codes(codes, [*"xyz"]), X[:, 1].astype("f4")
    schema, table = learn_schema(frame)
    expected = np.c_[frame["a"], codes[:, np.newaxis] == np.arange(3), frame["d"]]
    assert_array_equal(design_matrix(table, schema, 2).toarray(), expected)


@pytest.mark.parametrize("kind", [*FORMATS, np.asarray])
@pytest.mark.parametrize("n_outputs", [1, 4])
@pytest.mark.parametrize("offset", [None, 2])
def test_scores_of_few_rows_and_of_many(X, kind, n_outputs, offset):
    model = fitted(X, n_outputs, offset_column=offset)
    for rows in X[:2], np.zeros((2, 23)), X:
        expected = rows @ model.coef_.T + model.intercept_
        assert_allclose(model.predict(kind(rows)), expected, atol=1e-13)


@pytest.mark.parametrize("kind", FORMATS)
def test_unsorted_and_repeated_entries_add_up(X, kind):
    model, matrix = fitted(X), kind(X)
    matrix.indices[:] = np.random.default_rng(2).integers(23, size=matrix.nnz)
    expected = matrix.toarray() @ model.coef_ + model.intercept_
    assert_allclose(model.predict(matrix), expected, atol=1e-13)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("place", [3, -1])
@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("indices", -1, "outside"),
        ("indices", -(2**31), "outside"),
        ("indices", None, "outside"),
        ("indptr", -1, "pointer"),
        ("data", np.nan, "NaN"),
    ],
)
def test_a_long_broken_matrix_is_refused(X, kind, place, part, value, message):
    model, matrix = fitted(X), kind(X)
    getattr(matrix, part)[place] = value or X.shape[matrix.format == "csr"]
    with pytest.raises(ValueError, match=message):
        model.predict(matrix)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("state", ["canonical", "scrambled", "empty"])
def test_tall_columns_become_sparse_rows(X, dtype, index_type, state):
    matrix = sparse.csc_array(X.astype(dtype) * (state != "empty"))
    if state == "scrambled":
        matrix.indices = np.random.default_rng(2).integers(len(X), size=matrix.nnz)
    matrix.indices = matrix.indices.astype(index_type)
    matrix.indptr = matrix.indptr.astype(index_type)
    found = read_sparse(matrix, "X")
    assert sparse.csr_array((found.data, found.indices, found.indptr), X.shape).has_canonical_format
    assert_allclose(found.toarray(), matrix.toarray(), atol=1e-6, strict=True)


@pytest.mark.parametrize("hold", [np.array, *FORMATS])
def test_assigned_coefficients_are_checked_and_scored_in_double_precision(X, hold):
    X = X.astype(np.float32)
    model = SDCARegressor().fit(X, X[:, 0])
    model.coef_, model.intercept_ = model.coef_.astype(np.float32), 1e6 + 0.123
    expected = X.astype(float) @ model.coef_ + model.intercept_
    assert_allclose(model.predict(hold(X)), expected, rtol=1e-13)
    model.coef_ = np.ones((2, 23))
    for rows in (X, X[:1]):
        with pytest.raises(ValueError, match=r"coef_ has shape \(2, 23\)"):
            model.predict(hold(rows))
