"""What every estimator inherits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.utils.class_weight import compute_class_weight
from threadpoolctl import threadpool_limits

from headwood.heads import BinaryHead, Head, MultiClassHead, MultiLabelHead, RegressionHead
from tests.toy import ToyClassifier, ToyRegressor

X = np.random.default_rng(0).normal(size=(60, 3))
BINARY = X[:, 0] > 0.5
CLASSES = np.array(["a", "b", "c"])[X.argmax(axis=1)]
TAGS = [[tag for tag, x in zip("abc", row, strict=True) if x > 0] for row in X]


@pytest.mark.parametrize(
    ("y", "head", "n_outputs"),
    [
        (BINARY, BinaryHead, ()),
        (BINARY[:, None], BinaryHead, ()),
        (CLASSES[:, None].tolist(), MultiClassHead, (3,)),
        (X > 0, MultiLabelHead, (3,)),
        (TAGS, MultiLabelHead, (3,)),
    ],
)
def test_the_head_follows_y(y, head, n_outputs):
    model = pickle.loads(pickle.dumps(ToyClassifier().fit(X, y)))
    assert type(model.head_) is head
    assert model.score(X, y) > 0.8
    assert model.predict_raw(X[:0]).shape == (0, *n_outputs)
    assert len(model.predict(X[:0])) == len(model.predict_proba(X[:0])) == 0


def test_a_new_fit_forgets_the_last():
    model = ToyClassifier().fit(pd.DataFrame(X, columns=list("uvw")), TAGS)
    assert model.labels_.tolist() == ["a", "b", "c"]
    model.fit(X, BINARY)
    assert not hasattr(model, "labels_")
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_failed_fit_changes_nothing(monkeypatch, error, warm_start):
    model = ToyClassifier(head=BinaryHead(threshold="f1"), warm_start=warm_start).fit(X, BINARY)
    before, tune = pickle.dumps(model), BinaryHead.tune_thresholds

    def tune_and_fail(*arguments):
        tune(*arguments)
        raise error

    monkeypatch.setattr(BinaryHead, "tune_thresholds", tune_and_fail)
    with pytest.raises(error):
        model.fit(X, X[:, 1] > 1)
    assert pickle.dumps(model) == before


def test_a_failed_first_fit_leaves_it_unfitted():
    model = ToyClassifier()
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, np.ones(60))
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_the_offset_is_added_before_the_link():
    model = ToyRegressor("poisson", offset_column=2).fit(X, np.arange(60) % 4)
    doubled = X + np.array([0, 0, np.log(2)])
    assert_allclose(model.predict(doubled), 2 * model.predict(X))
    assert_allclose(model.predict_raw(X), np.log(model.predict(X)))


def test_only_the_log_loss_has_probabilities():
    for model in [ToyClassifier("hinge"), ToyClassifier(head=BinaryHead("hinge"))]:
        assert not hasattr(model, "predict_proba")
        assert not hasattr(model.fit(X, BINARY), "predict_log_proba")


def test_head_parameters_can_be_searched():
    head = RegressionHead("quantile")
    search = GridSearchCV(ToyRegressor(head=head), {"head__quantile": [0.02, 0.5]}, cv=2)
    assert search.fit(X, X[:, 0] ** 3).best_estimator_.head_.quantile == 0.5
    assert not hasattr(head, "n_outputs_")


def test_two_labels_are_not_taken_for_two_classes():
    y = (X[:, :2] > 0).astype(int)
    assert cross_val_predict(ToyClassifier(), X, y, method="predict_proba").shape == (60, 2)
    folds = [(np.arange(30), np.arange(30, 60))]
    expected = roc_auc_score(y[30:], ToyClassifier().fit(X[:30], y[:30]).predict_proba(X[30:]))
    assert cross_val_score(ToyClassifier(), X, y, scoring="roc_auc", cv=folds) == [expected]


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 3, "c": 0.5}])
def test_class_weights_multiply_sample_weights(class_weight):
    weights = np.linspace(0, 2, 60)
    classes, codes = np.unique(CLASSES, return_inverse=True)
    factors = compute_class_weight(class_weight, classes=classes, y=CLASSES, sample_weight=weights)
    model = ToyClassifier(class_weight=class_weight)
    model.fit(X, CLASSES, weights, X_val=X[:9], y_val=CLASSES[:9])
    assert_allclose(model.data_.weights, weights * factors[codes])
    assert_allclose(model.held_out_.weights, factors[codes[:9]])


def test_a_class_that_training_lacked():
    seen = CLASSES != "c"
    with pytest.warns(UserWarning, match="not seen at fit"):
        model = ToyClassifier().fit(X[seen], CLASSES[seen], X_val=X, y_val=CLASSES)
    assert_array_equal(model.held_out_.weights, seen)
    with pytest.warns(UserWarning, match="not seen at fit"):
        found = model.evaluate(X, CLASSES)
    assert found["loss"] == pytest.approx(model.evaluate(X[seen], CLASSES[seen])["loss"])
    assert found["accuracy"] == model.score(X, CLASSES) == np.mean(model.predict(X) == CLASSES)
    with pytest.raises(ValueError, match="none of the classes"):
        model.evaluate(X, BINARY)


def test_a_tag_that_training_lacked_makes_its_row_wrong():
    model = ToyClassifier().fit(X, TAGS)
    y = model.predict(X[:4])
    y[0].append("new")
    assert model.score(X[:4], y) == model.evaluate(X[:4], y)["subset_accuracy"] == 0.75


def test_a_warm_start_keeps_levels_and_classes():
    frame = pd.DataFrame({"c": CLASSES})
    model = ToyClassifier(warm_start=True).fit(frame, CLASSES)
    model.fit(frame[CLASSES != "a"], CLASSES[CLASSES != "a"])
    assert model.classes_.tolist() == model._schema.levels[0].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("changes", "X_next", "y_next", "message"),
    [
        ({}, X[:, :2], BINARY, "2 features"),
        ({}, X, X.argmax(axis=1), "cannot add"),
        ({}, X, X > 0, "several labels"),
        ({"loss": "hinge"}, X, BINARY, "cannot change the loss"),
        ({"offset_column": 0}, X, BINARY, "offset_column cannot change"),
    ],
)
def test_a_warm_start_refuses_another_problem(changes, X_next, y_next, message):
    model = ToyClassifier(warm_start=True).fit(X, BINARY)
    with pytest.raises(ValueError, match=message):
        model.set_params(**changes).fit(X_next, y_next)


@pytest.mark.parametrize(
    ("model", "y", "extra", "message"),
    [
        (ToyClassifier("hinge", head=BinaryHead()), BINARY, {}, "Both head"),
        (ToyClassifier(head=BinaryHead), BINARY, {}, "'head'"),
        (ToyClassifier(head=Head()), BINARY, {}, "knows no classes"),
        (ToyRegressor(head=BinaryHead()), BINARY, {}, "Use a classifier"),
        (ToyClassifier(n_jobs=0), BINARY, {}, "'n_jobs'"),
        (ToyClassifier(random_state=-1), BINARY, {}, "'random_state'"),
        (ToyClassifier(class_weight="even"), BINARY, {}, "'class_weight'"),
        (ToyClassifier(class_weight={True: -1}), BINARY, {}, "class_weight"),
        (ToyClassifier(class_weight={"z": 2}), CLASSES, {}, r"keys \['z'\]"),
        (ToyClassifier(class_weight={0: 0, 1: 0}), BINARY, {}, "class_weight.*zero"),
        (ToyClassifier(class_weight="balanced"), TAGS, {}, "one class per row"),
        (ToyClassifier(), TAGS[1:], {}, "inconsistent"),
        (ToyRegressor(), 3.0, {}, "inconsistent"),
        (ToyRegressor(), X[:, 0], {"X_val": X}, "together"),
        (ToyRegressor(), X[:, 0], {"X_val": X, "y_val": X}, "y_val.*3 columns"),
        (ToyRegressor(), X[:, 0], {"X_val": X[:0], "y_val": []}, "X_val.*0 samples"),
    ],
)
def test_refusals(model, y, extra, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y, **extra)


def test_threads_respect_limits_unless_given():
    with threadpool_limits(1):
        assert [ToyRegressor(n_jobs=n)._n_threads() for n in [None, -1, -9, 3]] == [1, 1, 1, 3]


@pytest.mark.parametrize("make", [int, np.random.RandomState, np.random.default_rng])
def test_seeds_repeat(make):
    first, again, other = (ToyRegressor(random_state=make(n))._seed() for n in [0, 0, 1])
    assert first == again != other
    assert 0 <= first < 2**32
