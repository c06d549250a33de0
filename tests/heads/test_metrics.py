"""The metrics against scikit-learn's, with ties, weights and unknown cells."""

import numpy as np
import pytest
from sklearn import metrics

from headwood import SDCARegressor
from headwood.heads import MultiClassHead
from headwood.heads.metrics import decision_metrics, regression_metrics

N_ROWS = 300
RNG = np.random.default_rng(0)
WEIGHTS = [None, np.full(N_ROWS, 0.3), RNG.integers(3, size=N_ROWS) * RNG.lognormal(0, 3, N_ROWS)]
weighted = pytest.mark.parametrize("weights", WEIGHTS)


@weighted
@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("digits", [-2, 0, 9])
def test_decisions(weights, width, digits):
    rng = np.random.default_rng(1)
    targets = rng.choice([0, 0, 1, np.nan], (N_ROWS, width))
    raw = (np.nan_to_num(targets) + rng.normal(size=targets.shape)).round(digits)
    known, chosen = ~np.isnan(targets), raw >= 0
    cell_weights = None if weights is None else weights[np.nonzero(known)[0]]
    for name, found in decision_metrics(targets, raw, chosen, weights).items():
        answers = raw if name in ("roc_auc", "average_precision") else chosen
        truth = getattr(metrics, f"{name}_score")
        expected = truth(targets[known], answers[known], sample_weight=cell_weights)
        assert found == pytest.approx(expected, rel=1e-12), name


@weighted
def test_classes(weights):
    rng = np.random.default_rng(1)
    y, raw = rng.choice([-3, 0, 2, 7], N_ROWS), rng.integers(3, size=(N_ROWS, 4)).astype(float)
    head = MultiClassHead().fit(y)
    found, predicted = head.evaluate(head.targets(y), raw, weights), head.predict(raw)
    f1 = metrics.f1_score(y, predicted, average="macro", sample_weight=weights)
    assert found["macro_f1"] == pytest.approx(f1)
    assert found["accuracy"] == pytest.approx(np.average(y == predicted, weights=weights))


@weighted
def test_r2(weights):
    y, predicted = np.random.default_rng(1).normal(size=(2, N_ROWS, 3))
    y[:, 1:] = predicted[:, 2] = 0  # constant columns, predicted wrong and right
    expected = metrics.r2_score(y, predicted, sample_weight=weights)
    assert regression_metrics(y, predicted, weights)["r2"] == pytest.approx(expected)


@weighted
def test_a_regressor_scores_any_finite_target(weights):
    X = np.random.default_rng(1).normal(size=(N_ROWS, 2))
    model, y = SDCARegressor(loss="poisson").fit(X, np.exp(X[:, 0])), X[:, 0]
    expected = metrics.r2_score(y, model.predict(X), sample_weight=weights)
    assert model.score(X, y[:, np.newaxis], weights) == pytest.approx(expected)
    for bad, message in [(y[1:], "inconsistent"), (X, "shape"), (y * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=message):
            model.score(X, bad)
