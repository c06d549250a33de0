"""The compiled pass, against an eager one in NumPy and against the exact optimum."""

import json
import os
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from scipy.stats import chisquare

from headwood import OnlineClassifier, OnlineRegressor, SDCAClassifier
from headwood._core.dispatch import LEVEL, available_levels
from headwood._core.online import shuffled
from headwood.optimizers import FTRL, SGD, Adagrad, Adam, InverseTimeDecay
from tests.online.data import Squared, problem, widened
from tests.optimizers import plain

ONCE = {"max_iter": 1, "shuffle": False}


def eager_pass(optimizer, X, y, weights, batch_size, l1=0.0, l2=0.0, decay=0.0):
    """Learn a logistic model, with every weight penalised and averaged at every step."""
    X = np.column_stack([X, np.ones(len(X))])
    penalised = np.arange(X.shape[1]) < X.shape[1] - 1
    state = np.array([np.zeros(X.shape[1]), *plain.start(optimizer, X.shape[1])])
    average, total_loss = 0.0, 0.0
    for t, start in enumerate(range(0, len(X), batch_size), 1):
        rows = slice(start, start + batch_size)
        raw, used = X[rows] @ state[0], X[rows].any(axis=0)
        total_loss += weights[rows] @ np.logaddexp(0, (1 - 2 * y[rows]) * raw)
        gradient = (weights[rows] * (expit(raw) - y[rows])) @ X[rows] / len(raw)
        state[:, used] = plain.step(optimizer, t, gradient[used], *state[:, used], penalised[used])
        if l2:
            share = weights[rows].mean() / weights[: rows.stop].sum() * penalised
            time = plain.rate_at(optimizer, t) * share / plain.divisor(optimizer, *state[1:])
            size = (abs(state[0]) + l1 / l2) * np.exp(-l2 * time) - l1 / l2
            state[0] = np.sign(state[0]) * np.maximum(size, 0)
        average = decay * average + (1 - decay) * state[0]
    return average / (1 - decay**t), total_loss / weights.sum()


def assert_same_as_eager(optimizer, batch_size, density=0.3, l1=0.0, l2=0.0, decay=0.0):
    X, _, y, _ = problem(150, 37, density)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    expected, loss = eager_pass(optimizer, X, y, weights, batch_size, l1, l2, decay)
    model = OnlineClassifier(optimizer=optimizer, batch_size=batch_size, **ONCE)
    model.set_params(l1_regularization=l1, l2_regularization=l2, average=decay or False)
    model.fit(csr_array(X), y, weights)
    assert_allclose(np.append(model.coef_, model.intercept_), expected, atol=3e-5)
    assert model.progressive_loss_ == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("optimizer", plain.OPTIMIZERS, ids=repr)
@pytest.mark.parametrize("batch_size", [1, 7])
def test_each_rule_equals_its_plain_form(optimizer, batch_size):
    assert_same_as_eager(optimizer, batch_size)


@pytest.mark.parametrize("optimizer", plain.OPTIMIZERS[:8], ids=repr)
@pytest.mark.parametrize("batch_size", [1, 4])
def test_lazy_penalties_equal_eager_ones(optimizer, batch_size):
    assert_same_as_eager(optimizer, batch_size, density=0.1, l1=0.3, l2=2.0)


@pytest.mark.parametrize("l2", [1e-3, 30.0, 1e4])
def test_short_and_long_waits_are_paid_exactly(l2):
    assert_same_as_eager(Adagrad(0.3), 1, density=0.05, l1=0.01, l2=l2)


@pytest.mark.parametrize(("l1", "l2"), [(1.0, 0.0), (0.0, 1.0), (1.0, 1.0)])
def test_a_penalty_wipes_out_a_column_too_small_to_square(l1, l2):
    X, _, y, _ = problem()
    X[:, 0] *= 1e-25
    X[-1, 0] = 0
    model = OnlineClassifier(l1_regularization=l1, l2_regularization=l2, **ONCE).fit(X, y)
    assert model.coef_[0, 0] == 0
    assert model.score(X, y) > 0.6


def test_every_order_of_the_rows_is_as_likely():
    orders = [shuffled(np.arange(4), seed, draw) for seed in range(60) for draw in range(80)]
    distinct, counts = np.unique(orders, axis=0, return_counts=True)
    assert_array_equal(distinct, list(permutations(range(4))))
    assert chisquare(counts).pvalue > 1e-3


def test_lazy_averaging_equals_eager_averaging():
    assert_same_as_eager(Adagrad(0.3), 1, density=0.05, decay=0.97)
    assert_same_as_eager(Adagrad(0.3), 1, density=1.0, l1=0.3, l2=2.0, decay=0.97)


