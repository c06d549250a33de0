"""Exported graphs, run by onnxruntime, against the estimators' own methods."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import headwood as hw
from headwood import heads
from tests.boosting.samples import frame, mixed, smooth

TREES = {"max_iter": 8, "random_state": 0, "n_jobs": 1}
REGRESSORS = [hw.BoostedTreesRegressor(**TREES), hw.SDCARegressor(), hw.OnlineRegressor()]
CLASSIFIERS = [hw.BoostedTreesClassifier(**TREES), hw.SDCAClassifier(), hw.OnlineClassifier()]


def feeds(proto, X):
    """Feed X as the documentation says."""
    if len(proto.graph.input) == X.shape[1]:
        gap = {entry.key: entry.value for entry in proto.metadata_props}.get("missing_text")
        parts = [as_fed(column, gap).to_frame() for _, column in pd.DataFrame(X).items()]
    else:
        parts = [X]
    return {
        entry.name: np.asarray(
            part, onnx.helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type)
        )
        for entry, part in zip(proto.graph.input, parts, strict=True)
    }


def as_fed(column, gap):
    if column.dtype.kind in "mM":
        zero = pd.Timestamp(0, tz=column.dt.tz) if column.dtype.kind == "M" else pd.Timedelta(0)
        return (column - zero) / pd.Timedelta(seconds=1)
    if column.dtype == "category":
        column = pd.Series(column.tolist())
    return column.fillna(gap) if column.dtype == "str" else column


def run(proto, X):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return session.run(None, feeds(proto, X))


def check(model, X, dtype=None):
    proto = model.to_onnx(dtype)
    methods = [name for name in ("predict", "predict_proba", "predict_raw") if hasattr(model, name)]
    for name, found in zip(methods, run(proto, X), strict=True):
        expected = getattr(model, name)(X)
        if name == "predict" and is_classifier(model):
            assert_array_equal(found, expected, strict=expected.dtype.kind != "U")
        else:
            assert_allclose(found, expected, rtol=1e-11, atol=1e-12, strict=True)
    return proto


@pytest.mark.parametrize("model", REGRESSORS)
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("n_targets", [1, 2])
def test_regressors_with_an_offset(model, loss, n_targets):
    X, y = smooth(300)
    y = np.exp(np.column_stack([y, -y])[:, :n_targets] / 3).squeeze()
    model = clone(model).set_params(loss=loss, offset_column=4).fit(X, y)
    assert [entry.name for entry in check(model, X).graph.input] == ["X"]
    check(model, X[:0])


@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.parametrize(
    "classes",
    [[False, True], ["no", "sí"], [0, 2, 5], np.uint8([1, 2]), np.float32([1, 7, 9]), [*"abc"]],
)
@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
def test_classes_of_any_type(model, classes, loss):
    X, y = smooth(200)
    labels = np.array(classes)[np.digitize(y, [0, 1][: len(classes) - 1])]
    proto = check(clone(model).set_params(loss=loss).fit(X, labels), X)
    assert json.loads(proto.metadata_props[0].value) == list(classes)


@pytest.mark.parametrize("dtype", ["S", "T", "datetime64[D]"])
def test_classes_of_types_that_onnx_lacks_come_as_text(dtype):
    X, y = smooth(100)
    model = hw.SDCAClassifier().fit(X, np.where(y > 0, "2020-01-01", "2021-01-01").astype(dtype))
    assert_array_equal(run(model.to_onnx(), X)[0].astype(dtype), model.predict(X))


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_thresholds_and_forms_of_labels(model):
    X, y = smooth(300)
    Y = np.column_stack([y > 1.5, X[:, 0] > 0, X[:, 1] < -1])
    check(clone(model).set_params(head=heads.BinaryHead(threshold=0.3)).fit(X, Y[:, 0]), X)
    model = clone(model).set_params(head=heads.MultiLabelHead(threshold="f1"))
    check(model.fit(X, Y), X)
    model.fit(X, [np.array(["a", "b", "c"])[row].tolist() for row in Y])
    chosen = run(model.to_onnx(), X)[0]
    assert [model.labels_[row == 1].tolist() for row in chosen] == model.predict(X)


def target_for(head, y):
    share, counts = 1 / (1 + np.exp(-y)), np.round(np.exp(y / 2))
    pairs = {
        "BinomialHead": [counts, 1 + counts[::-1]],
        "DirichletHead": [share / 2, share / 2, 1 - share],
        "DirichletMultinomialHead": [counts, 1 + counts[::-1], counts % 3],
        "MultivariateNormalHead": [y, y + y[::-1]],
    }
    if head in pairs:
        return np.column_stack(pairs[head])
    return counts if head in ("PoissonHead", "NegativeBinomialHead") else share


OF_NUMBERS = [
    name
    for name in heads.__all__
    if name not in ("Head", "DistributionHead", "BinaryHead", "MultiClassHead", "MultiLabelHead")
]


@pytest.mark.parametrize("model", [REGRESSORS[0], REGRESSORS[2]])
@pytest.mark.parametrize("head", OF_NUMBERS)
def test_every_head_of_numbers(model, head):
    X, y = smooth(300)
    X[:, 5] /= 10
    model = clone(model).set_params(head=getattr(heads, head)(), offset_column=5)
    check(model.fit(X, target_for(head, y)), X)
    assert_allclose(model.predict_contributions(X).sum(axis=-1), model.predict_raw(X), atol=1e-10)


def test_extreme_probabilities_keep_their_digits():
    X, y = smooth(200)
    model = hw.SDCAClassifier().fit(X, y > 0)
    assert_allclose(run(model.to_onnx(), 100 * X)[1], model.predict_proba(100 * X), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1e-30])
def test_values_at_thresholds_infinities_and_gaps(dtype, scale):
    X, y = smooth()
    X = (scale * X).astype(dtype)
    X[y > 2, 1], X[y < -2, 0], X[::9, 2], X[::7, 0] = np.nan, np.inf, -np.inf, np.nan
    model = hw.BoostedTreesRegressor(**TREES, dropout_rate=0.3).fit(X, y)
    at = model._forest.splits["threshold"].astype(dtype)
    near = [at, np.nextafter(at, np.inf), np.nextafter(at, -np.inf), [np.nan, np.inf, -np.inf] * 9]
    generator = np.random.default_rng(0)
    rows = generator.choice(np.concatenate(near).astype(dtype), (5000, 6))
    check(model, np.vstack([X, rows]), dtype)


@pytest.mark.parametrize("multi_output", ["shared", "separate"])
@pytest.mark.parametrize("min_samples_leaf", [20, 5000])
def test_vector_leaves_and_trees_without_splits(multi_output, min_samples_leaf):
    X, y = frame(600)
    options = {"multi_output": multi_output, "min_samples_leaf": min_samples_leaf}
    model = hw.BoostedTreesClassifier(max_iter=20, dropout_rate=0.1, **options)
    check(model.fit(X, np.digitize(y, [0, 2])), X)


def every_kind(n_rows, seed):
    generator = np.random.default_rng(seed)

    def draw(n_levels):
        return generator.integers(n_levels + 2 * seed, size=n_rows)  # later seeds add levels

    codes = {n_levels: draw(n_levels) for n_levels in (2, 5, 7, 9, 63, 100, 400)}
    X = pd.DataFrame(
        {
            "raw": pd.Series(codes[5]).map("é{}".format).where(draw(9) > 0),
            "": pd.Categorical(codes[63] - 3),
            "a[0], 'b'": pd.Categorical(np.where(draw(9) > 0, codes[100] / 4, np.nan)),
            "Add_1": codes[400].astype(str),
            "id": pd.Categorical(codes[7] + 2**60),
            "prediction": codes[2] > 0,
            "day": pd.to_datetime(codes[9] * 1001, unit="ms", utc=True),
            "wait": pd.to_timedelta(draw(50), "s"),
            "void": pd.Series([None] * n_rows, dtype="str"),
        }
    )
    effects = np.random.default_rng(0).normal(size=(500, 500))
    y = sum(effects[n_levels, drawn] for n_levels, drawn in codes.items())
    return X, y + 2 * effects[codes[5], codes[63]] + X["raw"].isna()


@pytest.mark.parametrize("model", REGRESSORS[1:])
def test_frames_in_linear_models(model):
    X, y = every_kind(500, 0)
    proto = check(clone(model).fit(X, y), every_kind(300, 1)[0])
    assert [entry.name for entry in proto.graph.input] == [name or "_" for name in X]
    assert [entry.name for entry in proto.graph.output] == ["prediction_", "raw_"]


@pytest.mark.parametrize("multi_output", ["shared", "separate"])
def test_more_subsets_than_one_operator_takes(multi_output):
    generator = np.random.default_rng(0)
    X, y = generator.integers(20, size=(2000, 3)), generator.integers(3, size=2000)
    model = hw.BoostedTreesClassifier(
        max_iter=40, categorical_features=[0, 1, 2], multi_output=multi_output, n_jobs=1
    )
    nodes = check(model.fit(X, y), X + 1).graph.node
    assert sum(node.op_type == "TreeEnsemble" for node in nodes) > 1


def test_frames_in_trees_with_subsets_statistics_and_pairs():
    model = hw.BoostedTreesRegressor(random_state=0, n_jobs=1).fit(*every_kind(3000, 0))
    first, second = model._forest.origins[model._forest.splits["feature"]].T
    assert (first != second).any()
    assert model.feature_usage_counts_[:-1].all()
    check(model, every_kind(1000, 1)[0], {"prediction": bool, "": np.int32})


@pytest.mark.parametrize("start", [np.int64(-(2**62)), np.uint64(2**63 + 2**60)])
def test_integers_that_float64_would_round(start):
    steps = np.arange(200).astype(start.dtype)
    X = np.column_stack([start + steps, start + steps % 5])
    model = hw.BoostedTreesRegressor(**TREES, categorical_features=[1])
    model.fit(X, np.sin(steps / 9) + (steps % 5 == 2))
    X[:2, 0] = np.iinfo(X.dtype).min, np.iinfo(X.dtype).max
    check(model, X)


@pytest.mark.parametrize("model", REGRESSORS)
def test_arrays_with_text_and_models_of_sparse_rows(model):
    X, y = frame(300)
    cells = X[["colour", "size"]].fillna(0).to_numpy()
    proto = check(clone(model).fit(cells, y), cells)
    assert [entry.name for entry in proto.graph.input] == ["x0", "x1"]
    X, y = mixed(300)
    X = np.nan_to_num(X)
    check(clone(model).fit(sparse.csr_array(X), y), X)


def test_the_reference_implementation_agrees():
    X, y = smooth(200)
    X[:, 5], X[::5, 0] = np.digitize(y, [-1, 0, 1]) * 3 % 4, np.nan
    model = hw.BoostedTreesRegressor(**TREES, categorical_features=[5]).fit(X, y)
    assert_allclose(ReferenceEvaluator(model.to_onnx()).run(None, {"X": X})[0], model.predict(X))


def test_refusals():
    class Doubled(heads.RegressionHead):
        def predict(self, raw):
            return 2 * raw

    X, y = every_kind(100, 0)
    with pytest.raises(NotFittedError):
        hw.SDCARegressor().to_onnx()
    with pytest.raises(ValueError, match="Doubled: it is Python code"):
        hw.OnlineRegressor(head=Doubled()).fit(X, y).to_onnx()
    model = hw.OnlineRegressor().fit(X, y)
    for dtype, cause in [
        (str, "must be float32"),
        (np.float32, "levels of column 'id'"),
        ({"day": np.float32}, "not a column of numbers"),
        ({"absent": np.float32}, "not a column of numbers"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.to_onnx(dtype)


def test_importing_the_package_imports_no_extra():
    script = "import sys, headwood; assert not {'onnx', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("model", REGRESSORS)
def test_a_gap_differs_from_an_empty_string(model):
    X = pd.DataFrame({"text": pd.Series(["", "?", None, "a"] * 50, dtype="str")})
    check(clone(model).fit(X, np.arange(200) % 4), X)


def test_coefficients_that_were_set_in_single_precision():
    X, y = smooth(100)
    model = hw.SDCARegressor().fit(X, y)
    model.coef_, model.intercept_ = model.coef_.astype(np.float32), np.float32(1)
    check(model, X)
