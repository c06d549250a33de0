"""Scores under every draw, against the whole product in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import log_expit, log_softmax, logsumexp, softmax

from headwood.bayes.predictive import central_interval, fewer_draws
from headwood.bayes.scoring import Scoring


def draws(n_rows, n_outputs, n_draws, density=1.0, n_columns=13):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns)) * (random.random((n_rows, n_columns)) < density)
    coef = random.normal(size=(n_draws, n_outputs, n_columns))
    intercept = random.normal(size=(n_draws, n_outputs))
    return X, coef, intercept, np.einsum("ij,dkj->ikd", X, coef) + intercept.T


@pytest.mark.parametrize("n_rows", [0, 1, 7, 45])
@pytest.mark.parametrize(("n_outputs", "n_draws"), [(1, 5), (1, 64), (3, 75), (40, 33)])
@pytest.mark.parametrize(("hold", "density"), [(np.array, 1), (csr_array, 0.1), (csr_array, 0)])
def test_every_shape_gives_the_plain_averages(n_rows, n_outputs, n_draws, hold, density):
    X, coef, intercept, scores = draws(n_rows, n_outputs, n_draws, density)
    scoring = Scoring(hold(X), coef, intercept, 1)
    assert_allclose(scoring.summarise(np.array), scores, atol=1e-13)
    assert_allclose(scoring.summarise(np.array, as_chances=True), softmax(scores, axis=1))
    expected = {
        "exp": logsumexp(scores, axis=2) - np.log(n_draws),
        "softmax": logsumexp(log_softmax(scores, axis=1), axis=2) - np.log(n_draws),
        "sigmoid": logsumexp(log_expit(scores), axis=2) - logsumexp(log_expit(-scores), axis=2),
    }
    for link, means in expected.items():
        assert_allclose(scoring.link_of_mean(link), means, atol=1e-12)


@pytest.mark.parametrize("link", ["exp", "softmax", "sigmoid"])
def test_extreme_scores_stay_finite_on_any_threads(link):
    X, coef, intercept, _ = draws(100, 2, 20_000, n_columns=2)
    one, many = (Scoring(1e6 * X, coef + 9, intercept, n).link_of_mean(link) for n in (1, 3))
    assert np.isfinite(one).all()
    assert_array_equal(one, many)


@pytest.mark.parametrize("n_rows", [3, 12])
def test_a_row_that_overflows_spoils_no_other(n_rows):
    X, coef, intercept, scores = draws(n_rows, 1, 50)
    X[0, 0] = 1e308
    with np.errstate(over="ignore"):
        assert_allclose(Scoring(X, coef, intercept, 1).summarise(np.array)[1:], scores[1:])


@pytest.mark.parametrize("coverage", [1e-9, 0.5, 0.9, 1 - 1e-16])
@pytest.mark.parametrize("n_draws", [4, 21, 1000])
def test_an_interval_has_numpys_quantiles(coverage, n_draws):
    scores = draws(5, 2, n_draws)[3]
    expected = np.quantile(np.exp(scores), [(1 - coverage) / 2, (1 + coverage) / 2], axis=2)
    assert_allclose(central_interval(scores, coverage, np.exp), np.moveaxis(expected, 0, 2))


def test_fewer_draws_keep_the_mean_and_variance_of_each_score():
    X, coef, intercept, scores = draws(9, 2, 500)
    few = Scoring(X, *fewer_draws(coef, intercept), 1).summarise(np.array)
    assert few.shape == (9, 2, 28)
    assert_allclose(few.mean(axis=2), scores.mean(axis=2))
    assert_allclose(few.var(axis=2), scores.var(axis=2))
