"""Optimizers on plain arrays."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from headwood.optimizers import FTRL, SGD, Adagrad, Adam, Adamax, ExponentialDecay
from tests.optimizers import plain

TOLERANCES = {np.float16: 1e-2, np.float32: 1e-5, np.float64: 1e-12}
each_optimizer = pytest.mark.parametrize("optimizer", plain.OPTIMIZERS, ids=repr)


def test_known_sgd_steps():
    optimizer, weights = SGD(1.0), np.array([1.0, 2.0])
    state = optimizer.init(weights)
    optimizer.update(weights, [5, 5], state)
    assert weights.tolist() == [-4, -3]
    optimizer.set_params(learning_rate=0.5).update(weights, [5, 5], state)
    assert (weights.tolist(), state.step) == ([-6.5, -5.5], 2)


def test_known_adagrad_steps():
    optimizer, weights = Adagrad(3.0), [np.array([1.0]), np.array(3.0)]
    state = optimizer.init(weights)
    for _ in range(3):
        optimizer.update(weights, [[0.1], 0.01], state)
    assert_allclose([weights[0][0], weights[1]], [-1.60260987, 2.71567917], rtol=1e-6)
    assert list(state.slots) == ["accumulator"]
    assert_allclose(state.slots["accumulator"][0], [0.13])


@each_optimizer
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("order", "CF")
def test_dense_steps_follow_the_formulas(optimizer, dtype, order):
    generator = np.random.default_rng(0)
    weights = generator.normal(size=(7, 5)).astype(dtype, order=order)
    state, expected = optimizer.init(weights), (weights.astype(float), *plain.start(optimizer, 1))
    for t, gradient in enumerate(generator.normal(size=(6, 7, 5)).astype(dtype), 1):
        optimizer.update(weights, gradient, state)
        expected = plain.step(optimizer, t, gradient.astype(float), *expected)
    assert_allclose(weights, expected[0], atol=TOLERANCES[dtype], rtol=0)


@each_optimizer
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_sparse_steps_add_repeats_and_spare_other_rows(optimizer, dtype):
    generator = np.random.default_rng(1)
    weights = generator.normal(size=(9, 19)).astype(dtype)
    state = optimizer.init(weights)
    expected = np.array([weights, *plain.start(optimizer, weights.shape)])
    for t, ids in enumerate([[7, 2, 7, 7], [8, 0], [], [2, 2]], 1):
        rows, summed = generator.normal(size=(len(ids), 19)), np.zeros(weights.shape)
        optimizer.update(weights, rows, state, indices=ids)
        np.add.at(summed, ids, rows)
        expected[:, ids] = plain.step(optimizer, t, summed[ids], *expected[:, ids])
    assert_allclose(weights, expected[0], atol=TOLERANCES[dtype], rtol=0)


def test_threads_change_nothing():
    gradient = np.random.default_rng(2).normal(size=300_007).astype(np.float32)
    results = [np.ones_like(gradient) for _ in range(2)]
    for weights, n_jobs in zip(results, (1, 3), strict=True):
        Adam().update(weights, gradient, Adam().init(weights), n_jobs=n_jobs)
    assert_array_equal(*results)
    assert_allclose(results[0], plain.step(Adam(), 1, gradient, 1, 0, 0)[0], rtol=1e-6)


@pytest.mark.parametrize(
    "optimizer", [Adagrad(1, 0), Adam(epsilon=0), Adamax(epsilon=0), FTRL(initial_accumulator=0)]
)
def test_no_gradient_and_no_floor_is_no_step(optimizer):
    weights = np.zeros(3)
    optimizer.update(weights, np.zeros(3), optimizer.init(weights))
    assert_array_equal(weights, 0)


def test_constraint_follows_the_step_and_none_skips():
    weights = [np.ones(2), np.ones(3)]
    SGD(1.0).update(weights, [[3, 0.5], None], SGD().init(weights), constraint=np.abs)
    assert [array.tolist() for array in weights] == [[2, 0.5], [1, 1, 1]]


def test_pickled_state_goes_on():
    weights = np.ones(4)
    state = Adam().init(weights)
    Adam().update(weights, np.arange(4), state)
    copies = pickle.loads(pickle.dumps((weights, state)))
    for array, its_state in ((weights, state), copies):
        Adam().update(array, np.ones(4), its_state)
    assert_array_equal(weights, copies[0])


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (np.ones((2, 3)), {}, "shape"),
        (np.ones((3, 2)) * 1j, {}, "real"),
        (np.ones((1, 2)), {"indices": [None, [3]]}, "out of range"),
        (np.ones((1, 2)), {"indices": [None, [-1]]}, "out of range"),
        (np.ones((1, 2)), {"indices": [None, [0.5]]}, "integers"),
        (np.ones((2, 2)), {"indices": [None, [0]]}, "shape"),
        (np.ones((1, 2)), {"indices": [None, [0]], "constraint": np.abs}, "constraint"),
        (np.ones((3, 2)), {"indices": [0]}, "one entry for each"),
    ],
)
def test_refusals_come_before_any_change(second, options, message):
    weights = [np.ones(2), np.ones((3, 2))]
    state = Adam().init(weights)
    before = deepcopy((weights, vars(state)))
    with pytest.raises((ValueError, TypeError), match=message):
        Adam().update(weights, [np.ones(2), second], state, **options)
    np.testing.assert_equal((weights, vars(state)), before)


def test_unusable_parameters_and_states():
    weights, frozen = np.ones(3), np.broadcast_to(1.0, 3)
    with pytest.raises(ValueError, match="read-only"):
        SGD().update(frozen, weights, SGD().init(frozen))
    with pytest.raises(TypeError, match="float32"):
        SGD().init(np.arange(3))
    with pytest.raises(ValueError, match="No gradients"):
        SGD().update([weights], [None], SGD().init([weights]))
    for state in (Adam().init(np.ones(4)), SGD().init(weights), Adam().init([weights])):
        with pytest.raises(ValueError, match="state"):
            Adam().update(weights, weights, state)


@pytest.mark.parametrize(
    ("optimizer", "name"),
    [
        (SGD(-1), "learning_rate"),
        (SGD(lambda step: -1), "learning_rate"),
        (SGD(momentum=1.5), "momentum"),
        (SGD(ExponentialDecay(1, 0, 0.5)), "decay_steps"),
        (SGD(ExponentialDecay(1, 1, 1.5)), "decay_rate"),
        (Adagrad(initial_accumulator=-1), "initial_accumulator"),
        (Adam(beta2=1), "beta2"),
        (FTRL(0), "learning_rate"),
        (FTRL(learning_rate_power=0.5), "learning_rate_power"),
    ],
)
def test_parameters_out_of_range(optimizer, name):
    weights = np.ones(1)
    with pytest.raises(ValueError, match=name):
        optimizer.update(weights, weights, optimizer.init(weights))
