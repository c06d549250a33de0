"""Heads that users write in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from headwood.heads import BinaryHead, Head, MultiLabelHead
from tests.toy import ToyClassifier, ToyRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
COUNTS = rng.poisson(np.exp(X[:, 0] / 2 + X[:, 2]))


class Poisson(Head):
    def pointwise_loss(self, y, raw):
        return np.exp(raw) - y * raw

    def gradient_hessian(self, y, raw):
        return np.exp(raw) - y, np.exp(raw)

    def predict(self, raw):
        return np.exp(raw)


class Logistic:
    def __init__(self, scale=1.0):
        self.scale = scale

    def pointwise_loss(self, y, raw):
        return self.scale * (np.logaddexp(0, raw) - y * raw)

    def gradient_hessian(self, y, raw):
        return self.scale * (expit(raw) - y), self.scale * expit(raw) * expit(-raw)


class OwnBinary(Logistic, BinaryHead):
    def encode(self, y):
        return np.array([label == "yes" for label in y])


class OwnMultiLabel(Logistic, MultiLabelHead):
    pass


@pytest.mark.parametrize("y", [COUNTS, np.column_stack([COUNTS, COUNTS[::-1]])])
@pytest.mark.parametrize("offset_column", [None, 2])
def test_a_regression_head_equals_the_built_in_one(y, offset_column):
    own = ToyRegressor(head=Poisson(), offset_column=offset_column).fit(X, y)
    built_in = ToyRegressor("poisson", offset_column=offset_column).fit(X, y)
    assert own.head_.compiled_loss() is None
    assert_allclose(own.predict(X), built_in.predict(X))
    assert list(own.evaluate(X, y)) == ["loss"]


@pytest.mark.parametrize(
    ("head", "y"),
    [
        (OwnBinary(), np.where(COUNTS > 0, "yes", "no")),
        (OwnMultiLabel(), np.where(X > 1, np.nan, X[:, ::-1] > 0)),
    ],
)
def test_a_classification_head_equals_the_built_in_one(head, y):
    own, built_in = ToyClassifier(head=head).fit(X, y), ToyClassifier().fit(X, y)
    assert own.head_.compiled_loss() is None
    assert_allclose(own.predict_proba(X), built_in.predict_proba(X))
    assert_array_equal(own.predict(X), built_in.predict(X))
    assert own.evaluate(X, y) == pytest.approx(built_in.evaluate(X, y))


def test_own_start_and_metrics():
    class Started(Poisson):
        def initial_raw(self, y, weights):
            return y @ weights

        def metrics(self, y, raw, weights):
            return {"dimensions": y.ndim + raw.ndim}

    y = np.array([[1.0], [3.0]])
    head = Started().fit(y)
    assert head.baseline(y, None, None) == [4]
    assert_allclose(head.baseline(y, None, np.ones(2)), [np.log(2) - 1])
    assert head.evaluate(y, 0 * y, None) == {"loss": 1, "dimensions": 2}


@pytest.mark.parametrize("mean", [0.0, 1e-7, 128.0, -3e12])
def test_the_start_is_found_at_any_scale(mean):
    class Squared(Head):
        def gradient_hessian(self, y, raw):
            return raw - y, np.ones_like(raw)

    assert_allclose(Squared().initial_raw(mean * np.array([0.5, 1.5])), [mean])


def test_a_loss_with_no_minimum_starts_at_zero():
    assert Poisson().initial_raw(np.zeros(3)) == [0]


def test_more_outputs_than_targets():
    class Pair(Head):
        def initial_raw(self, y, weights):
            return [y.min(), y.max()]

    head = Pair().fit([1, 5])
    assert head.n_outputs_ == 2
    assert_array_equal(head.baseline(head.targets([1, 5]), None, None), [1, 5])


@pytest.mark.parametrize(
    ("gradient_hessian", "message"),
    [
        (lambda self, y, raw: (raw[1:], raw), r"gradient .* shape \(59,\), not \(60,\)"),
        (lambda self, y, raw: (raw - y, raw * np.nan), "hessian .* NaN"),
        (lambda self, y, raw: raw - y, "two arrays"),
        (lambda self, y, raw: (np.subtract(raw, y, out=raw), raw), "read-only"),
        (Head.gradient_hessian, "must define gradient_hessian"),
    ],
)
def test_mistakes_are_named(gradient_hessian, message):
    head = type("Broken", (Poisson,), {"gradient_hessian": gradient_hessian})()
    with pytest.raises((ValueError, TypeError), match=message):
        ToyRegressor(head=head).fit(X, COUNTS)
