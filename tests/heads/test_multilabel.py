"""The forms that several labels per row come in."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics

from headwood.heads import MultiLabelHead

MATRIX = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]])
RAW = 2.0 * MATRIX - 1
TAGS = [["a", "c"], [], ["b"], ["a", "b", "c"]]
IDS = [[0, 2], [], [1], [0, 1, 2]]
HOLDERS = [
    list,
    tuple,
    pd.Series,
    pl.Series,
    pa.array,
    lambda rows: pa.chunked_array([rows]),
    lambda rows: pl.DataFrame({"tags": rows}),
    lambda rows: pd.DataFrame({"tags": rows}),
    lambda rows: np.array(rows, dtype=object),
    lambda rows: [set(row) for row in rows],
    lambda rows: [np.array(row[::-1] * 2) for row in rows],
]


@pytest.mark.parametrize("hold", HOLDERS)
@pytest.mark.parametrize(("rows", "labels"), [(TAGS, ["a", "b", "c"]), (IDS, [0, 1, 2])])
def test_tags_and_ids(hold, rows, labels):
    head = MultiLabelHead().fit(hold(rows))
    assert head.labels_.tolist() == labels
    assert_array_equal(head.targets(hold(rows)), MATRIX)
    assert head.predict(RAW) == rows
    assert head.predict(RAW[:0]) == []


@pytest.mark.parametrize(
    "y",
    [
        MATRIX.astype(np.int8),
        MATRIX.astype(bool),
        MATRIX.tolist(),
        list(MATRIX),
        pd.Series(MATRIX.tolist()),
        pl.Series(MATRIX.tolist()),
        pd.DataFrame(MATRIX).astype("boolean"),
        pd.DataFrame(MATRIX).astype("category"),
        pl.DataFrame(MATRIX == 1),
    ],
)
def test_dense_matrices(y):
    head = MultiLabelHead().fit(y)
    assert_array_equal(head.targets(y), MATRIX)
    assert_array_equal(head.predict(RAW), MATRIX)
    if isinstance(y, np.ndarray):
        assert head.predict(RAW).dtype == y.dtype


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix])
def test_sparse_matrices(container):
    y = container(MATRIX).tocsc()
    head = MultiLabelHead().fit(y)
    assert_array_equal(head.targets(y), MATRIX)
    predicted = head.predict(RAW)
    assert (type(predicted), predicted.dtype) == (container, MATRIX.dtype)
    assert_array_equal(predicted.toarray(), MATRIX)


def test_unknown_cells_and_column_names():
    cells = {"x": [True, None], "y": [False, True]}
    for y in [
        pd.DataFrame(cells),
        pd.DataFrame(cells, dtype="boolean"),
        pl.DataFrame(cells),
        pa.table(cells),
    ]:
        head = MultiLabelHead().fit(y)
        assert head.labels_.tolist() == ["x", "y"]
        assert_array_equal(head.targets(y), [[1, 0], [nan, 1]])
    assert_array_equal(head.targets([[1, 0], [None, 1]]), [[1, 0], [nan, 1]])
    with pytest.raises(ValueError, match="columns"):
        head.targets(pd.DataFrame(cells)[["y", "x"]])


def test_a_float_matrix_is_not_copied():
    y = MATRIX.astype(np.float64)
    assert np.shares_memory(MultiLabelHead().fit(y).targets(y), y)


@pytest.mark.parametrize(
    ("vocabulary", "y", "targets"),
    [
        (["c", "z", "a"], [["a"], ["c"]], [[0, 0, 1], [1, 0, 0]]),
        (["c", "z", "a"], [[0, 2], [0, 1]], [[1, 0, 1], [1, 1, 0]]),
        ([30, 10, 20], [[30, 10], [10, 20]], [[1, 1, 0], [0, 1, 1]]),
        (range(3), [[2], [0]], [[0, 0, 1], [1, 0, 0]]),
        (range(3), [[0, 1, 1], [0, 0, 0]], [[0, 1, 1], [0, 0, 0]]),
        (None, [["a", "b"], ["b", "c"]], [[1, 1, 0], [0, 1, 1]]),
        (None, [{2}, {0}], [[0, 0, 1], [1, 0, 0]]),
    ],
)
def test_rows_of_one_length(vocabulary, y, targets):
    head = MultiLabelHead(label_vocabulary=vocabulary).fit(y)
    assert_array_equal(head.targets(y), targets)
    assert [list(row) for row in head.predict(np.array(targets) - 0.5)] == [list(row) for row in y]


def test_later_rows_of_one_length_are_still_ids():
    assert_array_equal(MultiLabelHead().fit(IDS).targets([[0, 1]]), [[1, 1, 0]])
    assert_array_equal(MultiLabelHead().fit([[0], [0, 1]]).targets([[0, 1]]), [[1, 1]])


@pytest.mark.parametrize("rows", [TAGS, IDS])
def test_tags_of_weightless_rows_are_unseen(rows):
    head = MultiLabelHead().fit(rows[2:] + rows[1:2], np.array([1.0, 0.0, 1.0]))
    assert head.labels_[-1] == rows[2][0]
    assert_array_equal(head.unseen(rows), [True, False, False, True])
    assert_array_equal(head.targets(rows)[:, -1], MATRIX[:, 1])


@pytest.mark.parametrize(
    ("y", "vocabulary", "message"),
    [
        ([[], []], None, "no labels"),
        (np.ones((2, 0)), None, "no labels"),
        ([[0, 2], [1, 1]], None, "only 0, 1 and NaN.* 2 in row 0"),
        (np.array([[0, np.inf]]), None, "only 0, 1 and NaN"),
        (sparse.csr_array([[0, 0.5]]), None, "only 0, 1 and NaN"),
        (np.array([["a", "b"]]), None, "label matrix must hold numbers"),
        ([[0.5], []], None, "fractional"),
        ([[0.5], []], [0, 1], "fractional"),
        ([[-1], []], None, "out of range"),
        ([[10**9], []], None, "out of range"),
        ([[2], []], ["a", "b"], r"out of range.*\[0, 2\)"),
        ([[2], []], [0, 1], "out of range"),
        ([["z"], []], ["a", "b"], r"not in label_vocabulary: \['z'\]"),
        (MATRIX, ["a", "b"], "3 columns"),
        (TAGS, ["a", "a"], "repeated"),
        (TAGS, [], "at least one"),
        (TAGS, "abc", "list of labels"),
        ([["a", 1], []], None, "all strings"),
        ([["a", None], []], None, "tag in y is missing"),
        ([["a"], None], None, "None in row 1"),
        ([["a"], "b"], None, "'b' in row 1"),
    ],
)
def test_refusals(y, vocabulary, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MultiLabelHead(label_vocabulary=vocabulary).fit(y).targets(y)


@pytest.mark.parametrize("offset", [None, np.linspace(-1, 1, 4)])
@pytest.mark.parametrize("scale", [1.0, 1e-6])
def test_constant_and_unknown_labels_are_smoothed(offset, scale):
    y = np.array([[0, 1, nan]] * 4)
    baseline = MultiLabelHead().fit(y).baseline(y, np.full(4, scale), offset)
    assert_allclose(baseline, [-np.log(9), np.log(9), 0], atol=1e-12)


def test_metrics_pool_the_known_cells():
    rng = np.random.default_rng(0)
    y, weights = (rng.random((50, 3)) < 0.4).astype(float), rng.random(50)
    raw = rng.normal(2 * y - 1, 1.5)
    head = MultiLabelHead(threshold=0.6).fit(y)
    chosen = head.predict_proba(raw) > 0.6
    found = head.evaluate(y, raw, weights)
    assert found["macro_f1"] == pytest.approx(
        metrics.f1_score(y, chosen, average="macro", sample_weight=weights)
    )
    assert found["subset_accuracy"] == pytest.approx(
        metrics.accuracy_score(y, chosen, sample_weight=weights)
    )

    known = rng.random(y.shape) < 0.8
    found = head.evaluate(np.where(known, y, nan), raw, weights)
    pooled = {"y_true": y[known], "sample_weight": weights[np.nonzero(known)[0]]}
    expected = {
        "loss": metrics.log_loss(
            y[known], 1 / (1 + np.exp(-raw[known])), sample_weight=pooled["sample_weight"]
        ),
        "roc_auc": metrics.roc_auc_score(y_score=raw[known], **pooled),
        "average_precision": metrics.average_precision_score(y_score=raw[known], **pooled),
    }
    for name in ["accuracy", "precision", "recall", "f1"]:
        expected[name] = getattr(metrics, f"{name}_score")(y_pred=chosen[known], **pooled)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
def test_tuned_thresholds_beat_every_other(loss):
    rng = np.random.default_rng(0)
    y, weights = (rng.random((60, 3)) < [0.15, 0.8, 0]).astype(float), rng.integers(3, size=60)
    raw = rng.normal(y - 2).round(1)  # with ties
    y[:5, 0] = nan
    head = MultiLabelHead(loss, threshold="f1").fit(y)
    head.tune_thresholds(y, raw, weights.astype(float))
    for k in range(2):
        rows = ~np.isnan(y[:, k])
        scores = [
            metrics.f1_score(y[rows, k], chosen[rows], sample_weight=weights[rows])
            for chosen in [head.predict(raw)[:, k], *(raw[:, k] >= cut for cut in set(raw[:, k]))]
        ]
        assert scores[0] == pytest.approx(max(scores))
    assert head.thresholds_[2] == (0.5 if loss == "log_loss" else 0)
