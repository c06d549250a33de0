"""Predictions, inputs and the estimator contract."""

import _thread
import pickle
import threading

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from headwood import BayesianLinearClassifier, BayesianLinearRegressor
from headwood.heads import MultiLabelHead, NormalHead
from headwood.mcmc import MetropolisHastings
from headwood.optimizers import SGLD, Adam, VariationalSGD

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 3))
RAW = X @ [1, -0.5, 0]
AMOUNTS = RAW + RANDOM.normal(size=80)
COUNTS = RANDOM.poisson(np.exp(RAW + 1))
CLASSES = np.digitize(AMOUNTS, [-0.5, 0.5])
MODELS = [
    pytest.param(BayesianLinearRegressor(random_state=0), AMOUNTS, id="squared"),
    pytest.param(BayesianLinearRegressor("poisson", random_state=0), COUNTS, id="poisson"),
    pytest.param(BayesianLinearClassifier(random_state=0), AMOUNTS > 0, id="binary"),
    pytest.param(BayesianLinearClassifier(random_state=0), CLASSES, id="multiclass"),
]


@pytest.mark.filterwarnings("ignore:The chains have not mixed")
@parametrize_with_checks(
    [
        BayesianLinearClassifier(sampler=MetropolisHastings(n_warmup=30), n_draws=50),
        BayesianLinearRegressor(n_draws=50),
        BayesianLinearRegressor("poisson", n_draws=50),
    ],
    expected_failed_checks=lambda model: (
        {"check_regressor_multioutput": "It passes negative counts."}
        if model.loss == "poisson"
        else {}
    ),
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [BayesianLinearClassifier(), BayesianLinearRegressor()])
def test_column_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


def scores_of_draws(model, rows):
    """Return scores by row, draw and output."""
    coef = model.coef_samples_.reshape(4000, -1, rows.shape[1])
    return np.einsum("ij,skj->isk", rows, coef) + model.intercept_samples_.reshape(4000, -1)


@pytest.mark.parametrize("y", [AMOUNTS > 0, CLASSES, X[:, :2] + AMOUNTS[:, None] > 0])
def test_probabilities_average_over_the_draws(y):
    model = BayesianLinearClassifier(random_state=0, n_jobs=2).fit(X, y)
    scores = scores_of_draws(model, 3 * X)
    chances = (softmax(scores, axis=2) if y is CLASSES else expit(scores)).squeeze()
    found = model.predict_proba(3 * X)
    np.testing.assert_allclose(found[:, 1] if chances.ndim == 2 else found, chances.mean(axis=1))
    ends = np.moveaxis(np.quantile(chances, [0.1, 0.9], axis=1), 0, -1)
    np.testing.assert_allclose(model.predict_interval(3 * X, 0.8), ends)
    np.testing.assert_allclose(model.predict_raw(3 * X), scores.mean(axis=1).squeeze())


@pytest.mark.parametrize("rate", [1, 1000])
def test_counts_average_over_the_draws(rate):
    model = BayesianLinearRegressor("poisson", offset_column=3, random_state=0)
    model.fit(np.c_[X, np.zeros(80)], COUNTS)
    rows = np.c_[X[:8], np.full(8, np.log(rate))]
    rates = np.exp(scores_of_draws(model, rows)[..., 0])
    np.testing.assert_allclose(model.predict(rows), rates.mean(axis=1))
    for some in rows, rows[:1]:
        np.testing.assert_allclose(model.predict_raw(some), np.log(rates[: len(some)]).mean(axis=1))
    ends = np.quantile(rates, [0.05, 0.95], axis=1).T
    np.testing.assert_allclose(model.predict_interval(rows, noise=False), ends, rtol=1e-5)
    for end, level in zip(model.predict_interval(rows).T, [0.05, 0.95], strict=True):
        assert (stats.poisson.cdf(end[:, None], rates).mean(axis=1) > level - 0.002).all()
        assert (stats.poisson.cdf(end[:, None] - 1, rates).mean(axis=1) < level + 0.002).all()


