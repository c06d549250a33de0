"""The draws follow the posterior. A ConvergenceWarning fails any of these tests."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import digamma, expit, log_softmax, polygamma
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from headwood import BayesianLinearClassifier, BayesianLinearRegressor
from headwood.bayes import base, metropolis
from headwood.mcmc import MetropolisHastings
from headwood.optimizers import SGLD, VariationalSGD
from tests.bayes import truth
from tests.bayes.truth import assert_matches, with_intercept

SAMPLERS = [
    pytest.param(MetropolisHastings(), 0.12, 1.1, id="exact"),
    pytest.param(SGLD(), 0.15, 1.15, id="sgld"),
    pytest.param(VariationalSGD(), 0.4, 1.4, id="variational"),
    pytest.param(VariationalSGD(use_single_learning_rate=True), 0.4, 1.4, id="single rate"),
]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("sampler", "shift", "factor"), SAMPLERS)
def test_ridge_on_unscaled_collinear_columns(random, sampler, shift, factor):
    X = (random.normal(size=(400, 4)) + 3 * random.normal(size=(400, 1))) * [1e-3, 1, 1, 1e3]
    X[:, 2] = X[:, 1]
    y = X @ [1, 1, 0, 1e-3] + 0.5 * random.normal(size=400)
    model = BayesianLinearRegressor(sampler=sampler, prior_scale=2.0, fit_intercept=False)
    model.set_params(random_state=0).fit(X, y)
    mean, covariance = truth.known_noise(X, y, model.noise_samples_.mean(), 2.0)
    assert model.noise_samples_.mean() == pytest.approx(0.5, rel=0.1)
    assert_matches(model.coef_samples_, mean, np.sqrt(covariance.diagonal()), shift, factor)


@pytest.mark.parametrize("shape", [(6, 2), (8, 20), (60, 3)])
def test_noise_is_integrated_out(random, shape):
    X = random.normal(size=shape)
    y = X[:, 0] + 0.7 * random.normal(size=len(X))
    model = BayesianLinearRegressor(prior_scale=0.6, fit_intercept=False, n_draws=5000)
    model.set_params(random_state=0).fit(X, y)
    mean, deviation, noise = truth.unknown_noise(X, y, 0.6)
    assert_matches(model.coef_samples_, mean, deviation, 0.03, 1.03)
    assert model.noise_samples_.mean() == pytest.approx(noise, rel=0.02)


@pytest.mark.parametrize(("sampler", "shift", "factor"), SAMPLERS)
def test_weighted_logistic(random, sampler, shift, factor):
    x, weights = random.normal(1, 1, 200), random.integers(0, 3, 200)
    y = random.random(200) < expit(x - 2)
    model = BayesianLinearClassifier(sampler=sampler, prior_scale=1.0, random_state=0)
    model.fit(x[:, None], y, weights)
    likelihood = truth.logistic(np.c_[x, np.ones(200)], y, weights)
    expected = truth.on_grid(likelihood, [1, np.inf], [(-1, 3), (-5, 1)], 81)
    assert_matches(with_intercept(model), *expected, shift, factor)


@pytest.mark.parametrize(("sampler", "shift", "factor"), SAMPLERS)
def test_poisson_with_an_offset(random, sampler, shift, factor):
    x, offset = random.normal(size=200), random.normal(size=200)
    y = random.poisson(np.exp(0.5 * x + offset - 1))
    model = BayesianLinearRegressor("poisson", sampler=sampler, prior_scale=1.0, offset_column=0)
    draws = with_intercept(model.set_params(random_state=0).fit(np.c_[offset, x], y))
    likelihood = truth.poisson(np.c_[x, np.ones(200)], y, offset)
    expected = truth.on_grid(likelihood, [1, np.inf], [(-0.5, 1.5), (-2, 0)], 81)
    assert (draws[:, 0] == 1).all()
    assert_matches(draws[:, 1:], *expected, shift, factor)


@pytest.mark.parametrize("acceptance", [0.0, 2.0], ids=["independent", "hamiltonian"])
@pytest.mark.parametrize("n_chains", [3, 4, 40])
def test_each_proposal_gives_log_gamma_rates(monkeypatch, acceptance, n_chains):
    monkeypatch.setattr(metropolis, "MIN_ACCEPTANCE", acceptance)
    monkeypatch.setattr(metropolis, "MIN_EFFICIENCY", 0)
    counts = np.array([6, 10, 25, 100, 1000])
    model = BayesianLinearRegressor("poisson", prior_scale=1e3, fit_intercept=False)
    model.set_params(n_chains=n_chains, n_draws=40_000 // n_chains, random_state=0)
    model.fit(sparse.eye_array(5), counts)
    assert_matches(model.coef_samples_, digamma(counts), np.sqrt(polygamma(1, counts)), 0.04, 1.04)


@pytest.mark.parametrize("prior_scale", [3.0, 100.0])
def test_separable_classes(prior_scale):
    X = np.c_[np.linspace(-1, 2, 20), np.tile([1.0, 0.5], 10)]
    model = BayesianLinearClassifier(prior_scale=prior_scale, fit_intercept=False, random_state=0)
    model.fit(X, X[:, 0] > 0)
    ranges = [(-5 * prior_scale, 5 * prior_scale)] * 2
    expected = truth.on_grid(truth.logistic(X, X[:, 0] > 0), prior_scale, ranges, 401)
    assert_matches(model.coef_samples_, *expected)


@pytest.mark.parametrize(("sampler", "shift", "factor"), SAMPLERS[:2])
def test_multinomial(random, sampler, shift, factor):
    x = random.normal(size=25)
    y = (x[:, None] * [-1, 0, 1] + random.gumbel(size=(25, 3))).argmax(axis=1)
    model = BayesianLinearClassifier(sampler=sampler, prior_scale=1.0, fit_intercept=False)
    model.set_params(random_state=0).fit(x[:, None], y)

    def likelihood(points):
        return log_softmax(points[:, None] * x[:, None], axis=2)[:, np.arange(25), y].sum(axis=1)

    expected = truth.on_grid(likelihood, 1.0, [(-4.5, 4.5)] * 3, 31)
    assert_matches(model.coef_samples_, *expected, shift, factor)


@pytest.mark.parametrize(("sampler", "shift", "factor"), SAMPLERS)
def test_rows_that_stand_for_many(sampler, shift, factor):
    model = BayesianLinearClassifier(sampler=sampler, fit_intercept=False, prior_scale=1e3)
    model.set_params(random_state=0).fit(np.ones((40, 1)), np.arange(40) < 10, sample_weight=50)
    mean, variance = digamma([500]) - digamma(1500), polygamma(1, [500]) + polygamma(1, 1500)
    assert_matches(model.coef_samples_, mean, np.sqrt(variance), shift, factor)


def test_flat_intercepts_give_dirichlet_shares():
    counts = np.array([3, 10, 30])
    X, y = np.zeros((43, 1)), np.repeat([0, 1, 2], counts)
    model = BayesianLinearClassifier(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:1])[0], counts / 43, atol=0.005)


def test_each_label_has_the_posterior_of_its_known_cells(random):
    X = random.normal(size=(150, 2))
    y = np.c_[X + random.logistic(size=(150, 2)) > 0, np.zeros(150)]
    y[:70, 1] = np.nan
    model = BayesianLinearClassifier(random_state=0).fit(X, y)
    alone = BayesianLinearClassifier(random_state=1).fit(X[70:], y[70:, 1])
    assert_matches(model.coef_samples_[:, :, 1], alone.coef_[0], alone.coef_samples_.std((0, 1))[0])
    assert model.predict_proba(X)[:, 2].mean() < 0.02


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_units_do_not_matter(random, unit):
    X = random.normal(size=(50, 3))
    y, scales = X[:, 0] + random.normal(size=50), np.array([1e-8, 1, 1e8])
    moved = (X + 1e6) * scales
    plain = BayesianLinearRegressor(random_state=0).fit(X, y)
    model = BayesianLinearRegressor(random_state=0).fit(moved, (y + 1e5) * unit)
    found = model.predict_interval(moved) / unit - 1e5
    np.testing.assert_allclose(found, plain.predict_interval(X), atol=1e-6)
    plain, model = (BayesianLinearClassifier(random_state=0).fit(A, y > 0) for A in (X, moved))
    np.testing.assert_allclose(model.predict_proba(moved), plain.predict_proba(X), atol=1e-4)


def test_degenerate_targets_and_columns(random):
    X = np.c_[random.normal(size=(40, 2)), np.full(40, 0.1), np.zeros(40)]
    exact = BayesianLinearRegressor(random_state=0).fit(X, X[:, :2] @ [1, -2] + 3)
    np.testing.assert_allclose(exact.coef_[:2], [1, -2], atol=1e-7)
    constant = BayesianLinearRegressor(random_state=0).fit(X, np.full(40, 7.0))
    np.testing.assert_allclose(constant.predict_interval(X), 7, atol=1e-6)
    assert BayesianLinearRegressor("poisson").fit(X, np.zeros(40)).predict(X).mean() < 0.1
    assert np.isfinite(BayesianLinearRegressor().fit(X[:1], [2.0]).predict_interval(X)).all()


def test_an_exact_fit_leaves_open_directions_to_the_prior(random):
    X = random.normal(size=(5000, 1)).repeat(2, axis=1)
    model = BayesianLinearRegressor(prior_scale=1.0, random_state=0).fit(X, X[:, 0])
    assert_matches(model.coef_samples_, np.full(2, 0.5), np.full(2, 0.5**0.5))


def test_nearly_separable_real_columns_mix():
    model = BayesianLinearClassifier(random_state=0).fit(*load_breast_cancer(return_X_y=True))
    assert model.ess_.min() > 800
    assert model.r_hat_.max() < 1.01


def test_auto_takes_batches_of_tall_data(random, monkeypatch):
    monkeypatch.setattr(base, "TALL_ROWS", 5000)
    X = np.c_[random.normal(size=5000), np.arange(5000) < 5]  # a rare level, all of one class
    y = (random.random(5000) < expit(X[:, 0])) | (X[:, 1] > 0)
    model = BayesianLinearClassifier(prior_scale=2.5, random_state=0)
    assert isinstance(model.fit(X[1:], y[1:]).sampler_, MetropolisHastings)
    exact = with_intercept(model.set_params(sampler=MetropolisHastings()).fit(X, y))
    assert isinstance(model.set_params(sampler="auto").fit(X, y).sampler_, SGLD)
    assert_matches(with_intercept(model), exact.mean(axis=0), exact.std(axis=0), 0.2, 1.15)


def test_chains_that_barely_move_are_reported(random):
    X = random.normal(size=(100, 2))
    model = BayesianLinearClassifier(sampler=VariationalSGD(max_learning_rate=1e-5), random_state=0)
    with pytest.warns(ConvergenceWarning, match="have not mixed"):
        model.fit(X, X[:, 0] + random.logistic(size=100) > 0)
    assert model.r_hat_.max() > 1.2
