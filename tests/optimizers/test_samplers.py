"""SGLD and VariationalSGD on plain arrays."""

import json

import numpy as np
import pytest

from headwood import OnlineRegressor
from headwood.optimizers import SGLD, ExponentialDecay, Optimizer, VariationalSGD

GRADIENTS = np.random.default_rng(0).normal(size=(6, 37)) * np.linspace(0.1, 3, 37)
PRECISIONS = [(np.float16, 2e-2), (np.float32, 1e-5), (np.float64, 1e-12)]


def run(optimizer, dtype=np.float64):
    weights = np.ones(37, dtype)
    state = optimizer.init(weights)
    for gradient in GRADIENTS:
        optimizer.update(weights, gradient, state)
    return weights


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_sgld_has_no_noise_during_its_burn_in(dtype, tolerance):
    weights, squares = 1.0, 1.0
    for gradient in GRADIENTS:
        squares = 0.95 * squares + 0.05 * gradient**2
        weights -= 0.02 / 2 * 10 * gradient / np.sqrt(squares + 1e-8)
    found = run(SGLD(0.02, data_size=10, burnin=6), dtype)
    np.testing.assert_allclose(found, weights, atol=tolerance)
    assert np.abs(run(SGLD(0.02, data_size=10, burnin=5), dtype) - weights).max() > 0.1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sgld_noise_is_preconditioned_and_fresh(dtype):
    optimizer = SGLD(0.5, preconditioner_decay_rate=0, burnin=0, random_state=0)
    params = [np.zeros(200_000, dtype), np.zeros(200_000, dtype)]
    state = optimizer.init(params)
    for _ in range(2):
        optimizer.update(params, [np.full(200_000, 4.0)] * 2, state, n_jobs=2)
    assert (params[0].mean(), params[0].var()) == pytest.approx((-0.5, 2 * 0.5 / 4), rel=0.02)
    assert abs(np.corrcoef(params)[0, 1]) < 0.01
    assert abs(np.corrcoef(params[0][:-16384], params[0][16384:])[0, 1]) < 0.01


def test_sgld_repeats_for_a_seed():
    first, again, other = (run(SGLD(burnin=0, random_state=seed)) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("is_single", [False, True])
def test_variational_rule(dtype, tolerance, is_single):
    weights, mean, variance = 1.0, 0.0, 0.0
    for step, gradient in enumerate(GRADIENTS):
        variance = 0.95 * (variance + 0.05 * (gradient - mean) ** 2)
        mean = 0.95 * mean + 0.05 * gradient
        of_a_row = 8 * (variance.mean() if is_single else variance)
        weights -= np.minimum(2 * 8 / (100 * of_a_row), 1e-6 if step < 2 else 0.5) * gradient
    optimizer = VariationalSGD(8, 100, 0.5, burnin=2, use_single_learning_rate=is_single)
    np.testing.assert_allclose(run(optimizer, dtype), weights, atol=tolerance)


@pytest.mark.parametrize(
    "optimizer", [SGLD(2e-6, data_size=1000, random_state=0), VariationalSGD(25, 1000)]
)
def test_the_posterior_of_a_mean(optimizer):
    """Many chains on 1000 rows of mean 2 and deviation 1, in batches of 25."""
    random, chains = np.random.default_rng(0), np.full(2000, 1.97)
    state = optimizer.init(chains)
    for _ in range(600):
        optimizer.update(chains, chains - random.normal(2, 1 / 5, 2000), state)
    assert chains.mean() == pytest.approx(2, abs=0.1 / 1000**0.5)
    assert chains.std() == pytest.approx(1 / 1000**0.5, rel=0.15)


@pytest.mark.parametrize(
    "optimizer",
    [SGLD(burnin=0), VariationalSGD(1, 9), VariationalSGD(1, 9, use_single_learning_rate=True)],
)
def test_other_rows_stay(optimizer):
    table = np.zeros((4, 3))
    optimizer.update(table, np.ones((3, 3)), optimizer.init(table), indices=[2, 0, 2])
    assert table.all(axis=1).tolist() == table.any(axis=1).tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    "optimizer",
    [SGLD(ExponentialDecay(0.1, 2, 0.5), burnin=1, random_state=3), VariationalSGD(2, 9)],
)
def test_configuration(optimizer):
    copy = Optimizer.from_config(json.loads(json.dumps(optimizer.get_config())))
    np.testing.assert_array_equal(run(copy), run(optimizer))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((kind, "burnin", value) for kind in (SGLD, VariationalSGD) for value in (-1, 2.5)),
        *((k, "preconditioner_decay_rate", v) for k in (SGLD, VariationalSGD) for v in (-0.1, 1.1)),
        (SGLD, "learning_rate", -1),
        (SGLD, "data_size", 0),
        (SGLD, "diagonal_bias", -1),
        (VariationalSGD, "batch_size", 0),
        (VariationalSGD, "total_num_examples", 0),
        (VariationalSGD, "total_num_examples", None),
        (VariationalSGD, "max_learning_rate", -1),
        (VariationalSGD, "burnin_max_learning_rate", -1),
    ],
)
def test_refusals(kind, name, value):
    with pytest.raises(ValueError, match=name):
        run(kind(**{name: value}))


@pytest.mark.parametrize("optimizer", [SGLD(), VariationalSGD()])
def test_online_estimators_name_the_bayesian_ones(optimizer):
    with pytest.raises(ValueError, match="BayesianLinearRegressor"):
        OnlineRegressor(optimizer=optimizer).fit(GRADIENTS.T, GRADIENTS[0])
