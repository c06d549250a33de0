"""Targets that are numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from headwood.heads import RegressionHead, TweedieHead


def test_targets():
    y = np.array([1.0, 2.0])
    head = RegressionHead().fit(y)
    assert np.shares_memory(head.targets(y), y)
    for same in [
        [1, 2],
        [[1], [2]],
        pd.Series([1, 2], dtype="Int8"),
        pl.DataFrame(y),
        y.astype("O"),
    ]:
        assert_array_equal(head.targets(same), [[1], [2]])
    assert head.targets(np.ones((3, 2), order="F")).flags.c_contiguous


def test_the_automatic_huber_delta_is_a_robust_scale():
    def delta(y, weights=None):
        return RegressionHead("huber").fit(y, weights).huber_delta_

    rng = np.random.default_rng(0)
    y = rng.normal(size=20_000)
    y[:20] = 1e9
    assert delta(y) == pytest.approx(1.345, rel=0.03)
    assert delta(1e-6 * y + 5) == pytest.approx(1e-6 * delta(y))
    counts = rng.integers(3, size=len(y))
    assert delta(y, counts.astype(float)) == delta(y.repeat(counts))
    assert delta([0, 0, 0, 4]) > 0
    assert delta([3, 3]) > 0


@pytest.mark.parametrize("scale", [1e-6, 1e12])
def test_the_huber_baseline_follows_the_scale_of_y(scale):
    y = np.random.default_rng(0).exponential(size=(100, 1))
    plain, scaled = (RegressionHead("huber").fit(z).baseline(z, None, None) for z in [y, scale * y])
    assert_allclose(scaled, scale * plain, rtol=1e-8)


def test_log_link_baselines_stay_finite():
    head, y = RegressionHead("poisson"), np.array([[0.0, 1.0], [0.0, 3.0]])
    assert_allclose(head.fit(y).baseline(y, None, None), np.log([0.25, 2]))
    assert_allclose(head.baseline(y, None, np.full(2, 800.0)), np.log([0.25, 2]) - 800)


def test_metrics():
    rng = np.random.default_rng(0)
    y, raw, weights = rng.random((30, 2)), rng.normal(size=(30, 2)), rng.random(30)
    found = TweedieHead().fit(y).evaluate(y, raw, weights)
    for name, metric in [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
    ]:
        assert found[name] == pytest.approx(metric(y, np.exp(raw), sample_weight=weights))


@pytest.mark.parametrize(
    ("head", "y", "message"),
    [
        (RegressionHead(), [1, np.nan], "NaN or infinity, first in row 1"),
        (RegressionHead(), [[1, np.inf]], "NaN or infinity"),
        (RegressionHead(), pd.Series([1, None], dtype="Int64"), "NaN"),
        (RegressionHead(), ["1", "2"], "y must hold numbers"),
        (RegressionHead(), [[1], [1, 2]], "rectangular"),
        (RegressionHead(), np.ones((2, 2, 2)), "shape"),
        (RegressionHead("poisson"), [0, -1], "y >= 0, but row 1"),
        (RegressionHead("gamma"), [0, 1], "y > 0"),
        (TweedieHead(2.5), [0, 1], "y > 0"),
        (TweedieHead(0.5), [1], "'power'"),
        (RegressionHead("hinge"), [1], "'loss'"),
        (RegressionHead("quantile", quantile=None), [1], "'quantile'"),
        (RegressionHead("quantile", quantile=1), [1], "'quantile'"),
        (RegressionHead("huber", huber_delta=0), [1], "'huber_delta'"),
    ],
)
def test_refusals(head, y, message):
    with pytest.raises(ValueError, match=message):
        head.fit(y)
