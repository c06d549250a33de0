"""Things that must not change the model."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.boosting import builder, layout
from headwood.inputs import sampling
from tests.boosting.samples import FIXED, frame, mixed, smooth

RANDOMISED = FIXED | {"subsample": 0.7, "max_features": 0.5, "split_noise": 5.0}
VARIANTS = {
    "plain": FIXED,
    "randomised": RANDOMISED,
    "quantile": RANDOMISED | {"loss": "quantile", "quantile": 0.3},
    "constrained": RANDOMISED | {"l1_regularization": 1.0, "dropout_rate": 0.2},
}


def fitted_scores(X, y, weights=None, on=None, **settings):
    model = BoostedTreesRegressor(**settings).fit(X, y, weights)
    return model.predict(X if on is None else on)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("n_outputs", [1, 9])
def test_threads_give_the_same_bits(variant, n_outputs):
    X, y = mixed(12_000)
    X, y = X[:, 12:60], np.outer(y, np.arange(1, n_outputs + 1)).squeeze()
    weights = np.random.default_rng(0).lognormal(size=len(y))
    settings = VARIANTS[variant] | {"max_iter": 4, "max_leaf_nodes": 12, "multi_output": "shared"}
    expected = fitted_scores(X, y, weights, n_jobs=1, **settings)
    for n_jobs in (2, 5):
        assert_array_equal(fitted_scores(X, y, weights, n_jobs=n_jobs, **settings), expected)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_storage_gives_the_same_bits(variant, n_outputs, monkeypatch):
    X, y = mixed()
    y = np.outer(y, np.arange(1, n_outputs + 1)).squeeze()
    settings = VARIANTS[variant] | {"max_leaf_nodes": 8, "multi_output": "shared"}
    expected = fitted_scores(X, y, **settings)
    assert_array_equal(fitted_scores(sparse.csr_array(X), y, **settings), expected)
    monkeypatch.setattr(layout, "FEW_LANES", 0)  # list what is rare
    monkeypatch.setattr(layout, "UPDATES_PER_CODE", 1e-3)  # bundle whatever fits
    assert_array_equal(fitted_scores(X, y, **settings), expected)
    monkeypatch.setattr(layout, "DENSE_FROM", 0)  # a byte for every feature
    monkeypatch.setattr(layout, "FEW_BINS", 0)
    assert_array_equal(fitted_scores(X, y, **settings), expected)


def test_a_small_histogram_pool_gives_the_same_bits(monkeypatch):
    X, y = mixed()
    expected = fitted_scores(X, y, **RANDOMISED)
    monkeypatch.setattr(builder, "POOL_BYTES", 0)
    assert_array_equal(fitted_scores(X, y, **RANDOMISED), expected)


def test_sparse_equals_dense_when_edges_come_from_a_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE", 700)
    X, y = mixed()
    expected = fitted_scores(X, y, random_state=0)
    assert_array_equal(fitted_scores(sparse.coo_matrix(X), y, random_state=0), expected)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        lambda X: pd.DataFrame(X.astype(np.float32)),
        lambda X: pl.DataFrame(X, orient="row"),
        lambda X: pa.table({str(j): column for j, column in enumerate(X.T)}),
        lambda X: sparse.csc_array(X.astype(np.float32)),
        np.ndarray.tolist,
    ],
)
def test_containers_give_the_same_bits(convert):
    X, y = smooth(700)
    X = X.astype(np.float32).astype(np.float64)
    assert_array_equal(fitted_scores(convert(X), y, **FIXED), fitted_scores(X, y, **FIXED))


@pytest.mark.parametrize("settings", [FIXED, {"random_state": 0}], ids=["fixed", "auto"])
def test_rows_of_weight_zero_are_as_if_dropped(settings):
    X, y = frame()
    weights = np.random.default_rng(0).integers(3, size=len(y)).astype(float)
    kept = weights > 0
    y[~kept] = 1e9
    expected = fitted_scores(X[kept], y[kept], weights[kept], on=X, **settings)
    assert_allclose(fitted_scores(X, y, weights, **settings), expected, rtol=1e-12)


def test_integer_weights_learn_as_well_as_repeated_rows():
    (X, y), (X_test, y_test) = smooth(4000), smooth(4000, seed=1)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    counts[y > 1] *= 3
    settings = FIXED | {"max_iter": 60, "min_samples_leaf": 1, "l2_regularization": 5.0}
    weighted = fitted_scores(X, y, counts, on=X_test, **settings)
    repeated = fitted_scores(X.repeat(counts, 0), y.repeat(counts), on=X_test, **settings)
    unweighted = fitted_scores(X, y, on=X_test, **settings)
    errors = [np.mean((scores - y_test) ** 2) for scores in (weighted, repeated)]
    assert errors[0] == pytest.approx(errors[1], rel=0.04)
    assert abs(np.mean(weighted - repeated)) < abs(np.mean(unweighted - repeated)) / 4


@pytest.mark.parametrize(
    ("x_scale", "y_scale", "y_shift", "weight"),
    [
        (1e200, 1, 0, 1),
        (1e-200, 1, 0, 1),
        (1, 1e-6, 0, 1),
        (1, 1e-60, 0, 1),
        (1, 1e60, 0, 1),
        (1, 1, 1e10, 1),
        (1, 1, 0, 1e-3),
        (1, 1, 0, 1e50),
    ],
)
@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_scale_does_not_matter(x_scale, y_scale, y_shift, weight, loss):
    (X, y), (X_test, y_test) = frame(1000), frame(1000, seed=1)
    model = BoostedTreesRegressor(loss, random_state=2)
    expected = model.fit(X, y).score(X_test, y_test)
    X["size"] *= x_scale
    X_test["size"] *= x_scale
    model.fit(X, y * y_scale + y_shift, np.full(len(y), weight))
    assert model.score(X_test, y_test * y_scale + y_shift) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_warm_start_equals_one_longer_fit(variant):
    X, y = frame()
    settings = VARIANTS[variant] | {"learning_rate": 0.2}
    model = BoostedTreesRegressor(**settings | {"max_iter": 8, "warm_start": True}).fit(X, y)
    model = pickle.loads(pickle.dumps(model)).set_params(max_iter=20).fit(X, y)
    whole = clone(model).fit(X, y)
    assert_allclose(model.predict(X), whole.predict(X), atol=1e-6 * (variant == "constrained"))
    assert_array_equal(model.tree_weight_updates_, whole.tree_weight_updates_)


def test_class_weights_equal_sample_weights():
    X, y = smooth()
    y = np.where(y > 1, "rare", "usual")
    by_class = BoostedTreesClassifier(class_weight={"rare": 4, "usual": 1}, **FIXED).fit(X, y)
    by_row = BoostedTreesClassifier(**FIXED).fit(X, y, np.where(y == "rare", 4.0, 1.0))
    assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))


def test_unknown_label_cells_are_as_if_their_rows_were_dropped():
    X, y = smooth()
    X, Y = np.round(X), np.column_stack([y > 0, y > 1]).astype(float)
    Y[::3, 1] = np.nan
    known = ~np.isnan(Y[:, 1])
    settings = FIXED | {"min_samples_leaf": 1, "l2_regularization": 1.0, "max_leaf_nodes": 3}
    both = BoostedTreesClassifier(multi_output="separate", **settings).fit(X, Y)
    alone = BoostedTreesClassifier(**settings).fit(X[known], Y[known, 1])
    assert_allclose(both.predict_raw(X[known])[:, 1], alone.predict_raw(X[known]), atol=1e-6)
