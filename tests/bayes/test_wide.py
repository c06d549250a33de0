"""More coefficients than a whole curvature can hold, and categoricals with many levels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from headwood import BayesianLinearClassifier, BayesianLinearRegressor
from headwood.bayes import arrow, fitting
from tests.bayes import truth
from tests.bayes.truth import assert_matches, with_intercept


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def all_are_wide(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_DENSE", 0)
    monkeypatch.setattr(arrow, "MAX_HUBS", 2)


@pytest.mark.usefixtures("all_are_wide")
@pytest.mark.parametrize(("shape", "has_few_rows"), [((8, 20), True), ((12, 5), False)])
def test_noise_is_integrated_out(random, monkeypatch, shape, has_few_rows):
    monkeypatch.setattr(fitting.gaussian, "has_few_rows", lambda _: has_few_rows)
    X = random.normal(size=shape)
    y = X[:, 0] + 0.7 * random.normal(size=len(X))
    model = BayesianLinearRegressor(prior_scale=0.6, fit_intercept=False, n_chains=16, n_draws=500)
    model.set_params(random_state=0).fit(X, y)
    mean, deviation, noise = truth.unknown_noise(X, y, 0.6)
    assert_matches(model.coef_samples_, mean, deviation, 0.06, 1.06)
    assert model.noise_samples_.mean() == pytest.approx(noise, rel=0.03)


@pytest.mark.parametrize("task", ["binary", "classes", "poisson", "squared_error"])
def test_wide_samplers_agree_with_the_dense_ones(random, request, task):
    a, b, x = random.integers(8, size=150), random.integers(4, size=150), random.normal(size=150)
    frame = pd.DataFrame({"a": a.astype(str), "b": b.astype(str), "x": 100 * x + 500})
    score = x + a / 4 - 1 + random.normal(size=150)
    if task in ("binary", "classes"):
        model = BayesianLinearClassifier()
        y = np.digitize(score, [0] if task == "binary" else [-1, 0.5])
    else:
        model, y = BayesianLinearRegressor(task), random.poisson(np.exp(score / 2))
    weights = random.integers(1, 3, 150)
    model.set_params(random_state=0, n_chains=8, n_draws=400)

    def draws():
        model.fit(frame, y, weights)
        return np.c_[
            model.coef_samples_.reshape(3200, -1), model.intercept_samples_.reshape(3200, -1)
        ]

    dense = draws()
    request.getfixturevalue("all_are_wide")
    assert_matches(draws(), dense.mean(axis=0), dense.std(axis=0), 0.2, 1.15)


def test_thousands_of_levels_against_the_closed_form(random):
    """Without an intercept, each level has a posterior of its own."""
    levels = np.arange(2000).repeat(random.integers(1, 6, 2000))
    y = random.normal(size=2000)[levels] + 0.5 * random.normal(size=len(levels))
    frame = pd.DataFrame({"level": [f"{level:04}" for level in levels]})
    model = BayesianLinearRegressor(prior_scale=1.0, fit_intercept=False, n_draws=400)
    model.set_params(random_state=0).fit(frame, y)
    noise = model.noise_samples_.mean()
    variance = 1 / (np.bincount(levels) / noise**2 + 1)
    assert noise == pytest.approx(0.5, rel=0.04)
    mean = variance * np.bincount(levels, y) / noise**2
    assert_matches(with_intercept(model)[:, :-1], mean, np.sqrt(variance), 0.15, 1.15)


def test_rare_levels_are_not_overfitted(random):
    levels, x = random.integers(500, size=5000), random.normal(size=5000)
    y = random.random(5000) < expit(x + 0.5 * random.normal(size=500)[levels])
    frame = pd.DataFrame({"level": levels.astype(str), "x": x})

    def held_out_loss(X):
        model = BayesianLinearClassifier(n_draws=300, random_state=0).fit(X[:1500], y[:1500])
        return log_loss(y[1500:], model.predict_proba(X[1500:]))

    assert held_out_loss(frame) < held_out_loss(frame[["x"]]) + 0.003


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("spread", [0.15, 1.5])
def test_the_prior_follows_the_spread_of_the_levels(random, loss, spread):
    levels, effects = random.integers(300, size=4000), spread * random.normal(size=300)
    raw = effects[levels] + 1
    y = random.poisson(np.exp(raw)) if loss == "poisson" else raw + 0.5 * random.normal(size=4000)
    frame = pd.DataFrame({"level": [f"{level:03}" for level in levels]})
    model = BayesianLinearRegressor(loss, n_draws=300, random_state=0).fit(frame, y)
    assert model.coef_samples_.std() == pytest.approx(spread, rel=0.2)
    low, high = np.quantile(model.coef_samples_, [0.05, 0.95], axis=(0, 1))
    assert np.mean((low < effects) & (effects < high)) == pytest.approx(0.9, abs=0.07)
