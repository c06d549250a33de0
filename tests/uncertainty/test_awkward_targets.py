"""Targets that the family does not suit, and scikit-learn's conventions."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.utils.estimator_checks import check_regressor_data_not_an_array, check_supervised_y_2d

from headwood import BoostedTreesRegressor, OnlineRegressor
from headwood.heads import (
    BinomialHead,
    GammaHead,
    NormalHead,
    PoissonHead,
    QuantileHead,
    StudentTHead,
)
from headwood.heads.distributions.poisson import POISSON
from headwood.heads.distributions.tails import deviates, ends_at

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4000, 3))
SCORE = X[:, 0] + 0.5 * RANDOM.normal(size=4000)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("head", [NormalHead, StudentTHead])
def test_zeros_that_x_gives_away_leave_the_coverage_right(head, seed):
    y = np.where(X[:, 1] > 0, 3 + SCORE, 0)
    model = BoostedTreesRegressor(head=head(), random_state=seed).fit(X[:1500], y[:1500])
    assert model.evaluate(X[1500:], y[1500:])["coverage"] == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("size", [1e3, 1e7, 1e12])
def test_overdispersed_counts_are_covered(size):
    y = np.round(size * np.exp(SCORE))
    model = BoostedTreesRegressor(head=PoissonHead(), random_state=0).fit(X[:1500], y[:1500])
    assert model.evaluate(X[1500:], y[1500:])["coverage"] == pytest.approx(0.9, abs=0.04)
    assert model.predict_interval(X).min() >= 0


def test_overdispersed_successes_are_covered():
    successes = np.round(1e5 * expit(SCORE))
    y = np.c_[successes, 1e5 - successes]
    model = BoostedTreesRegressor(head=BinomialHead(), random_state=0).fit(X[:1500], y[:1500])
    assert model.evaluate(X[1500:], y[1500:])["coverage"] == pytest.approx(0.9, abs=0.04)
    assert model.predict_interval(X, 0.99, trials=10**5).max() <= 1e5


@pytest.mark.parametrize("counts", [stats.poisson(0.01), stats.poisson(90), stats.binom(300, 0.7)])
def test_a_count_is_the_end_of_the_interval_of_its_own_deviate(counts):
    observed = np.arange(301.0)
    rows = counts.dist(*(np.full(301, value) for value in counts.args))
    low, high = ends_at(rows, deviates(rows, observed))
    assert ((low == observed) | (high == observed)).all()


def test_quantiles_of_a_huge_poisson():
    levels, counts = np.array([0.01, 0.3, 0.95]), POISSON(1e12)
    np.testing.assert_allclose(counts.cdf(counts.ppf(levels)), levels, atol=1e-6)
    np.testing.assert_allclose(counts.sf(counts.isf(levels)), levels, atol=1e-6)


@pytest.mark.parametrize("check", [check_supervised_y_2d, check_regressor_data_not_an_array])
@pytest.mark.parametrize("head", [NormalHead(), GammaHead(), QuantileHead()])
@pytest.mark.parametrize("engine", [BoostedTreesRegressor, OnlineRegressor])
def test_forms_of_y(engine, head, check):
    check(engine.__name__, engine(head=head, max_iter=5))


@pytest.mark.parametrize("head", [NormalHead(), QuantileHead()])
def test_training_rows_are_told_from_new_ones(head):
    model = BoostedTreesRegressor(head=head, max_iter=60, random_state=0).fit(X[:500], SCORE[:500])
    targets, raw = model.head_.targets(SCORE), model.predict_raw(X)
    assert not model.head_.seem_unseen(targets[:500], raw[:500])
    assert model.head_.seem_unseen(targets[500:1000], raw[500:1000])


@pytest.mark.parametrize("head", [NormalHead(), QuantileHead()])
def test_a_warm_start_on_a_few_new_rows_keeps_its_coverage(head):
    y = SCORE + 10 * np.sin(2 * X[:, 1])
    model = BoostedTreesRegressor(head=head, warm_start=True, random_state=0)
    model.fit(X[:1500], y[:1500]).fit(X[1500:1700], y[1500:1700])
    assert model.evaluate(X[1700:], y[1700:])["coverage"] == pytest.approx(0.9, abs=0.06)
