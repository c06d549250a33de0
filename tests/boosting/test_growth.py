"""Trees against a plain NumPy grower, scikit-learn and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.heads import Head, TweedieHead
from tests.boosting import plain
from tests.boosting.samples import FIXED, smooth

SHORT = {"max_iter": 3, "learning_rate": 0.3, "early_stopping": False}
STUMP = {"max_iter": 1, "learning_rate": 1.0, "max_leaf_nodes": 2, "l2_regularization": 0.0}


def coarse(seed, missing=0.0):
    """Few distinct values keep the plain grower quick, and give each value its own bin."""
    X, y = smooth(400, 5, seed)
    X = np.round(3 * X)
    X[np.random.default_rng(seed).random(X.shape) < missing] = np.nan
    return X, y


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("missing", [0.0, 0.15])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2_regularization": 0.0},
        {"l2_regularization": 50.0},
        {"l1_regularization": 4.0},
        {"max_depth": 2},
        {"max_leaf_nodes": 20, "min_samples_leaf": 15},
    ],
    ids=str,
)
def test_regression_matches_the_plain_grower(seed, missing, options):
    X, y = coarse(seed, missing)
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(y))
    grower = plain.PlainGrower(**options)
    baseline = np.average(y, weights=weights)
    raw, gains = plain.boost(grower, X, y, plain.squared_error, baseline, 0.3, 3, weights)
    model = BoostedTreesRegressor(**SHORT, **vars(grower)).fit(X, y, weights)
    assert_allclose(model.predict(X), raw, atol=1e-6)
    assert_allclose(model.feature_gains_, gains, rtol=1e-3)


def test_log_loss_matches_the_plain_grower():
    X, y = coarse(0, 0.1)
    y = (y > 0.5).astype(float)
    grower = plain.PlainGrower()
    raw, _ = plain.boost(grower, X, y, plain.log_loss, np.log(y.mean() / (1 - y.mean())), 0.3, 3)
    model = BoostedTreesClassifier(**SHORT, **vars(grower)).fit(X, y)
    assert_allclose(model.predict_raw(X), raw, atol=1e-6)


def test_poisson_matches_the_plain_grower():
    X, y = coarse(1)
    y = np.random.default_rng(0).poisson(np.exp(y / 2)).astype(float)
    grower = plain.PlainGrower()
    raw, _ = plain.boost(grower, X, y, plain.poisson, np.log(y.mean()), 0.3, 3)
    model = BoostedTreesRegressor("poisson", **SHORT, **vars(grower)).fit(X, y)
    assert_allclose(model.predict(X), np.exp(raw), rtol=1e-6)


def test_a_tree_per_class_matches_the_plain_grower():
    X, y = coarse(2)
    labels = np.digitize(y, [-1, 0.8])
    one_hot, grower = np.eye(3)[labels], plain.PlainGrower(max_leaf_nodes=4)
    raw, _ = plain.boost(grower, X, one_hot, plain.softmax_loss, np.log(one_hot.mean(0)), 0.3, 3)
    model = BoostedTreesClassifier(multi_output="separate", **SHORT, **vars(grower)).fit(X, labels)
    assert_allclose(model.predict_proba(X), plain.softmax_loss(0, raw)[0], atol=1e-6)


@pytest.mark.parametrize("multi_output", ["shared", "separate"])
@pytest.mark.parametrize("n_outputs", [2, 6])
def test_several_targets_match_the_plain_grower(multi_output, n_outputs):
    X, y = coarse(3, 0.1)
    Y = y[:, None] + np.nan_to_num(X) @ np.random.default_rng(0).normal(size=(5, n_outputs)) / 4
    grower, shared = plain.PlainGrower(max_leaf_nodes=5), multi_output == "shared"
    raw, _ = plain.boost(grower, X, Y, plain.squared_error, Y.mean(0), 0.3, 3, shared=shared)
    model = BoostedTreesRegressor(multi_output=multi_output, **SHORT, **vars(grower)).fit(X, Y)
    assert_allclose(model.predict(X), raw, atol=1e-6)
    assert model.n_trees_per_iteration_ == (1 if shared else n_outputs)


@pytest.mark.parametrize("missing", [0.0, 0.1])
def test_a_subset_split_is_the_best_of_all_subsets(missing):
    generator = np.random.default_rng(0)
    levels = generator.integers(7, size=700)
    y = generator.normal(size=7)[levels] + generator.normal(size=700) / 4
    X = np.where(generator.random(700) < missing, np.nan, levels)[:, None]
    grower = plain.PlainGrower(max_leaf_nodes=3, l2_regularization=0.0, categorical_features=[0])
    raw, _ = plain.boost(grower, X, y, plain.squared_error, y.mean(), 0.3, 3)
    assert_allclose(BoostedTreesRegressor(**SHORT, **vars(grower)).fit(X, y).predict(X), raw, 1e-5)


def test_matches_scikit_learn_on_few_distinct_values():
    X, y = smooth(3000)
    X, y = np.round(8 * X), y > 0
    settings = {**SHORT, "max_leaf_nodes": 6, "l2_regularization": 1.0}
    ours = BoostedTreesClassifier(**settings).fit(X, y).predict_proba(X)
    assert_allclose(
        ours, HistGradientBoostingClassifier(**settings).fit(X, y).predict_proba(X), 1e-5
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.83])
def test_quantile_leaves_hold_the_quantile(quantile, weighted):
    generator = np.random.default_rng(0)
    side = np.arange(302) % 2
    y = generator.standard_t(3, 302) + 100 * side
    weights = generator.uniform(0.1, 2, 302) if weighted else np.ones(302)
    model = BoostedTreesRegressor("quantile", quantile=quantile, **STUMP)
    predicted = model.fit(side[:, None], y, weights if weighted else None).predict([[0], [1]])
    expected = [
        np.quantile(y[side == k], quantile, weights=weights[side == k], method="inverted_cdf")
        for k in (0, 1)
    ]
    assert_allclose(predicted, expected)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "huber", "huber_delta": 1.0},
        {"loss": "gamma"},
        {"loss": "poisson"},
        {"head": TweedieHead(power=1.5)},
        {"head": TweedieHead(power=3.0)},
    ],
    ids=str,
)
def test_every_regression_loss_learns(options):
    X, y = smooth(2000, noise=0.1)
    y = 1000 * np.exp(y / 3)
    model = BoostedTreesRegressor(random_state=0, **options).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.85


@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge", "squared_hinge"])
@pytest.mark.parametrize("edges", [[0], [-1, 1]])
def test_every_margin_loss_learns(loss, edges):
    X, y = smooth(2000, noise=0.05)
    y = np.digitize(y, edges)
    model = BoostedTreesClassifier(loss, random_state=0).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.85
    assert not hasattr(model, "staged_predict_proba")


class OwnSquares(Head):
    def pointwise_loss(self, y, raw):
        return (y - raw) ** 2 / 2

    def gradient_hessian(self, y, raw):
        return raw - y, np.ones_like(raw)


@pytest.mark.parametrize("settings", [FIXED, {"random_state": 0}], ids=["fixed", "auto"])
def test_a_numpy_head_equals_the_compiled_loss(settings):
    X, y = smooth(500)
    weights = np.linspace(0.5, 2, len(y))
    own = BoostedTreesRegressor(head=OwnSquares(), **settings).fit(X, y, weights)
    built_in = BoostedTreesRegressor(**settings).fit(X, y, weights)
    assert_allclose(own.predict(X), built_in.predict(X), atol=1e-6)


def test_any_number_of_leaves():
    X = np.column_stack(np.divmod(np.arange(2000), 8))
    y = np.random.default_rng(0).integers(10, size=2000)
    model = BoostedTreesRegressor(**STUMP | {"max_leaf_nodes": None, "min_samples_leaf": 1})
    leaves = model.fit(X, y).apply(X)[:, 0]
    assert leaves.max() > 1500
    assert_allclose(
        model.predict(X), (np.bincount(leaves, y) / np.bincount(leaves))[leaves], 0, 1e-6
    )


def test_a_pure_leaf_is_not_split():
    X, _ = smooth(5000)
    X[:, 0] = X[:, 0] > 0.3
    model = BoostedTreesRegressor(**FIXED, l2_regularization=0.0).fit(X, 0.7 * X[:, 0])
    assert_array_equal(model.feature_usage_counts_, [20, 0, 0, 0, 0, 0])


def test_a_sketch_of_many_outputs_finds_what_they_share():
    X, y = smooth(2000, 12)
    Y = np.outer(y, np.linspace(-1, 1, 40)) + np.outer(X[:, 9], np.arange(40) % 3)
    model = BoostedTreesRegressor(multi_output="shared", max_iter=100).fit(X[:1500], Y[:1500])
    assert model.score(X[1500:], Y[1500:]) > 0.9
    assert model.feature_importances_[[0, 1, 2, 3, 9]].sum() > 0.97


def test_packed_sums_do_not_overflow_in_large_or_heavy_leaves():
    generator = np.random.default_rng(0)
    x = generator.integers(20, size=60_000)
    y = (x > 12) + generator.normal(size=len(x)) / 10
    for weights in (np.ones(len(x)), np.where(np.arange(len(x)) < 300, 1e4, 1.0)):
        model = BoostedTreesRegressor(**STUMP, early_stopping=False).fit(x[:, None], y, weights)
        means = [np.average(y[side], weights=weights[side]) for side in (x <= 12, x > 12)]
        assert_allclose(model.predict([[12], [13]]), means, atol=1e-6)


class OwnAbsolute(Head):
    def pointwise_loss(self, y, raw):
        return np.abs(y - raw)

    def gradient_hessian(self, y, raw):
        return np.sign(raw - y), np.zeros_like(raw)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_a_head_without_curvature_learns_at_any_scale(scale):
    X, y = smooth()
    model = BoostedTreesRegressor(head=OwnAbsolute(), max_iter=100).fit(X, scale * y)
    assert model.score(X, scale * y) > 0.9
