"""The cross-validated estimators give what a grid search gives."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

from headwood import SDCAClassifier, SDCAClassifierCV, SDCARegressorCV
from headwood.scoring import scorer
from tests.linear.cases import model, table, target, text

PATH = [30.0, 1.0, 0.03]


@pytest.mark.parametrize("X", [table(300, 8), text(300, 300, 10)], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("loss", "scoring", "reference"),
    [
        ("log_loss", "loss", "neg_log_loss"),
        ("log_loss", "roc_auc", "roc_auc"),
        ("multinomial", scorer("loss"), "neg_log_loss"),
        ("squared_error", None, "r2"),
        ("squared_error", "rmse", "neg_root_mean_squared_error"),
    ],
)
def test_scores_match_a_grid_search(loss, scoring, reference, X):
    y = target(X, loss)
    kind = SDCARegressorCV if loss == "squared_error" else SDCAClassifierCV
    path = kind(l2_regularizations=PATH[::-1], cv=3, scoring=scoring, tol=1e-9, random_state=0)
    grid = GridSearchCV(model(loss, tol=1e-9), {"l2_regularization": PATH}, cv=3, scoring=reference)
    means = grid.fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(path.fit(X, y).scores_.mean(axis=0), means, atol=1e-3)
    assert path.l2_regularization_ == grid.best_params_["l2_regularization"]
    np.testing.assert_allclose(path.coef_, grid.best_estimator_.coef_, atol=1e-3)


def test_a_count_spans_eight_orders_and_groups_reach_the_splitter():
    X = table(200, 3)
    path = SDCAClassifierCV(l2_regularizations=5, cv=GroupKFold(4))
    path.fit(X, target(X), groups=np.arange(200) % 4)
    np.testing.assert_allclose(path.l2_regularizations_, [1e4, 1e2, 1, 1e-2, 1e-4])
    assert path.scores_.shape == (4, 5)


@pytest.mark.parametrize("X", [table(90, 3), text(90, 300, 10)], ids=["dense", "sparse"])
@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
@pytest.mark.parametrize("classes", [[0, 2, 5], [0, 0, 5]])
def test_a_class_may_be_absent_from_a_fold(classes, loss, X):
    path = SDCAClassifierCV(loss, l2_regularizations=PATH, cv=KFold(3), random_state=0)
    assert np.isfinite(path.fit(X, np.repeat(classes, 30)).scores_).all()


@pytest.mark.parametrize("scoring", ["loss", None])
def test_tags(scoring):
    X = table(120, 3)
    tags = [[name for name, value in zip("abc", row, strict=True) if value > 0] for row in X]
    tags[0] = [*tags[0], "once"]
    path = SDCAClassifierCV(l2_regularizations=PATH, scoring=scoring).fit(X, tags)
    assert path.l2_regularization_ < 30
    assert path.score(X, tags) > 0.9
    expected = SDCAClassifier(l2_regularization=path.l2_regularization_).fit(X, tags)
    assert path.objective_ == pytest.approx(expected.objective_, rel=2e-4)


def test_rows_of_weight_zero_count_for_nothing():
    X = table(100, 3)
    y, weights = target(X, "squared_error"), np.arange(100) % 2
    path = SDCARegressorCV(l2_regularizations=PATH)
    expected = path.fit(X[1::2], y[1::2]).scores_
    np.testing.assert_allclose(path.fit(X, y + 1e3 * (1 - weights), weights).scores_, expected)


@pytest.mark.parametrize("values", [0, [], [-1.0], "many", 0.5, [np.nan]])
def test_bad_paths_are_refused(values):
    with pytest.raises(ValueError, match="l2_regularizations"):
        SDCARegressorCV(l2_regularizations=values).fit(table(20, 2), np.arange(20))
