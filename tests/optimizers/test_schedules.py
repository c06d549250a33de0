"""Schedules, moving averages and configurations."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from headwood.optimizers import (
    SGD,
    Adam,
    CosineDecay,
    ExponentialDecay,
    ExponentialMovingAverage,
    InverseTimeDecay,
    Optimizer,
)
from tests.optimizers.plain import OPTIMIZERS


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (ExponentialDecay(0.1, 3, 0.96, staircase=True), {1: 0.1, 2: 0.1, 100: 0.1 * 0.96**33}),
        (ExponentialDecay(2, 4, 0.25), {0: 2, 2: 1, 4: 0.5}),
        (InverseTimeDecay(3, 2, 1), {0: 3, 1: 2, 4: 1}),
        (InverseTimeDecay(3, 2, 1, staircase=True), {1: 3, 5: 1}),
        (CosineDecay(2, 10, alpha=0.5), {0: 2, 5: 1.5, 10: 1, 99: 1}),
    ],
)
def test_known_rates(schedule, rates):
    assert_allclose([schedule(step) for step in rates], list(rates.values()))
    assert_allclose(schedule(list(rates)), list(rates.values()))


def test_a_function_is_called_with_the_steps_taken():
    optimizer, weights = SGD(lambda step: 10**step), np.zeros(1)
    state = optimizer.init(weights)
    for _ in range(3):
        optimizer.update(weights, [1], state)
    assert weights[0] == -111
    with pytest.raises(TypeError, match="JSON"):
        optimizer.get_config()


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_configurations_and_clones_keep_everything(optimizer):
    config = json.loads(json.dumps(optimizer.get_config()))
    for copy in (type(optimizer).from_config(config), Optimizer.from_config(config)):
        assert repr(copy) == repr(clone(optimizer)) == repr(optimizer)


def test_a_configuration_of_another_class_is_refused():
    with pytest.raises(ValueError, match="no kind of SGD"):
        SGD.from_config(Adam().get_config())


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_known_average(dtype):
    average, first = ExponentialMovingAverage(0.25), np.array([10, 11], dtype)
    average.update([first])
    average.update([np.array([1, 2], dtype)])
    assert (average.value[0].tolist(), first.tolist()) == ([3.25, 4.25], [10, 11])


def test_warm_up_forgets_the_start_sooner():
    average = ExponentialMovingAverage(0.2, warm_up=True)
    for value in (1.0, 0.0, 0.0):
        average.update(np.array([value]))
    assert_allclose(average.value, 2 / 11 * 0.2)


def test_average_refusals():
    with pytest.raises(ValueError, match="decay"):
        ExponentialMovingAverage(1.5)
    average = ExponentialMovingAverage()
    average.update(np.ones(2))
    with pytest.raises(ValueError, match="shape"):
        average.update(np.ones(3))
