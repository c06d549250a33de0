"""The kernels against the same arithmetic in NumPy."""

import numpy as np
import pytest
from scipy import sparse

from headwood._core import linear
from headwood._core.losses import Hinge, Logistic, Pinball, Softmax

N_ROWS, N_COLUMNS = 3000, 37


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["dense", "int32", "int64"])
def layout(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def matrices(request, layout, rng):
    """Return a view of some rows, and the same rows in NumPy with their column of ones."""
    shape = N_ROWS + 100, N_COLUMNS
    dense = (rng.normal(size=shape) * (rng.random(shape) < 0.4)).astype(request.param)
    dense[5] = 0
    source = dense
    if layout != "dense":
        source = sparse.csr_array(dense)
        source.indices, source.indptr = source.indices.astype(layout), source.indptr.astype(layout)
    rows = rng.permutation(len(dense))[:N_ROWS]
    return linear.Matrix(source, 3).take(rows), np.c_[dense[rows], np.ones(N_ROWS)]


@pytest.mark.parametrize("n_outputs", [1, 2, 8, 13, 24, 32, 270])
def test_products(matrices, n_outputs, rng):
    X, Z = matrices
    weights, cells = rng.normal(size=(N_COLUMNS + 1, n_outputs)), rng.random((N_ROWS, n_outputs))
    raw = Z @ weights
    centred = raw - (raw * cells).sum(axis=1, keepdims=True)
    for found, expected in [
        (linear.scores(X, weights), raw),
        (linear.column_energy(X, cells), (Z**2).T @ cells),
        (linear.curve(X, weights, cells, None), Z.T @ (cells * raw)),
        (linear.curve(X, weights, cells, cells), Z.T @ (cells * centred)),
    ]:
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("columns", [np.arange(N_COLUMNS + 1), np.array([2, 3, 30, N_COLUMNS])])
def test_gram(matrices, columns, rng):
    X, Z = matrices
    factors = rng.random(N_ROWS)
    expected = np.tril(Z[:, columns].T * factors @ Z[:, columns])
    np.testing.assert_allclose(np.tril(linear.gram(X, factors, columns)), expected, atol=1e-10)
    np.testing.assert_allclose(linear.squared_lengths(X), (Z**2).sum(axis=1) - 1, atol=1e-12)


@pytest.mark.parametrize(("loss", "n_outputs"), [(Logistic(), 1), (Softmax(), 3)])
def test_expansion_against_differences(matrices, loss, n_outputs, rng):
    X, Z = matrices
    y = np.eye(3)[rng.integers(3, size=N_ROWS), :n_outputs].copy()
    row_weights, offset = rng.random(N_ROWS), rng.normal(size=y.shape)
    weights, step = rng.normal(size=(2, N_COLUMNS + 1, n_outputs)) / 4

    def pull_at(weights):
        return -Z.T * row_weights @ loss.gradient_hessian(y, Z @ weights + offset)[0]

    cells = np.empty((3, *y.shape))
    value, pull, lower = linear.expand(X, loss, y, row_weights, offset, weights, cells)
    hessian = np.tril(lower) + np.tril(lower, -1).T
    bend = (pull_at(weights - 1e-5 * step) - pull_at(weights + 1e-5 * step)) / 2e-5
    assert value == pytest.approx(row_weights @ loss.pointwise(y, Z @ weights + offset))
    np.testing.assert_allclose(pull, pull_at(weights), atol=1e-10)
    np.testing.assert_allclose(hessian @ step.ravel(), bend.ravel(), atol=1e-6)


@pytest.mark.parametrize("n_outputs", [1, 5])
def test_undamped_weights_follow_the_dual_variables(matrices, n_outputs, rng):
    X, Z = matrices
    y, row_weights = rng.integers(2, size=(N_ROWS, n_outputs)) * 1.0, rng.random(N_ROWS)
    ascent = linear.Ascent(X, Logistic(), y, row_weights, None, np.zeros_like(y), 0.5, 0)
    ascent.pull.damp(np.zeros(N_COLUMNS + 1), 2.0, (0, N_COLUMNS))
    for _ in range(3):
        ascent.run_epoch(ascent.pull.n_parts, 0)
        ascent.pull.settle()
    weights = ascent.pull.weights()
    pull = (Z.T * row_weights @ ascent.witness())[1:-1]
    assert not weights[[0, -1]].any()
    np.testing.assert_allclose(weights[1:-1], (pull - pull.clip(-0.5, 0.5)) / 2, atol=1e-11)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_balance_only_shrinks(n_outputs, rng):
    before, row_weights = rng.normal(0.3, size=(N_ROWS, n_outputs)), rng.random(N_ROWS)
    dual = before.copy()
    linear.balance(dual, [linear.weigh_sides(dual, row_weights)], 0)
    np.testing.assert_allclose(row_weights @ dual, 0, atol=1e-11)
    np.testing.assert_array_equal(dual[before < 0], before[before < 0])
    assert np.all((dual / before > 0) & (dual / before <= 1))


@pytest.mark.parametrize(("limit", "grows"), [(1, True), (0.011, False)])
def test_balance_grows_a_diffuse_side_within_its_limit(limit, grows):
    before = np.r_[0.9, 0.9, np.full(150, -0.01)][:, np.newaxis]
    dual = before.copy()
    linear.balance(dual, [linear.weigh_sides(dual, None)], limit)
    np.testing.assert_allclose(dual[[0, -1], 0], [0.9, -0.012] if grows else [0.75, -0.01])


def test_drawn_rows_stand_for_all(rng):
    importance = rng.exponential(size=200_000) * (np.arange(200_000) % 2)
    rows, boosts = linear.draw_rows(importance, 5000, 1)
    assert len(rows) == pytest.approx(5000, rel=0.1)
    assert importance[rows].all()
    assert importance[rows] @ boosts == pytest.approx(importance.sum(), rel=0.05)


@pytest.mark.parametrize(
    ("loss", "corner"), [(Hinge(), (0, 1, True)), (Pinball(0.8), (-0.2, 0.8, False))]
)
def test_barrier_rounds_the_corner(loss, corner, rng):
    y, raw = rng.integers(2, size=(50, 1)) * 1.0, rng.normal(size=(50, 1))
    low = linear.Barrier(*corner, 1e-10)
    np.testing.assert_allclose(low.pointwise(y, raw), loss.pointwise(y, raw), atol=1e-8)
    high = linear.Barrier(*corner, 0.1)
    gradient, hessian = high.gradient_hessian(y, raw)
    rise = high.pointwise(y, raw + 1e-6) - high.pointwise(y, raw - 1e-6)
    bend = high.gradient_hessian(y, raw + 1e-6)[0] - high.gradient_hessian(y, raw - 1e-6)[0]
    np.testing.assert_allclose(gradient[:, 0], rise / 2e-6, atol=1e-7)
    np.testing.assert_allclose(hessian, bend / 2e-6, atol=1e-7)


def test_mismatched_arrays_are_refused():
    X = linear.Matrix(np.ones((4, 2)))
    with pytest.raises(ValueError, match="shape"):
        linear.scores(X, np.ones((2, 1)))
    with pytest.raises(ValueError, match="contiguous"):
        linear.Matrix(np.ones((4, 2), order="F"))
    with pytest.raises(IndexError):
        X.take(np.array([4]))


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_scores_by_column_equal_the_one_hot_product(n_outputs, rng):
    numbers, codes = rng.normal(size=(5000, 2)), rng.integers(-1, 4, 5000)
    columns = [numbers[:, 0], np.where(codes < 0, np.nan, codes), numbers[:, 1].astype(np.float32)]
    design = np.column_stack([columns[0], codes[:, None] == np.arange(4), columns[2]])
    weights = rng.normal(size=(7, n_outputs))
    found = linear.column_scores(columns, np.array([0, 1, 5, 6]), {1}, weights, 2)
    np.testing.assert_allclose(found, design @ weights[:-1] + weights[-1], atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_short_sparse_rows_keep_to_themselves(dtype, index_type, rng):
    density = rng.choice([0, 0.05, 0.16, 1], size=(1001, 1), p=[0.2, 0.5, 0.25, 0.05])
    dense = (rng.normal(size=(1001, 100)) * (rng.random((1001, 100)) < density)).astype(dtype)
    X, weights, cells = sparse.csr_array(dense), rng.normal(size=(101, 1)), rng.random((1001, 1))
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    Z = np.c_[dense, np.ones(1001)]
    found = linear.curve(linear.Matrix(X), weights, cells, None)
    np.testing.assert_allclose(found, Z.T @ (cells * (Z @ weights)), atol=1e-10)
    X.data[::200] = np.inf
    expected = X @ weights[:-1] + weights[-1]
    np.testing.assert_allclose(linear.scores(linear.Matrix(X), weights), expected, atol=1e-13)