def test_intervals_are_those_of_students_t():
    model = BayesianLinearRegressor(prior_scale=1e3, n_draws=10_000, random_state=0)
    y = 100 * RAW[:12] + AMOUNTS[:12]  # so that the noise's prior is flat where it matters
    model.fit(X[:12], y)
    design, new = np.c_[X[:12], np.ones(12)], np.c_[2 * X[12:], np.ones(68)]
    coef, misfit = np.linalg.lstsq(design, y)[:2]
    leverage = np.einsum("ij,jk,ik->i", new, np.linalg.inv(design.T @ design), new)
    low, high = stats.t.interval(0.9, 7, 0, np.sqrt(misfit / 7 * (1 + leverage)))
    found = model.predict_interval(new[:, :3]) - (new @ coef)[:, None]
    np.testing.assert_allclose(found, np.c_[low, high], rtol=0.025)


def test_several_targets_have_their_own_noise():
    model = BayesianLinearRegressor(random_state=0).fit(X, np.c_[AMOUNTS, 1e3 * AMOUNTS])
    assert model.coef_samples_.shape == (4, 1000, 2, 3)
    assert model.r_hat_.shape == model.ess_.shape == (2, 3)
    ends = model.predict_interval(X)
    np.testing.assert_allclose(ends[:, 1] / 1e3, ends[:, 0], atol=0.04)


@pytest.mark.parametrize(("model", "y"), MODELS)
@pytest.mark.parametrize("share", [0.1, 0.6])
def test_containers_and_idle_rows_change_nothing(model, y, share):
    values = np.c_[X[:, 0] + 50, np.tile(X, 3) * (np.random.default_rng(1).random((80, 9)) < share)]
    expected = clone(model).fit(values, y).coef_samples_
    for other in (sparse.coo_array(values), pd.DataFrame(values), np.asfortranarray(values)):
        np.testing.assert_array_equal(clone(model).fit(other, y).coef_samples_, expected)
    padded = clone(model).fit(np.r_[9 * values, values], np.r_[y, y], np.repeat([0, 1], 80))
    np.testing.assert_allclose(padded.coef_samples_, expected, atol=1e-6)


@pytest.mark.parametrize("sampler", [MetropolisHastings(), SGLD(), VariationalSGD(batch_size=300)])
def test_draws_repeat_for_a_seed(sampler):
    rows, y = np.tile(X, (30, 1)), np.tile(AMOUNTS > 0, 30)
    model = BayesianLinearClassifier(sampler=sampler, n_draws=300)
    settings = [(0, 2), (0, 2), (0, 1), (1, 2)]
    first, again, single, other = (
        model.set_params(random_state=seed, n_jobs=n_jobs).fit(rows, y).coef_samples_
        for seed, n_jobs in settings
    )
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first, single, atol=1e-6)
    assert not np.allclose(first, other)
    assert not np.allclose(first[0], first[1])


@pytest.mark.parametrize(("model", "y"), MODELS)
def test_frames_with_levels(model, y):
    frame = pd.DataFrame({"city": np.array(list("abcd"))[np.arange(80) % 4], "size": X[:, 0]})
    model = clone(model).set_params(warm_start=True).fit(frame, y).fit(frame, y)
    assert model.coef_names_.tolist() == ["city=a", "city=b", "city=c", "city=d", "size"]
    new = pd.DataFrame({"city": ["b", "unseen"], "size": [0.0, 1.0]})
    np.testing.assert_allclose(model.predict_contributions(new).sum(-1), model.predict_raw(new))
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_interval(new), model.predict_interval(new))
    assert model.predict_interval(new[:0]).shape == (0, *model.predict_interval(new).shape[1:])
    assert np.isfinite(model.evaluate(frame, y)["loss"])


@pytest.mark.parametrize(("model", "y"), MODELS)
def test_onnx_averages_over_the_draws(model, y):
    model = clone(model).set_params(offset_column=2).fit(X, y)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    methods = {"prediction": "predict", "probabilities": "predict_proba", "raw": "predict_raw"}
    for output, found in zip(session.get_outputs(), session.run(None, {"X": X}), strict=True):
        np.testing.assert_allclose(found, getattr(model, methods[output.name])(X), atol=1e-12)


