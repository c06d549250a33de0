"""`partial_fit`: chunks, new levels, and failures that leave no trace."""

import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss

from headwood import OnlineClassifier, OnlineRegressor
from headwood.heads import BinaryHead
from headwood.online import training
from headwood.optimizers import FTRL, SGD, Adagrad, Adam, CosineDecay
from tests.online.data import Squared, problem, widened

CUTS = [0, 1, 2, 3, 4, 5, 9, 100, 101, 300]
SETTINGS = [
    {},
    {"l1_regularization": 0.1, "l2_regularization": 1.0, "average": 0.99},
    {"optimizer": Adam(CosineDecay(0.1, 200, 0.1)), "l2_regularization": 1.0},
    {"optimizer": FTRL(), "l1_regularization": 0.5},
]


def stream(model, X, y, weights=None, **first):
    """Feed the chunks, with a pickle's round trip now and then."""
    for start, stop in pairwise(CUTS):
        chunk_weights = None if weights is None else weights[start:stop]
        model.partial_fit(X[start:stop], y[start:stop], sample_weight=chunk_weights, **first)
        model = pickle.loads(pickle.dumps(model)) if stop > 5 else model
    return model


def assert_same(model, other):
    assert_array_equal(model.coef_, other.coef_)
    assert_array_equal(model.intercept_, other.intercept_)
    assert model.progressive_loss_ == pytest.approx(other.progressive_loss_)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_chunks_and_pickles_change_nothing(settings):
    X, scores, y, numbers = problem()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    three = np.array(["a", "b", "c"])[np.digitize(scores, [-1, 1])]
    for model, target, first in [
        (OnlineClassifier(class_weight={0: 2, 1: 1}), y, {"classes": [1, 0]}),
        (OnlineClassifier("hinge"), three, {"classes": {"a", "b", "c"}}),
        (OnlineRegressor(), numbers, {}),
        (OnlineRegressor("poisson"), y, {}),
    ]:
        model.set_params(max_iter=1, shuffle=False, **settings)
        assert_same(
            stream(clone(model), X, target, weights, **first), model.fit(X, target, weights)
        )


def test_short_kernel_calls_change_nothing(monkeypatch):
    X, _, y, _ = problem()
    model = OnlineClassifier(optimizer=Adam(0.1), batch_size=7, random_state=0)
    whole = clone(model).fit(X, y)
    monkeypatch.setattr(training, "WORK_PER_CALL", 1000)
    assert_same(model.fit(X, y), whole)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("settings", SETTINGS[:2], ids=str)
def test_new_levels_get_coefficients(frame, settings):
    X, _, y, _ = problem()
    ids = np.random.default_rng(1).integers(40, size=(2, len(y)))
    towns = [None if row < 2 or i == 3 else f"town {i}" for row, i in enumerate(ids[0])]
    X = frame({"town": towns, "x": X[:, 0], "shop": [f"shop {i}" for i in ids[1]], "z": X[:, 1]})
    model = OnlineClassifier(max_iter=1, shuffle=False, offset_column="z", **settings)
    streamed = stream(clone(model), X, y, classes=[0, 1])
    assert_same(streamed, model.fit(X, y))
    assert_array_equal(streamed.coef_names_, model.coef_names_)


def test_new_numeric_levels_may_need_a_wider_type():
    model = OnlineRegressor()
    for levels in (np.array([5, 7], np.int8), np.array([6, 1000])):
        model.partial_fit(pd.DataFrame({"id": pd.Categorical(levels)}), [1.0, 2.0])
    assert model.coef_names_.tolist() == ["id=5", "id=6", "id=7", "id=1000"]


def test_tags_may_come_late():
    X, _, _, _ = problem()
    tags = [{tag for tag, x in zip("abc", row, strict=False) if x > 0} for row in X]
    model = OnlineClassifier(max_iter=1, shuffle=False)
    assert_same(stream(clone(model), X, tags, classes=list("abc")), model.fit(X, tags))


