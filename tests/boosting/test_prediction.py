"""Every way of applying a forest, against a row-by-row reading of its splits."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.boosting.forest import NODE_DTYPE, Forest
from headwood.boosting.statistics import Statistics
from headwood.inputs import Table
from tests.boosting.samples import FIXED, frame, mixed, smooth

STUMPS = FIXED | {"max_leaf_nodes": 2, "min_samples_leaf": 1, "learning_rate": 1.0}


def plain_scores(model, X):
    forest = model._forest
    raw = np.tile(forest.baseline, (len(X), 1))
    trees = np.split(forest.splits, np.cumsum(forest.n_splits)[:-1])
    values = np.split(forest.values, np.cumsum(forest.n_splits + 1)[:-1])
    for number, splits in enumerate(trees):
        leaves = np.zeros(len(X), dtype=int)
        for j, split in enumerate(splits):
            column, bits = X[:, split["feature"]], int(split["also_right"])
            if np.isnan(split["threshold"]):
                right = np.isin(column, [level for level in range(63) if bits >> level + 1 & 1])
            else:
                right = column > split["threshold"]
            leaves[(leaves == split["leaf"]) & np.where(np.isnan(column), bits & 1, right) > 0] = (
                j + 1
            )
        round, output = divmod(number, forest.trees_per_round)
        raw[:, output : output + forest.width] += forest.weights[round] * values[number][leaves]
    return raw


@pytest.mark.parametrize("max_leaf_nodes", [5, 40, 256, 400])
@pytest.mark.parametrize(("n_outputs", "mode"), [(1, "auto"), (3, "separate"), (11, "shared")])
def test_tiles_and_walks_read_the_splits(max_leaf_nodes, n_outputs, mode):
    X, y = mixed(1300)
    X = X[:, 15:25]
    X[:, 0] = np.where(np.isnan(X[:, 0]), np.nan, np.arange(len(X)) % 20)
    Y = np.outer(y, np.arange(1, n_outputs + 1)) + X[:, [-1]] + np.nan_to_num(X[:, [0]] % 3)
    settings = {"max_leaf_nodes": max_leaf_nodes, "min_samples_leaf": 1, "l2_regularization": 0.0}
    model = BoostedTreesRegressor(
        multi_output=mode, categorical_features=[0], max_iter=9, **settings
    ).fit(X, Y.squeeze())
    assert model.apply(X).max() == max_leaf_nodes - 1
    expected = plain_scores(model, X).squeeze()
    for n_rows in (0, 1, 7, 129, 1300):
        assert_array_equal(model.predict(X[:n_rows]), expected[:n_rows])
    assert_array_equal(list(model.staged_predict(X))[-1], expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_and_beside_thresholds(dtype):
    X, y = smooth(2000, 4)
    model = BoostedTreesRegressor(**FIXED).fit(X, y)
    at = model._forest.splits["threshold"].astype(dtype)
    values = np.concatenate([at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf)])
    values = np.append(values, np.array([np.inf, -np.inf, np.nan], dtype))
    probes = np.random.default_rng(0).choice(values, (3000, 4))
    expected = plain_scores(model, probes.astype(np.float64))[:, 0]
    assert_array_equal(model.predict(probes), expected)
    assert_array_equal(model.predict(sparse.csr_array(probes)), expected)


def test_more_thresholds_in_a_column_than_a_byte_holds():
    model = BoostedTreesRegressor(max_leaf_nodes=100, min_samples_leaf=1, warm_start=True)
    for seed in range(4):
        X, y = smooth(1000, 4, seed)
        model.set_params(max_iter=5 * (seed + 1)).fit(X[:, :1], y)
    assert len(np.unique(model._forest.splits["threshold"])) > 600
    for probes in (X[:, :1], sparse.csr_array(X[:, :1])):
        assert_array_equal(model.predict(probes), plain_scores(model, X)[:, 0])


@pytest.mark.parametrize(
    "pair",
    [
        (1.0, np.nextafter(1.0, 2)),
        (0.0, 5e-324),
        (1.7e308, np.inf),
        (-np.inf, -1.7e308),
        (np.inf, np.nan),
        (-np.inf, np.nan),
        (2**60, 2**60 + 1),
    ],
)
def test_any_two_values_can_be_split_apart(pair):
    X, y = np.array(pair).repeat(30)[:, None], np.repeat([0.0, 1.0], 30)
    assert_allclose(BoostedTreesRegressor(**STUMPS).fit(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("heavy", [0, 1])
def test_what_training_never_saw_follows_the_larger_child(heavy):
    x = np.where(np.arange(100) < 70, heavy, 1 - heavy)
    numeric = BoostedTreesRegressor(**STUMPS).fit(x[:, None], x)
    assert_allclose(numeric.predict([[np.nan], [-5.0], [5.0]]), [heavy, 0, 1], atol=1e-6)
    levels = BoostedTreesRegressor(**STUMPS).fit(np.array(["a", "b"])[x][:, None], x)
    assert_allclose(levels.predict(np.array([["new"], [None]], dtype=object)), heavy, atol=1e-6)


def test_bin_edges_are_percentiles():
    x = np.random.default_rng(0).lognormal(size=10_000)
    model = BoostedTreesRegressor(**FIXED, max_bins=10).fit(x[:, None], np.log(x))
    shares = [np.mean(x <= edge) for edge in np.unique(model._forest.splits["threshold"])]
    assert_allclose(shares, np.arange(1, 10) / 10)


def test_stages_are_the_shorter_fits():
    X, y = frame(600)
    y = np.digitize(y, [0.5, 2.5])
    settings = FIXED | {"learning_rate": 0.1, "max_iter": 15}
    model = BoostedTreesClassifier(**settings).fit(X, y)
    shorter = BoostedTreesClassifier(**settings | {"max_iter": 12}).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 15
        assert_array_equal(stages[11], getattr(shorter, method)(X))


def test_many_threads_may_share_a_model():
    X, y = frame()
    model = BoostedTreesRegressor(**FIXED).fit(X, y)
    expected = model.predict(X)
    with ThreadPoolExecutor(4) as pool:
        for stop, scores in zip(
            stops := range(1, 2000, 50),
            pool.map(lambda n: model.predict(X[:n]), stops),
            strict=True,
        ):
            assert_array_equal(scores, expected[:stop])


def spaced_out(X):
    return np.repeat(X, 2, axis=1)[:, ::2]


@pytest.mark.parametrize("hold", [np.ascontiguousarray, np.asfortranarray, spaced_out, np.flipud])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [1, 3, 4, 9])
def test_bins_in_every_layout_count_the_edges_below(hold, dtype, n_columns):
    """A tree for each edge sends the values above it right, so leaves add up to the bin."""
    random = np.random.default_rng(n_columns)
    counts = random.permutation([1, 2, 15, 16, 31, 32, 100, 128, 254])[:n_columns]
    edges = [np.sort(random.normal(size=count)) for count in counts]
    splits = np.zeros(counts.sum(), NODE_DTYPE)
    splits["feature"], splits["threshold"] = np.repeat(range(n_columns), counts), np.hstack(edges)
    ones = np.ones(len(splits), int)
    forest = replace(
        Forest.empty(np.zeros(1), n_columns, Statistics.none(), shared=False),
        splits=splits,
        n_splits=ones,
        values=np.column_stack([0 * ones, 256.0 ** (splits["feature"] % 6)]).reshape(-1, 1),
        weights=ones * 1.0,
    )
    X = np.column_stack([random.choice(np.r_[own, np.nan, 9, -9], 700) for own in edges])
    # Some strips have values on edges, some nearer than float32 can tell, and some neither.
    X += np.repeat([0, 1e-12, -1e-12, 1e-3, -1e-3], 140)[:, np.newaxis]
    for n_rows in (1, 5, 6, 16, 127, 128, 700):
        rows = hold(X[:n_rows].astype(dtype))
        below = (rows[:, splits["feature"]] > splits["threshold"]) @ forest.values[1::2]
        assert_array_equal(forest.raw_scores(Table(rows, n_rows, n_columns), 2), below)
