"""Constraints, sampling, dropout, offsets and level statistics."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.heads import MultiLabelHead, TweedieHead
from tests.boosting.samples import FIXED, frame, smooth


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "absolute_error"},
        {"loss": "quantile", "quantile": 0.9},
        {"loss": "huber", "l1_regularization": 1.0},
        {"loss": "poisson", "dropout_rate": 0.1, "max_iter": 40},
        {"loss": "gamma", "max_leaf_nodes": 200, "max_iter": 30, "min_samples_leaf": 2},
        {"head": TweedieHead(power=1.3)},
    ],
    ids=str,
)
def test_monotone_constraints_hold_exactly(options):
    X, y = smooth(1500)
    y = np.exp((y - X[:, 4]) / 3)
    X[::20, :2] = np.nan
    constraints = [1, 1, 0, 0, -1, 0]
    model = BoostedTreesRegressor(monotonic_cst=constraints, random_state=0, **options).fit(X, y)
    for column in np.flatnonzero(constraints):
        probes = np.repeat(X[:40, None], 60, axis=1)
        probes[:, :, column] = np.linspace(-3, 3, 60)
        curves = model.predict_raw(probes.reshape(-1, 6)).reshape(40, 60)
        assert (constraints[column] * np.diff(curves) >= 0).all()
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.7


def test_a_constraint_that_the_data_obeys_costs_little():
    X, _ = smooth(2000)
    y = X[:, 0] - np.tanh(X[:, 1])
    names = pd.DataFrame(X, columns=list("abcdef"))
    model = BoostedTreesRegressor(max_iter=100, monotonic_cst={"a": 1, "b": -1}).fit(names, y)
    assert model.score(names, y) > 0.99


@pytest.mark.parametrize(
    ("given", "allowed"),
    [
        ([[0, 1], {1, 2}], [{0, 1}, {1, 2}, {3, 4, 5}]),
        ("no_interactions", [{j} for j in range(6)]),
        ("pairwise", [{i, j} for i in range(6) for j in range(6)]),
    ],
)
def test_paths_stay_within_interaction_groups(given, allowed):
    X, y = smooth()
    forest = BoostedTreesRegressor(interaction_cst=given, **FIXED).fit(X, y)._forest
    paths = []
    for splits in np.split(forest.splits, np.cumsum(forest.n_splits)[:-1]):
        leaves = [set()]
        for split in splits:
            leaves[split["leaf"]] = leaves[split["leaf"]] | {split["feature"]}
            leaves.append(leaves[split["leaf"]])
        paths += leaves
    assert all(any(path <= group for group in allowed) for path in paths)
    assert max(map(len, paths)) == max(map(len, allowed))


def test_each_node_samples_the_stated_share_of_features():
    X, _ = smooth(500, 10)
    model = BoostedTreesRegressor(
        max_iter=1000, learning_rate=1e-4, max_leaf_nodes=2, max_features=0.3, random_state=0
    )
    assert model.fit(X, X[:, 7]).feature_usage_counts_[7] == pytest.approx(300, abs=45)


def test_subsample_is_the_share_of_rows_that_choose_splits():
    X, y = smooth(5000)
    settings = {"max_iter": 30, "learning_rate": 1e-4, "max_leaf_nodes": 2, "random_state": 0}
    whole, part = (BoostedTreesRegressor(subsample=s, **settings).fit(X, y) for s in (1.0, 0.4))
    assert part.feature_gains_.sum() / whole.feature_gains_.sum() == pytest.approx(0.4, abs=0.02)
    assert part._forest.counts.sum() == 30 * 5000


def test_a_new_tree_adds_its_counts_and_weighted_gains():
    X, y = smooth()
    model = BoostedTreesRegressor(max_iter=3, learning_rate=0.5, warm_start=True).fit(X, y)
    counts, gains = model.feature_usage_counts_, model.feature_gains_
    model.set_params(max_iter=4, learning_rate=0.1).fit(X, y)
    new = model._forest.splits[-model._forest.n_splits[-1] :]
    assert_array_equal(model.tree_weights_, [0.5, 0.5, 0.5, 0.1])
    assert_array_equal(model.tree_weight_updates_, [1, 1, 1, 1])
    assert_array_equal(model.feature_usage_counts_ - counts, np.bincount(new["feature"], None, 6))
    assert_allclose(model.feature_gains_ - gains, 0.1 * np.bincount(new["feature"], new["gain"], 6))
    assert_allclose(model.feature_importances_, model.feature_gains_ / model.feature_gains_.sum())


def test_dropout_shares_the_dropped_trees_weight_with_the_new_one():
    X, y = smooth()
    model = BoostedTreesRegressor(max_iter=3, learning_rate=0.5, dropout_rate=1.0).fit(X, y)
    assert_allclose(model.tree_weights_, [0.5 * (2 / 3) * 0.8, (1 / 3) * 0.8, 0.2])
    assert_array_equal(model.tree_weight_updates_, [3, 2, 1])
    # With every earlier tree dropped, each one is fitted to the baseline alone.
    single = BoostedTreesRegressor(max_iter=1, learning_rate=model.tree_weights_.sum()).fit(X, y)
    assert_allclose(model.predict(X), single.predict(X), atol=1e-6)


def test_dropout_keeps_tracked_scores_equal_to_predictions():
    (X, y), (X_val, y_val) = smooth(), smooth(seed=1)
    model = BoostedTreesRegressor(max_iter=30, dropout_rate=0.2, early_stopping=True)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.train_score_[-1] == pytest.approx(-model.evaluate(X, y)["loss"])
    assert model.validation_score_[-1] == pytest.approx(-model.evaluate(X_val, y_val)["loss"])


def test_an_offset_is_added_and_never_split():
    generator = np.random.default_rng(0)
    group, exposure = generator.integers(2, size=20_000), generator.uniform(0.1, 3, 20_000)
    y = generator.poisson(exposure * np.array([0.5, 2.0])[group])
    X = np.column_stack([np.log(exposure), group])
    model = BoostedTreesRegressor("poisson", offset_column=0, **FIXED | {"max_iter": 100}).fit(X, y)
    rates = [y[group == k].sum() / exposure[group == k].sum() for k in (0, 1)]
    assert_allclose(model.predict([[0, 0], [np.log(7), 1]]), [rates[0], 7 * rates[1]], rtol=1e-3)
    assert model.feature_usage_counts_[0] == 0
    assert_allclose(list(model.staged_predict(X))[-1], model.predict(X))


def test_a_raw_table_is_learnt():
    (X, y), (X_test, y_test) = frame(4000), frame(seed=1)
    model = BoostedTreesRegressor(random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.93
    assert_array_equal(model.is_categorical_, [True, True, False, False])
    assert (model.feature_importances_ > 0.04).all()


@pytest.mark.parametrize("settings", [FIXED, {"random_state": 0}], ids=["fixed", "auto"])
def test_ids_that_mean_nothing_do_not_overfit(settings):
    generator = np.random.default_rng(0)

    def sample():
        X, y = smooth(20_000, 4, seed=generator.integers(100), noise=1.0)
        return np.column_stack([X, generator.integers(15_000, size=len(y))]), y > 0

    (X, y), (X_test, y_test) = sample(), sample()
    with_ids = BoostedTreesClassifier(categorical_features=[4], **settings).fit(X, y)
    without = BoostedTreesClassifier(**settings).fit(X[:, :4], y)
    expected = without.evaluate(X_test[:, :4], y_test)["loss"]
    assert with_ids.evaluate(X_test, y_test)["loss"] < 1.01 * expected


def test_an_effect_of_a_pair_of_ids_is_found_unless_forbidden():
    generator = np.random.default_rng(0)
    X = generator.integers(40, size=(16_000, 3))
    y = generator.normal(size=(40, 40))[X[:, 0], X[:, 2]] + generator.normal(size=len(X)) / 4
    model = BoostedTreesRegressor(categorical_features=[0, 1, 2], random_state=0)
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    model.set_params(interaction_cst="no_interactions")
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) < 0.1


def test_ids_tell_many_classes_apart():
    generator = np.random.default_rng(0)
    X = generator.integers(200, size=(6000, 1))
    y = generator.integers(12, size=200)[X[:, 0]]
    model = BoostedTreesClassifier(categorical_features=[0], random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.95


@pytest.mark.parametrize("settings", [FIXED, {"random_state": 0}], ids=["fixed", "auto"])
def test_tuned_thresholds_raise_the_f1_of_rare_labels(settings):
    (X, y), (X_test, y_test) = smooth(4000, noise=1.5), smooth(4000, seed=1, noise=1.5)
    Y, Y_test = (np.column_stack([v > 3, v < -3, v > 3.5]) for v in (y, y_test))
    plain = BoostedTreesClassifier(**settings).fit(X, Y).evaluate(X_test, Y_test)
    tuned = BoostedTreesClassifier(head=MultiLabelHead(threshold="f1"), **settings).fit(X, Y)
    assert tuned.evaluate(X_test, Y_test)["macro_f1"] > plain["macro_f1"] + 0.03
    assert tuned.evaluate(X_test, Y_test)["loss"] == plain["loss"]


@pytest.mark.parametrize("multi_output", ["shared", "separate"])
def test_constant_labels_and_columns(multi_output):
    X, y = smooth(300)
    X[:, 4], X[:, 5] = 1.0, np.nan
    Y = np.column_stack([y > 0, np.zeros(300), np.ones(300), np.full(300, np.nan)])
    model = BoostedTreesClassifier(multi_output=multi_output, random_state=0).fit(X, Y)
    assert_array_equal(model.predict(X)[:, 1:3], Y[:, 1:3])
    assert np.isfinite(model.predict_raw(X)).all()
    assert_allclose(BoostedTreesRegressor().fit(X[:, 4:], y).predict(X[:, 4:]), y.mean())
    assert_allclose(BoostedTreesRegressor().fit(X, np.full(300, 3.0)).predict(X), 3.0)


def level_data(n_levels, effect, seed=0):
    """Ids that come from the very seed which the model is given."""
    generator = np.random.default_rng(seed)
    ids, x = generator.integers(n_levels, size=8000), generator.normal(size=8000)
    y = effect(ids, x) + 0.1 * generator.normal(size=8000)
    X = np.column_stack([ids, x])
    return X[:6000], y[:6000], X[6000:], y[6000:]


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_levels_far_from_the_baseline_are_told_apart(loss):
    effects = np.random.default_rng(1).normal(size=300) * 10
    X, y, X_test, y_test = level_data(300, lambda ids, _: effects[ids])
    model = BoostedTreesRegressor(loss, categorical_features=[0], random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.95


@pytest.mark.parametrize(("n_levels", "least"), [(60, 0.95), (200, 0.4)])
def test_levels_that_act_only_through_another_column(n_levels, least):
    slopes = np.random.default_rng(1).normal(size=n_levels)
    X, y, X_test, y_test = level_data(n_levels, lambda ids, x: slopes[ids] * x)
    model = BoostedTreesRegressor(categorical_features=[0], random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > least


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_warm_start_remembers_levels_that_its_rows_lack(repeats):
    effects = np.random.default_rng(1).normal(size=300)
    X, y, X_test, y_test = level_data(300, lambda ids, _: effects[ids])
    model = BoostedTreesRegressor(categorical_features=[0], max_iter=50, warm_start=True).fit(X, y)
    some = np.flatnonzero(X[:, 0] < 150).repeat(repeats)
    assert model.set_params(max_iter=55).fit(X[some], y[some]).score(X_test, y_test) > 0.9


def test_features_are_sampled_among_those_that_may_interact():
    X, y = smooth(2000, 60)
    model = BoostedTreesRegressor(max_features=0.1, interaction_cst="no_interactions", **FIXED)
    assert model.fit(X, y)._forest.n_splits.mean() > 10


@pytest.mark.parametrize("depth", [np.int8(8), np.int32(31)])
def test_numpy_integers_are_ordinary_parameters(depth):
    X, y = smooth()
    typed = BoostedTreesRegressor(max_depth=depth, min_samples_leaf=np.int8(5), **FIXED).fit(X, y)
    plain = BoostedTreesRegressor(max_depth=int(depth), min_samples_leaf=5, **FIXED).fit(X, y)
    assert_array_equal(typed.predict(X), plain.predict(X))


def test_thresholds_come_from_the_pilot_that_won():
    X, _ = smooth(3000)
    Y = np.column_stack([X[:, :3].prod(axis=1) > 0.3, X[:, 2:5].prod(axis=1) > 0.5])
    chosen, fixed = (
        BoostedTreesClassifier(
            head=MultiLabelHead(threshold="f1"), max_leaf_nodes=size, random_state=0
        ).fit(X, Y)
        for size in ("auto", 31)
    )
    assert_array_equal(chosen.predict_raw(X), fixed.predict_raw(X))
    assert_array_equal(chosen.head_.thresholds_, fixed.head_.thresholds_)


@pytest.mark.parametrize("n_rows", [60, 2000])
def test_one_enormous_weight_does_not_set_the_penalty(n_rows):
    X, y = smooth(n_rows)
    weights = np.append(1e6, np.ones(n_rows - 1))
    model = BoostedTreesRegressor(max_iter=100, min_samples_leaf=3)
    assert model.fit(X, y, weights).score(X, y) > 0.9


def test_repeated_values_of_a_rare_column_keep_their_bins_in_a_wide_table():
    X = np.zeros((1000, 2048))
    X[:200, 0] = 1 + np.arange(200) % 20
    model = BoostedTreesRegressor(max_iter=100, min_samples_leaf=5).fit(X, X[:, 0] % 2)
    assert model.score(X, X[:, 0] % 2) > 0.999
