"""One class per row."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn import metrics

from headwood.heads import BinaryHead, MultiClassHead, MultiLabelHead

HOLDERS = [
    list,
    np.array,
    pd.Series,
    pd.Categorical,
    pd.DataFrame,
    pl.Series,
    pa.array,
    lambda y: pd.Series(y).convert_dtypes(),
    lambda y: pd.Series(y, dtype="category"),
    lambda y: np.array(y, dtype=object),
    lambda y: [[label] for label in y],
]


@pytest.mark.parametrize("hold", HOLDERS)
@pytest.mark.parametrize("classes", [[0, 2, 5], [-1.0, 0.0, 1e30], ["a", "b", "c"], [False, True]])
def test_any_labels(hold, classes):
    codes = np.array([2, 0, 1, 2, 1, 1, 0]) % len(classes)
    y = [classes[code] for code in codes]
    head = MultiClassHead().fit(hold(y))
    assert head.classes_.tolist() == classes
    assert type(head.classes_.tolist()[0]) is type(classes[0])
    assert_array_equal(head.targets(hold(y)), np.eye(len(classes))[codes])
    assert head.predict(head.targets(y)).tolist() == y


def test_weightless_rows_add_no_class():
    head = BinaryHead().fit([7, 3, 5], np.array([1.0, 2.0, 0.0]))
    assert_array_equal(head.classes_, [3, 7])
    assert_array_equal(head.targets([7, 3, 5]), [[1], [0], [0]])
    assert_array_equal(head.unseen([7, 3, 5]), [False, False, True])


def test_an_absent_class_has_a_finite_baseline():
    head = MultiClassHead().fit([0, 1, 2])
    baseline = head.baseline(head.targets([0, 0, 1]), None, None)
    assert_allclose(special.softmax(baseline), np.array([2, 1, 0.5]) / 3.5)


@pytest.mark.parametrize(
    ("head", "y", "message"),
    [
        (BinaryHead(), [0, 0.1], "0.1.*fractional"),
        (BinaryHead(), np.array([0, 0.1], dtype=object), "fractional"),
        (BinaryHead(), [0, np.inf], "infinite"),
        (BinaryHead(), [0, 1, np.nan], "NaN"),
        (BinaryHead(), ["a", "b", None], "None"),
        (BinaryHead(), pd.Series([True, False, None], dtype="boolean"), "NaN"),
        (BinaryHead(), pl.Series([1, 0, None]), "NaN"),
        (BinaryHead(), ["a", 1], "one type"),
        (BinaryHead(), [1, 1], "one class"),
        (BinaryHead(), [0, 1, 2], "MultiClassHead"),
        (BinaryHead(), "ab", "got str"),
        (MultiClassHead(), np.eye(2), "MultiLabelHead"),
        (MultiClassHead("huber"), [0, 1], "'loss'"),
        (BinaryHead(threshold=1), [0, 1], "'threshold'"),
        (BinaryHead("hinge", threshold=0.3), [0, 1], "is a probability"),
    ],
)
def test_refusals(head, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        head.fit(y)


@pytest.mark.parametrize("scale", [1, 30, 1e4])
def test_links_agree_with_scipy(scale):
    raw = scale * np.random.default_rng(0).normal(size=(200, 3))
    pair = np.column_stack([np.zeros(200), raw[:, 0]])
    for head, scores, expected in [
        (MultiClassHead(), raw, special.log_softmax(raw, axis=1)),
        (BinaryHead(), raw[:, 0], special.log_softmax(pair, axis=1)),
        (MultiLabelHead(), raw, special.log_expit(raw)),
    ]:
        found = head.predict_proba(scores)
        assert_allclose(found, np.exp(expected), rtol=1e-12, atol=1e-250)
        assert_allclose(head.predict_log_proba(scores), expected, atol=1e-12)
        assert_array_equal([head.predict_proba(scores[[i]])[0] for i in range(200)], found)
    assert 0 < found.min() <= found.max() < 1


def test_threshold():
    head = BinaryHead(threshold=0.2).fit(["no", "yes"])
    assert head.predict(special.logit([0.19, 0.21])).tolist() == ["no", "yes"]
    assert_allclose(head.thresholds_, [0.2])


def test_metrics():
    rng = np.random.default_rng(0)
    y, raw, weights = rng.integers(3, size=50), rng.normal(size=(50, 3)), rng.random(50)
    head = MultiClassHead().fit(y)
    found, options = head.evaluate(head.targets(y), raw, weights), {"sample_weight": weights}
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, raw.argmax(1), **options))
    assert found["macro_f1"] == pytest.approx(
        metrics.f1_score(y, raw.argmax(1), average="macro", **options)
    )


def test_areas_are_undefined_for_one_class():
    found = BinaryHead().fit([0, 1]).evaluate(np.zeros((2, 1)), np.array([[-1.0], [1.0]]), None)
    assert np.isnan([found["roc_auc"], found["average_precision"]]).all()
    assert (found["accuracy"], found["recall"]) == (0.5, 0)
