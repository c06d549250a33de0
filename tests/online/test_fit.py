"""What `fit` learns at its defaults, and its options."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from headwood import OnlineClassifier, OnlineRegressor
from headwood.heads import Head, MultiLabelHead, TweedieHead
from headwood.online.visits import each_once, stratified
from headwood.optimizers import FTRL, SGD
from tests.online.data import problem, widened

WEIGHT_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a weight of 2 is one step, and not two"
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [OnlineClassifier(), OnlineRegressor()],
    expected_failed_checks=lambda _: WEIGHT_CHECKS,
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [OnlineClassifier(), OnlineRegressor()])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(("kind", "target"), [(OnlineClassifier, 2), (OnlineRegressor, 3)])
def test_weights_act_as_repeated_rows(kind, target):
    train, test = problem(5000), problem(5000, seed=1)
    X, y = train[0], train[target]
    weights = np.where(y > 0, 3, np.arange(len(y)) % 2)
    weighted = kind(random_state=0).fit(X, y, weights)
    repeated = kind(random_state=0).fit(X.repeat(weights, axis=0), y.repeat(weights))
    test_weights = np.where(test[target] > 0, 3, 0.5)
    losses = [m.evaluate(test[0], test[target], test_weights)["loss"] for m in (weighted, repeated)]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)
    kept = weights > 0
    dropped = kind(random_state=0).fit(X[kept], y[kept], weights[kept])
    assert_array_equal(weighted.coef_, dropped.coef_)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "quantile"])
@pytest.mark.parametrize("unit", [2.0**-30, 2.0**30])
def test_no_unit_matters(loss, unit):
    X, _, _, y = problem()
    units = 2.0 ** np.linspace(-40, 36, 20)
    model = OnlineRegressor(loss, random_state=0)
    expected = model.fit(X, y).predict(X)
    model.fit(X * units, (y + 1e6) * unit, np.full(len(y), 2.0**-20))
    assert_allclose(model.predict(X * units) / unit - 1e6, expected, atol=1e-4)


def regression_cases():
    X, scores, _, y = problem(20_000)
    generator, means = np.random.default_rng(1), np.exp(scores / 4)
    wild = np.where(np.arange(len(y)) % 50 == 7, 1e9, y)
    return X, {
        "squared": ({}, y, scores),
        "huber, outliers": ({"loss": "huber"}, wild, scores),
        "median, outliers": ({"loss": "absolute_error"}, wild, scores),
        "huber, wild start": ({"loss": "huber"}, np.append(1e6, y[1:]), scores),
        "quantile": ({"loss": "quantile", "quantile": 0.9}, y, scores + 1.2816),
        "poisson": ({"loss": "poisson"}, generator.poisson(means), scores / 4),
        "large counts": ({"loss": "poisson"}, generator.poisson(1e4 * means), np.log(1e4 * means)),
        "gamma": ({"loss": "gamma"}, generator.gamma(2, 5e5 * means), np.log(1e6 * means)),
        "tweedie": ({"head": TweedieHead()}, 1e3 * generator.poisson(means), np.log(1e3 * means)),
        "two units": ({}, np.outer(y, [1, 1e-6]), np.outer(scores, [1, 1e-6])),
    }


@pytest.mark.parametrize("name", regression_cases()[1])
@pytest.mark.parametrize("batch_size", [1, 16])
def test_one_pass_finds_the_true_scores(name, batch_size):
    X, cases = regression_cases()
    settings, y, truth = cases[name]
    model = OnlineRegressor(max_iter=1, batch_size=batch_size, shuffle=False, **settings).fit(X, y)
    errors = np.sqrt(np.mean((model.predict_raw(X) - truth) ** 2, axis=0))
    assert np.all(errors < 0.25 * truth.std(axis=0))


@pytest.mark.parametrize("loss", ["log_loss", "hinge", "smooth_hinge", "squared_hinge"])
def test_one_pass_finds_the_classes(loss):
    X, scores, y, _ = problem(10_000)
    model = OnlineClassifier(loss, max_iter=1, random_state=0)
    assert model.fit(X, y).score(X, scores > 0) > 0.94
    three = np.arange(len(X)) % 3
    X[:, :3] += 3 * np.eye(3)[three]
    assert model.fit(X, three).score(X, three) > 0.97


def test_an_offset_is_added_and_not_learnt():
    X, _, _, y = problem()
    offset = np.linspace(-50, 50, len(y))
    both = csr_array(np.insert(X, 3, offset, axis=1))
    model = OnlineRegressor(offset_column=3, random_state=0).fit(both, y + offset)
    without = OnlineRegressor(random_state=0).fit(X, y)
    assert_allclose(model.coef_, np.insert(without.coef_, 3, 1), atol=1e-5)
    assert_allclose(model.predict(both), without.predict(X) + offset, atol=1e-4)


def test_early_stopping_keeps_the_best_pass():
    (X, _, y, _), (X_val, _, y_val, _) = problem(60, 50), problem(500, 50, seed=1)
    model = OnlineClassifier(max_iter=500, random_state=0).fit(X, y, X_val=X_val, y_val=y_val)
    best = model.validation_score_.argmax()
    assert best < model.n_iter_ - 1 < 400
    assert_array_equal(model.coef_, model.set_params(max_iter=best + 1).fit(X, y).coef_)
    assert model.set_params(max_iter=500, early_stopping=True).fit(X_val, y_val).n_iter_ < 500


def test_thresholds_are_tuned_on_held_out_rows():
    X, scores, y, _ = problem(3000)
    rare = np.random.default_rng(1).random(len(y)) < expit(scores / 2 - 4)
    model = OnlineClassifier(head=MultiLabelHead(threshold="f1"), random_state=0)
    assert model.fit(X, np.column_stack([y, rare])).head_.thresholds_[1] < 0.4


def test_a_warm_start_equals_a_longer_fit():
    X, _, y, _ = problem()
    settings = {"l2_regularization": 1.0, "average": 0.99, "random_state": 0}
    model = OnlineClassifier(max_iter=2, warm_start=True, **settings).fit(X, y)
    model = pickle.loads(pickle.dumps(model)).fit(X, y)
    assert_array_equal(model.coef_, OnlineClassifier(max_iter=4, **settings).fit(X, y).coef_)


def test_ftrl_gives_exact_zeros_and_small_pickles():
    X, _, _, _ = problem(1000, 2000, density=0.02)
    X[:, 0] = np.resize([-1, 1], len(X))
    y, X = X[:, 0] > 0, widened(X, 2**20)
    model = OnlineClassifier(optimizer=FTRL(l1_regularization=5.0), max_iter=1).fit(X, y)
    assert 0 < np.count_nonzero(model.coef_) < 50
    scores, size = model.decision_function(X), len(pickle.dumps(model))
    assert len(pickle.dumps(model.prune())) < 4000 < size < 50_000
    assert_array_equal(model.decision_function(X), scores)


def test_stratified_batches_hold_the_classes_in_proportion():
    codes = np.repeat([0, 1, 2], [900, 90, 10])
    visits = each_once(np.arange(1000), None, (0, 0))
    rows, weights, scored = stratified(visits, np.eye(3)[codes], np.array([0.25, 0.25, 0.5]))
    assert {tuple(np.bincount(batch)) for batch in codes[rows].reshape(-1, 8)} == {(2, 2, 4)}
    assert_allclose(np.bincount(codes[rows], weights), [900, 90, 10])
    assert_allclose(np.bincount(codes[rows], scored), [900, 90, 10])


@pytest.mark.parametrize("batch_size", [1, 32])
def test_stratified_probabilities_suit_the_true_mix(batch_size):
    X, scores, _, _ = problem(20_000)
    y = np.random.default_rng(1).random(len(X)) < expit(scores / 2 - 4)
    model = OnlineClassifier(class_probs=[0.5, 0.5], batch_size=batch_size, random_state=0)
    assert model.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_probs": [1.0]}, "each of 2 classes"),
        ({"class_probs": [1.5, -0.5]}, "negative"),
        ({"class_probs": [0.5, 0.49]}, "sum to 1"),
        ({"batch_size": 0}, "batch_size"),
        ({"average": True}, "average"),
        ({"optimizer": "adam"}, "optimizer"),
        ({"optimizer": SGD(-1)}, "learning_rate"),
        ({"optimizer": FTRL(l1_regularization=1), "l2_regularization": 1}, "one of them"),
    ],
)
def test_refusals(settings, message):
    X, _, y, _ = problem()
    with pytest.raises(ValueError, match=message):
        OnlineClassifier(**settings).fit(X, y)


def test_a_head_may_have_more_outputs_than_targets():
    class Normal(Head):
        def initial_raw(self, y, weights=None):
            return np.array([y.mean(), np.log(y.std())])

        def pointwise_loss(self, y, raw):
            return ((y - raw[:, 0]) / np.exp(raw[:, 1])) ** 2 / 2 + raw[:, 1]

        def gradient_hessian(self, y, raw):
            error, precision = raw[:, 0] - y, np.exp(-2 * raw[:, 1])
            gradient = np.column_stack([error * precision, 1 - error**2 * precision])
            return gradient, np.column_stack([precision, np.full(len(y), 2)])

    X, scores, _, y = problem(5000)
    raw = OnlineRegressor(head=Normal(), random_state=0).fit(X, 100 * y).predict_raw(X)
    assert np.std(raw[:, 0] / 100 - scores) < 0.3
    assert np.exp(raw[:, 1].mean()) == pytest.approx(100, rel=0.1)
