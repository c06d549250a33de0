"""Quantiles and intervals keep their word on new rows, however the model was fitted."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_pinball_loss

from headwood import BoostedTreesRegressor, OnlineRegressor
from headwood.heads import NormalHead, PoissonHead, QuantileHead
from headwood.heads.calibration import Conformity
from tests.uncertainty.families import covered, noisy

both_heads = pytest.mark.parametrize("head", [NormalHead, QuantileHead])


def trees(head, **parameters):
    return BoostedTreesRegressor(head=head, **{"random_state": 0, **parameters})


@both_heads
@pytest.mark.parametrize("kind", ["uneven", "heavy", "skewed"])
def test_any_coverage_can_be_asked_for(head, kind):
    model, new = trees(head()).fit(*noisy(kind, 4000, 0)), noisy(kind, 10_000, 1)
    for coverage in (0.5, 0.8, 0.9, 0.98):
        error = np.sqrt(coverage * (1 - coverage) / 500)
        assert covered(model, *new, coverage) == pytest.approx(coverage, abs=3 * error)
    widths = [np.diff(model.predict_interval(new[0], c)) for c in (0.1, 0.9, 0.999, 0.99999)]
    assert (np.diff(widths, axis=0) > 0).all()


@both_heads
def test_tiny_sets_are_covered_on_average(head):
    new = noisy("uneven", 2000, 99)
    models = [trees(head(), random_state=k).fit(*noisy("uneven", 150, k)) for k in range(12)]
    assert 0.87 < np.mean([covered(model, *new) for model in models]) < 0.93


@both_heads
@pytest.mark.parametrize(
    "parameters",
    [
        {"early_stopping": False, "max_iter": 150, "learning_rate": 0.3, "min_samples_leaf": 2},
        {"early_stopping": True, "validation_fraction": 0.2},
        {"validation_fraction": None, "max_iter": 40, "early_stopping": True},
        {"max_iter": 30, "dropout_rate": 0.1},
        {"max_iter": 30, "multi_output": "separate"},
        {"scoring": None, "max_leaf_nodes": 4},
    ],
    ids=str,
)
def test_every_course_of_a_fit_calibrates(head, parameters):
    model = trees(head(), **parameters).fit(*noisy("uneven", 2500, 0))
    assert 0.86 < covered(model, *noisy("uneven", 5000, 1)) < 0.94


@both_heads
def test_many_rows_spare_some_from_the_final_fit(head):
    model = trees(head(), max_leaf_nodes=6).fit(*noisy("uneven", 8000, 0))
    X, y = noisy("uneven", 10_000, 1)
    assert len(model.head_.conformity_[0].scores) == 800
    for rows in (X[:, 2] < 0.3, X[:, 2] > 0.7):  # the quiet rows, and the noisy ones
        assert 0.84 < covered(model, X[rows], y[rows]) < 0.96


@both_heads
def test_an_overfitted_model_needs_calibration(head):
    parameters = {"max_iter": 150, "learning_rate": 0.3, "min_samples_leaf": 2}
    data, new = noisy("uneven", 1000, 0), noisy("uneven", 3000, 1)
    plain, mended = (trees(head(calibrate=c), **parameters).fit(*data) for c in (False, True))
    assert_array_equal(plain.predict_raw(new[0]), mended.predict_raw(new[0]))
    assert covered(plain, *new) < 0.75
    assert mended.evaluate(*new)["loss"] < plain.evaluate(*new)["loss"]


def test_the_spread_of_predict_dist_is_calibrated():
    model = trees(NormalHead()).fit(*noisy("uneven", 3000, 0))
    X, y = noisy("uneven", 5000, 1)
    batch = model.predict_dist(X)
    assert np.std((y - batch.mean()) / batch.std()) == pytest.approx(1, abs=0.1)


@both_heads
@pytest.mark.parametrize("engine", [BoostedTreesRegressor, OnlineRegressor])
def test_given_validation_rows_calibrate(head, engine):
    X_val, y_val = noisy("heavy", 999, 1)
    model = engine(head=head(), random_state=0).fit(
        *noisy("uneven", 1000, 0), X_val=X_val, y_val=y_val
    )
    assert covered(model, X_val, y_val) == pytest.approx(0.9, abs=0.002)


@both_heads
def test_a_warm_start_does_not_trust_rows_that_it_has_seen(head):
    data = noisy("uneven", 2000, 0)
    model = trees(head(), max_iter=80, learning_rate=0.3, warm_start=True).fit(*data)
    model.set_params(max_iter=100).fit(*data)
    longer = trees(head(), max_iter=100, learning_rate=0.3).fit(*data)
    assert_allclose(model.predict_interval(data[0]), longer.predict_interval(data[0]), atol=1e-6)
    assert 0.86 < covered(model, *noisy("uneven", 5000, 1)) < 0.94


@both_heads
def test_coverage_follows_the_weights(head):
    def draw(n_rows, seed):
        X, y = noisy("uneven", n_rows, seed)
        is_wild = np.arange(n_rows) % 2  # which X does not tell
        return X, y + is_wild * np.random.default_rng(seed).normal(0, 9, n_rows), 1 - 0.97 * is_wild

    X, y, weights = draw(6000, 1)
    assert 0.86 < covered(trees(head()).fit(*draw(4000, 0)), X, y, weights=weights) < 0.94


def test_rows_of_weight_zero_leave_no_trace():
    X, y = noisy("uneven", 600, 0)
    kept = np.arange(600) % 3 > 0
    weighted = trees(NormalHead()).fit(X, np.where(kept, y, 1e9), kept * 1.0)
    dropped = trees(NormalHead()).fit(X[kept], y[kept], np.ones(400))
    assert_allclose(weighted.predict_interval(X), dropped.predict_interval(X), atol=1e-6)


@pytest.mark.parametrize("head", [PoissonHead, QuantileHead, NormalHead])
@pytest.mark.parametrize("level", [0.05, 30])
def test_counts_are_covered_although_they_tie_and_are_overdispersed(head, level):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(9000, 2))
    y = rng.poisson(level * (0.5 + X[:, 0]) * rng.gamma(8, 1 / 8, 9000))
    share = covered(trees(head()).fit(X[:4000], y[:4000]), X[4000:], y[4000:])
    assert 0.87 < share < (0.93 if level > 1 else 0.99)


@both_heads
@pytest.mark.parametrize("chunk", [1, 50, 300])
def test_a_stream_calibrates_on_its_progressive_scores(head, chunk):
    (X, y), new = noisy("skewed", 3000, 0), noisy("skewed", 2000, 1)
    model, shares = OnlineRegressor(head=head(), random_state=0), []
    for first in range(0, 3000, chunk):
        if first >= 900 and first % 300 == 0:
            model = pickle.loads(pickle.dumps(model))
            shares.append(covered(model, *new))
        model.partial_fit(X[first : first + chunk], y[first : first + chunk])
    assert 0.87 < np.mean(shares) < 0.93
    for seed in range(2, 12):  # the noise grows, and the intervals follow
        X, y = noisy("skewed", 1000, seed)
        shares.append(covered(model.partial_fit(X, 5 * y), new[0], 5 * new[1]))
    assert 0.87 < np.mean(shares[-6:]) < 0.93


@pytest.mark.parametrize("engine", [BoostedTreesRegressor, OnlineRegressor])
def test_quantiles_never_cross_and_hold_their_share(engine):
    quantiles = [0.1, 0.49, 0.5, 0.51, 0.9]
    model = engine(head=QuantileHead(quantiles), random_state=0).fit(*noisy("skewed", 4000, 0))
    X, y = noisy("skewed", 5000, 1)
    assert (np.diff(model.predict(3 * X - 1), axis=1) >= 0).all()
    predicted = model.predict(X)
    assert_allclose((y[:, None] <= predicted).mean(axis=0), quantiles, atol=0.06)
    losses = [mean_pinball_loss(y, predicted[:, k], alpha=q) for k, q in enumerate(quantiles)]
    assert model.evaluate(X, y)["loss"] == pytest.approx(np.mean(losses))


def test_each_leaf_holds_each_quantile():
    rng = np.random.default_rng(0)
    X = np.arange(402).reshape(-1, 1) % 2
    y = rng.normal(10 * X[:, 0], 1 + X[:, 0])
    model = trees(QuantileHead([0.2, 0.7], calibrate=False), max_iter=1, learning_rate=1.0).fit(
        X, y
    )
    truth = [np.quantile(y[side::2], [0.2, 0.7], method="inverted_cdf") for side in (0, 1)]
    assert_allclose(model.predict([[0], [1]]), truth)


def test_one_quantile_is_a_column_and_still_has_intervals():
    model, (X, y) = (
        trees(QuantileHead([0.5])).fit(*noisy("uneven", 3000, 0)),
        noisy("uneven", 4000, 1),
    )
    assert model.predict(X).shape == (4000, 1)
    assert 0.86 < covered(model, X, y) < 0.94


@pytest.mark.parametrize(
    "quantiles", [[], [0.9, 0.1], [0.5, 0.5], [0.0, 0.5], [5, 95], "a", None, [np.nan]]
)
def test_bad_quantiles_are_refused(quantiles):
    with pytest.raises(ValueError, match="quantiles"):
        trees(QuantileHead(quantiles)).fit(*noisy("uneven", 30, 0))


def test_the_reach_is_the_conformal_order_statistic():
    scores = np.random.default_rng(0).permutation(np.arange(1.0, 20))
    assert Conformity.of(scores, None).reach(0.9) == pytest.approx(18)  # (19 + 1) * 0.9
    assert Conformity.of(scores, np.full(19, 7.0)).reach(0.9) == pytest.approx(18)
