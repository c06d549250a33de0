"""scikit-learn's conventions, and what is refused."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.heads import Head
from tests.boosting.samples import FIXED, frame, smooth

REPEATED_ROWS = "leaf sizes count rows, not weights; test_equivalences.py has a larger test"


@parametrize_with_checks(
    [BoostedTreesClassifier(), BoostedTreesRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": REPEATED_ROWS,
        "check_sample_weight_equivalence_on_sparse_data": REPEATED_ROWS,
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [BoostedTreesClassifier, BoostedTreesRegressor])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(estimator.__name__, estimator())


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_everything_of_hist_gradient_boosting_is_accepted(kind):
    X, y = smooth()
    theirs = getattr(ensemble, f"HistGradientBoosting{kind}")().fit(X, y > 0)
    ours = {"Classifier": BoostedTreesClassifier, "Regressor": BoostedTreesRegressor}[kind]
    ours = ours(**theirs.get_params()).fit(X, y > 0)
    assert {name for name in dir(theirs) if not name.startswith("_")} <= set(dir(ours))
    assert inspect.signature(ours.fit).parameters.keys() == (
        inspect.signature(theirs.fit).parameters.keys()
    )
    assert ours.score(X, y > 0) == pytest.approx(theirs.score(X, y > 0), abs=0.02)


def test_a_grid_search_over_a_pipeline():
    X, y = smooth(600, noise=0.1)
    pipeline = make_pipeline(StandardScaler(), BoostedTreesRegressor(random_state=0))
    search = GridSearchCV(pipeline, {"boostedtreesregressor__max_depth": [1, 4]}, cv=2, n_jobs=2)
    assert search.fit(X, y).best_params_ == {"boostedtreesregressor__max_depth": 4}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 0}, "learning_rate"),
        ({"max_iter": 1.5}, "max_iter"),
        ({"max_bins": 256}, "max_bins"),
        ({"subsample": np.nan}, "subsample"),
        ({"multi_output": "both"}, "multi_output"),
        ({"scoring": "nonsense"}, "nonsense"),
        ({"validation_fraction": 5000, "early_stopping": True}, "validation_fraction"),
        ({"monotonic_cst": [1, 0]}, "monotonic_cst has shape"),
        ({"monotonic_cst": [0, 0, 2, 0]}, "only -1, 0 or 1"),
        ({"monotonic_cst": {"height": 1}}, "monotonic_cst mentions 'height'"),
        ({"monotonic_cst": {"shop": 1}}, "'shop', which is categorical"),
        ({"interaction_cst": [0, 1]}, "interaction_cst must be"),
        ({"interaction_cst": [[0, 4]]}, "interaction_cst mentions 4"),
        ({"learning_rate": 50.0, "max_iter": 200}, "diverged"),
        ({"learning_rate": 2.5, "max_iter": 3}, "diverged"),
        ({"scoring": lambda *_: np.nan, "early_stopping": True}, "The score is NaN"),
        ({"monotonic_cst": {"size": 1}, "warm_start": True}, "cannot be added in a warm start"),
        ({"l2_regularization": 10**400}, "l2_regularization"),
        ({"learning_rate": 1e300, "max_iter": 1}, "diverged"),
    ],
)
def test_a_refused_fit_names_the_cause_and_keeps_the_model(settings, message):
    X, y = frame(300)
    model = BoostedTreesRegressor(**FIXED).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X, -y)
    assert_array_equal(model.predict(X), expected)


def test_refused_combinations():
    X, y = smooth(300)
    Y, rising = np.column_stack([y, -y]), [1, 0, 0, 0, 0, 0]
    with pytest.raises(ValueError, match="multiclass"):
        BoostedTreesClassifier(monotonic_cst=rising).fit(X, np.digitize(y, [0, 1]))
    with pytest.raises(ValueError, match="multi_output='separate'"):
        BoostedTreesRegressor(monotonic_cst=rising, multi_output="shared").fit(X, Y)
    with pytest.raises(ValueError, match="early_stopping is False"):
        BoostedTreesRegressor(**FIXED).fit(X, y, X_val=X, y_val=y)
    warm = BoostedTreesRegressor(**FIXED, warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match="multi_output cannot change"):
        warm.set_params(multi_output="shared").fit(X, Y)
    with pytest.raises(ValueError, match="larger than or equal to n_iter_=20"):
        warm.set_params(multi_output="auto", max_iter=5).fit(X, Y)


class Interrupting(Head):
    calls_left = np.inf

    def pointwise_loss(self, y, raw):
        return (y - raw) ** 2 / 2

    def gradient_hessian(self, y, raw):
        Interrupting.calls_left -= 1
        if Interrupting.calls_left < 0:
            raise KeyboardInterrupt
        return raw - y, np.ones_like(raw)


def test_an_interrupted_warm_start_leaves_the_model(monkeypatch):
    X, y = smooth(300)
    model = BoostedTreesRegressor(head=Interrupting(), dropout_rate=0.5, warm_start=True, **FIXED)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr(Interrupting, "calls_left", 10)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_iter=100).fit(X, y)
    assert model.n_iter_ == 20
    assert_array_equal(model.predict(X), expected)