def test_class_weights_are_sample_weights():
    y = (AMOUNTS > 0).astype(int)
    weighted = BayesianLinearClassifier(random_state=0).fit(X, y, 1 + 2 * y)
    model = BayesianLinearClassifier(class_weight={0: 1, 1: 3}, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.coef_samples_, weighted.coef_samples_)


@pytest.mark.parametrize(("n_features", "effect"), [(2, 2.5), (25, 1.0)])
def test_without_evidence_the_draws_follow_the_auto_prior(n_features, effect):
    numbers = np.random.default_rng(0).normal(size=(80, n_features - 1)) * 1e-3
    frame = pd.DataFrame(numbers).rename(columns=str).assign(kind=["a"] + ["b"] * 79)
    model = BayesianLinearClassifier(fit_intercept=False, random_state=0)
    model.fit(frame, AMOUNTS > 0, sample_weight=1e-9)
    expected = effect / np.r_[np.sqrt(np.mean(numbers**2, axis=0)), 1, 1]
    np.testing.assert_allclose(model.coef_samples_.std(axis=(0, 1))[0], expected, rtol=0.06)


def test_each_coefficient_may_have_its_own_prior(capsys):
    model = BayesianLinearRegressor(prior_scale=[1e-4, 10, 10], verbose=1).fit(X, AMOUNTS)
    assert model.coef_samples_[..., 0].std() == pytest.approx(1e-4, rel=0.1)
    assert "step" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "rows", "message"),
    [
        ({"loss": "hinge"}, X, "needs a likelihood"),
        ({"sampler": Adam()}, X, "'sampler'"),
        ({"sampler": SGLD(learning_rate=5)}, X, r"learning_rate in \(0, 1\]"),
        ({"sampler": MetropolisHastings(n_warmup=-1)}, X, "n_warmup"),
        ({"prior_scale": 0}, X, "prior_scale"),
        ({"prior_scale": [1, 2]}, X, "prior_scale must be one positive number, or 3"),
        ({"n_draws": 3}, X, "n_draws"),
        ({"n_draws": 10**9}, X, "Lower n_draws"),
        ({"offset_column": 0, "fit_intercept": False}, X[:, :1], "nothing to draw"),
        ({}, sparse.csr_array((80, 10**6)), "Lower n_draws to 33,"),
        ({"sampler": SGLD()}, sparse.csr_array((80, 2000)), "at most 1500 coefficients"),
        ({}, np.where(X > 2, np.nan, X), "NaN or infinity in column"),
        ({"prior_scale": 1.0}, X * 1e200, "overflowed"),
    ],
)
def test_a_refused_fit_leaves_the_model(parameters, rows, message):
    model = BayesianLinearClassifier(random_state=0).fit(X, AMOUNTS > 0)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(rows, AMOUNTS > 1)
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_other_refusals():
    for model in (BayesianLinearRegressor("huber"), BayesianLinearRegressor(head=NormalHead())):
        with pytest.raises(ValueError, match="has a likelihood only for"):
            model.fit(X, AMOUNTS)
    with pytest.raises(ValueError, match="threshold='f1'"):
        BayesianLinearClassifier(head=MultiLabelHead(threshold="f1")).fit(X, X > 0)
    with pytest.raises(ValueError, match="coverage"):
        BayesianLinearRegressor().fit(X, AMOUNTS).predict_interval(X, 90)


@pytest.mark.parametrize("sampler", [MetropolisHastings(), SGLD(1e-3)])
def test_an_interrupted_fit_leaves_the_model(sampler):
    model = BayesianLinearClassifier(random_state=0).fit(X, AMOUNTS > 0)
    before, rows = model.coef_, np.tile(X, (2000, 1))
    model.set_params(sampler=sampler, n_draws=500_000)  # minutes of work
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows, np.tile(AMOUNTS > 0, 2000))
    assert model.coef_ is before