def test_the_progressive_loss_predicts_before_learning():
    X, _, y, _ = problem(50)
    model, predictions = OnlineClassifier(optimizer=Adagrad()), [0.5]
    for i in range(len(y) - 1):
        model.partial_fit(X[i : i + 1], [y[i]], classes=[0, 1])
        predictions.append(model.predict_proba(X[i + 1 : i + 2])[0, 1])
    model.partial_fit(X[-1:], y[-1:])
    assert model.progressive_loss_ == pytest.approx(log_loss(y, predictions), rel=1e-6)


@pytest.mark.parametrize("n_columns", [20, 100_000])
@pytest.mark.parametrize("head", [None, Squared()])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN .* column 4"), (np.inf, "column 4"), (1e30, "diverged")]
)
def test_a_bad_chunk_leaves_no_trace(n_columns, head, value, message):
    X, _, _, y = problem()
    good = widened(X, n_columns)
    X[[100, 200, 250], 4] = value
    model = OnlineRegressor(head=head, optimizer=SGD(), average=0.9, shuffle=False)
    before = pickle.dumps(model.partial_fit(good, y).partial_fit(good, y))
    with pytest.raises(ValueError, match=message):
        model.partial_fit(widened(X, n_columns), y)
    with pytest.raises(ValueError, match=message):
        model.set_params(warm_start=True).fit(widened(X, n_columns), y)
    assert pickle.dumps(model.set_params(warm_start=False)) == before


def test_divergence_is_caught_before_it_overflows():
    X, _, _, y = problem(10)
    with pytest.raises(ValueError, match="diverged"):
        OnlineRegressor(optimizer=SGD(10), shuffle=False).partial_fit(100 * X, y)


def test_an_interruption_forgets_the_new_levels_too():
    def rate(step):
        if step > 2:
            raise KeyboardInterrupt
        return 0.1

    model = OnlineRegressor(optimizer=SGD(rate)).partial_fit(pd.DataFrame({"a": ["u"]}), [1.0])
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(pd.DataFrame({"a": list("stuv")}), np.ones(4))
    assert (model.coef_names_.tolist(), model.n_steps_) == (["a=u"], 1)
    assert model.coef_ == pytest.approx([0.1])


def test_parameters_may_change_between_chunks():
    X, _, y, _ = problem()
    model = OnlineClassifier(optimizer=SGD()).partial_fit(X, y).partial_fit(X, y)
    before = model.coef_
    assert_array_equal(model.set_params(optimizer__learning_rate=0).partial_fit(X, y).coef_, before)
    model.set_params(optimizer__learning_rate=0.01, l1_regularization=1e6).partial_fit(X, y)
    assert_array_equal(model.coef_, 0)
    for change in ({"optimizer": Adam()}, {"average": 0.9}, {"loss": "hinge"}):
        with pytest.raises(ValueError, match="warm_start=False"):
            pickle.loads(pickle.dumps(model)).set_params(**change).partial_fit(X, y)


def test_refusals():
    X, y = np.eye(2), np.array([0, 1])
    for model, chunk, message in [
        (OnlineClassifier(), (X, [1, 1]), "classes="),
        (OnlineClassifier(), (X, [0, 2], [0, 1]), "Row 1"),
        (OnlineClassifier(class_weight="balanced"), (X, y), "balanced"),
        (OnlineClassifier(head=BinaryHead(threshold="f1")), (X, y), "held-out"),
        (OnlineClassifier().fit(X, y), (X[:1], [2]), "does not know"),
        (OnlineClassifier().fit(X, y), (X, y, [0, 1, 2]), "differs"),
        (OnlineClassifier().fit(X, y), (X, y[:1]), "inconsistent"),
        (OnlineClassifier().fit(X, y), (X[:0], y[:0]), "0 samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*chunk)


def test_a_row_allocates_nothing_the_size_of_the_table():
    X, _, y, _ = problem()
    row = widened(X[:1], 2**22)
    model = OnlineClassifier(l2_regularization=1.0, average=0.9).partial_fit(row, y[:1], [0, 1])
    tracemalloc.start()
    model.partial_fit(row, y[:1]).predict(row)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
