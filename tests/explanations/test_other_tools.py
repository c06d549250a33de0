"""shap's plots and scikit-learn's inspection tools, on every estimator."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import shap
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.inspection import partial_dependence, permutation_importance

import headwood as hw
from tests.boosting.samples import frame, smooth

KINDS = [getattr(hw, name) for name in hw.__all__ if "Classifier" in name or "Regressor" in name]


def fitted(kind, X, y):
    model = kind(random_state=0, n_jobs=1)
    return model.fit(X, y := y > np.median(y) if is_classifier(model) else y), y


def response(model, X):
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize("kind", KINDS)
def test_inspection_of_arrays(kind):
    X, y = smooth(200)
    model, y = fitted(kind, X, y)
    found = partial_dependence(model, X, [0], custom_values={0: [0.5]})
    assert_allclose(found.average, response(model, np.where(np.arange(6), X, 0.5)).mean())
    assert permutation_importance(model, X, y, random_state=0).importances_mean.argmax() == 0


@pytest.mark.parametrize("kind", KINDS)
def test_inspection_of_frames(kind):
    X, y = frame(200)
    X = X.fillna(0).drop(columns="shop")
    model, y = fitted(kind, X, y)
    found = partial_dependence(model, X, ["colour"], categorical_features=["colour"])
    means = [response(model, X.assign(colour=level)).mean() for level in found.grid_values[0]]
    assert_allclose(found.average[0], means)
    drops = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert (drops[:2] > 0.02).all()


def test_contributions_feed_shap_plots():
    plt.switch_backend("agg")
    X, y = frame(200)
    model = hw.BoostedTreesRegressor(max_iter=5).fit(X, y)
    terms = model.predict_contributions(X)
    explanation = shap.Explanation(terms[:, :-1], terms[:, -1], X.to_numpy(), feature_names=list(X))
    for plot, shown in (shap.plots.bar, explanation), (shap.plots.beeswarm, explanation):
        ax = plot(shown, show=False)
        assert set(X) <= {label.get_text() for label in ax.get_yticklabels()}
        plt.close("all")
    shap.plots.waterfall(explanation[0], show=False)
    labels = [label.get_text() for ax in plt.gcf().axes for label in ax.get_xticklabels()]
    assert any(f"{model.predict(X)[0]:.3f}".rstrip("0").lstrip("-") in label for label in labels)
    plt.close("all")