def test_softmax_equals_its_plain_form():
    X, scores, _, _ = problem()
    y, weights = np.digitize(scores, [-1, 1]), np.zeros((3, X.shape[1]))
    for row, label in zip(X, y, strict=True):
        weights -= 0.1 * np.outer(softmax(weights @ row) - np.eye(3)[label], row)
    model = OnlineClassifier(optimizer=SGD(0.1), fit_intercept=False, **ONCE).fit(X, y)
    assert_allclose(model.coef_, weights, atol=1e-5)
    assert_array_equal(model.intercept_, 0)


@pytest.mark.parametrize(
    "optimizer", [None, SGD(InverseTimeDecay(0.1, 200, 1)), Adagrad(0.2), FTRL(0.2)], ids=repr
)
@pytest.mark.parametrize("batch_size", [1, 10])
def test_penalties_mean_what_they_do_for_sdca(optimizer, batch_size):
    X, _, y, _ = problem()
    penalties = {"l1_regularization": 2.0, "l2_regularization": 10.0}
    exact = SDCAClassifier(tol=1e-8, **penalties).fit(X, y)
    model = OnlineClassifier(optimizer=optimizer, batch_size=batch_size, random_state=0)
    model.set_params(max_iter=300, **penalties).fit(X, y)
    assert_allclose(model.coef_, exact.coef_, atol=0.04)


@pytest.mark.parametrize("optimizer", [None, Adam(0.1)], ids=repr)
@pytest.mark.parametrize("batch_size", [1, 5])
def test_the_container_does_not_matter(optimizer, batch_size):
    X, _, y, _ = problem()
    X = X.astype(np.float32)
    stored_zeros, long = csr_array(np.ones_like(X)), csr_array(X, dtype=float)
    stored_zeros.data[:] = X.ravel()
    long.indices, long.indptr = long.indices.astype(np.int64), long.indptr.astype(np.int64)
    model = OnlineClassifier(optimizer=optimizer, batch_size=batch_size, random_state=0)
    expected = model.fit(X, y).coef_
    for other in (np.asfortranarray(X, float), csr_array(X).tocsc(), stored_zeros, long):
        assert_array_equal(model.fit(other, y).coef_, expected)
    wide = widened(X, 2**20)  # large enough to be fetched ahead
    assert_array_equal(model.fit(wide, y).coef_[:, :20], expected)
    assert_allclose(model.decision_function(wide), X @ expected[0] + model.intercept_)


@pytest.mark.parametrize("optimizer", [None, Adagrad()], ids=repr)
def test_a_numpy_head_equals_the_compiled_one(optimizer):
    X, _, _, y = problem()
    own = OnlineRegressor(head=Squared(), optimizer=optimizer, random_state=0).fit(X, y)
    compiled = OnlineRegressor(optimizer=optimizer, batch_size=32, random_state=0).fit(X, y)
    assert_allclose(own.predict(X), compiled.predict(X), atol=1e-5)


def test_each_label_equals_its_own_binary_fit():
    X, scores, y, _ = problem()
    labels = np.column_stack([y, scores > 1, X[:, 0] > 0]).astype(float)
    labels[::3, 1] = np.nan
    settings = {"l2_regularization": 1.0, "average": 0.9, "shuffle": False}
    model = OnlineClassifier(**settings).fit(X, labels)
    for coefficients, label in zip(model.coef_, labels.T, strict=True):
        known = ~np.isnan(label)
        alone = OnlineClassifier(**settings).fit(X[known], label[known])
        assert_array_equal(coefficients, alone.coef_[0])


def test_every_instruction_set_gives_the_same_weights():
    script = (
        "from headwood import OnlineClassifier; from tests.online.data import problem;"
        "X, _, y, _ = problem(n_columns=70); model = OnlineClassifier(l2_regularization=1.0);"
        "print(model.set_params(shuffle=False).fit(X, y).coef_.tolist())"
    )
    X, _, y, _ = problem(n_columns=70)
    expected = OnlineClassifier(l2_regularization=1.0, shuffle=False).fit(X, y).coef_.tolist()
    for level in set(available_levels()) - {LEVEL}:
        environment = os.environ | {"HEADWOOD_SIMD": level}
        root = Path(__file__).parents[2]
        printed = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root)
        assert json.loads(printed) == expected


def test_a_penalty_beyond_single_precision_spares_the_intercept():
    X, _, y, _ = problem()
    huge, beyond = (OnlineClassifier(l1_regularization=l1, **ONCE).fit(X, y) for l1 in (1e30, 1e39))
    assert beyond.intercept_ == huge.intercept_ != 0
