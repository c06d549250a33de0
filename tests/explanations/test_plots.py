"""What the displays draw, and that users' text stays text."""

import io
import re

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import headwood as hw
from headwood.plots import (
    ContributionDisplay,
    DualityGapDisplay,
    ImportanceDisplay,
    TrainingCurveDisplay,
    TreeDisplay,
)
from tests.boosting.samples import frame, smooth

NAMES = ["_$x^2$", "<script>go()</script>", r"$\broken{$", "two\nlines"]


@pytest.fixture(autouse=True)
def _off_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def awkward():
    X, y = frame(600)
    X = X.fillna(0).replace({"red": r"$\red{$"}).set_axis(NAMES, axis=1)
    return X, np.array([r"$\low{$", "<script>go()</script>"])[(y > 1).astype(int)]


def drawn_texts(display):
    """Mathtext would come out glyph by glyph, or raise."""
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(svg := io.StringIO(), format="svg")
    assert "<script" not in svg.getvalue()
    return re.findall(r"<text[^>]*>([^<]*)</text>", svg.getvalue())


def test_names_stay_plain_in_pictures():
    X, y = awkward()
    model = hw.BoostedTreesClassifier(max_iter=3, min_samples_leaf=5).fit(X, y)
    texts = drawn_texts(ImportanceDisplay.from_estimator(model))
    assert {NAMES[0], NAMES[2], r"two\nlines"} <= set(texts)
    row = int((X[NAMES[0]] == r"$\red{$").argmax())
    assert r"_$x^2$ = $\red{$" in drawn_texts(ContributionDisplay.from_estimator(model, X, row=row))
    assert {NAMES[0], NAMES[2]} <= set(drawn_texts(TreeDisplay.from_estimator(model)))


@pytest.mark.parametrize(
    "model", [hw.BoostedTreesClassifier(max_iter=2), hw.SDCAClassifier(), hw.OnlineClassifier()]
)
def test_names_stay_plain_in_html(model):
    X, y = awkward()
    X[NAMES[1]] = 0.0
    page = model.set_params(offset_column=NAMES[1]).fit(X, y)._repr_html_()
    assert "<script>go" not in page
    assert "&lt;script&gt;go" in page


def test_curves():
    X, y = smooth(300)
    trees = hw.BoostedTreesRegressor(max_iter=5, early_stopping=True).fit(X, y)
    _, axes = plt.subplots(1, 2)
    display = TrainingCurveDisplay.from_estimator(trees, ax=axes[1])
    assert (display.ax_, display.figure_) == (axes[1], axes[1].figure)
    assert_array_equal(display.lines_[0].get_ydata(), -trees.train_score_)
    assert_array_equal(display.plot().lines_[1].get_ydata(), -trees.validation_score_)
    trees.set_params(scoring="r2").fit(X, y)
    assert TrainingCurveDisplay.from_estimator(trees).lines_[0].get_ydata()[-1] > 0.1
    online = hw.OnlineRegressor(early_stopping=True).fit(X, y)
    (line,) = TrainingCurveDisplay.from_estimator(online).lines_
    assert_array_equal(line.get_xdata(), np.arange(online.n_iter_) + 1)
    linear = hw.SDCAClassifier("hinge").fit(X, y > 0)
    assert_allclose(DualityGapDisplay.from_estimator(linear).line_.get_ydata(), linear.gap_history_)


def test_linear_importances_ignore_a_columns_origin():
    X, y = smooth(300)
    X[:, 5] += 1e4
    model = hw.SDCARegressor().fit(X, y)
    bars = ImportanceDisplay.from_estimator(model, X, max_features=2).bars_
    spreads = np.abs(model.coef_ * (X - X.mean(axis=0))).mean(axis=0)
    assert_allclose([bar.get_width() for bar in bars], np.sort(spreads)[:-3:-1])


@pytest.mark.parametrize(
    "container", [np.asarray, sparse.coo_array, pl.DataFrame, np.ndarray.tolist]
)
def test_the_waterfall_leads_to_the_highest_score(container):
    X, y = smooth(300)
    model = hw.BoostedTreesClassifier(max_iter=5).fit(container(X), np.digitize(y, [-1, 1]))
    display = ContributionDisplay.from_estimator(model, container(X), row=-1, max_features=2)
    last = display.bars_[2]
    assert last.get_x() + last.get_width() == pytest.approx(
        model.predict_raw(container(X))[-1].max()
    )
    assert_array_equal(display.feature_values, X[-1])


@pytest.mark.parametrize("multi_output", ["shared", "separate"])
def test_a_reader_of_the_tree_arrives_at_the_prediction(multi_output):
    X, y = smooth(300)
    X = X.round(1)
    X[::7, 0] = np.nan
    model = hw.BoostedTreesClassifier(max_iter=2, multi_output=multi_output)
    before, after = model.fit(X, np.digitize(y, [-1, 1])).staged_decision_function(X)
    nodes = TreeDisplay.from_estimator(model, round=1, output=2, max_depth=None).nodes
    for row, added in zip(X, (after - before)[:, 2], strict=True):
        at = 0
        while children := [i for i, node in enumerate(nodes) if node.parent == at]:
            name, test = nodes[at].text.split("\n")
            cell, limit = row[int(name[1:])], test.split()[1]
            is_low = limit == "present" or cell <= float(limit)
            at = children[not ("missing" in test if np.isnan(cell) else is_low)]
        assert nodes[at].value == pytest.approx(added)
    (root,) = TreeDisplay.from_estimator(model, max_depth=0).nodes
    assert "300 rows in" in root.text


def test_conditions_name_levels_and_dates():
    X, _ = frame(300)
    model = hw.BoostedTreesRegressor(max_iter=1)
    model.fit(X[["colour"]], X["colour"] == "red")
    assert re.search(
        "in {(red|blue, green, white)}", TreeDisplay.from_estimator(model).nodes[0].text
    )
    model.fit(X[["day"]], X["day"] > "2020-05-15")
    assert "≤ 2020-05-1" in TreeDisplay.from_estimator(model).nodes[0].text


def test_refusals():
    X, y = smooth(100)
    linear, trees = hw.SDCARegressor().fit(X, y), hw.BoostedTreesRegressor(max_iter=2).fit(X, y)
    for display, arguments, options, cause in [
        (TrainingCurveDisplay, [trees], {}, "recorded no scores"),
        (DualityGapDisplay, [trees], {}, "no duality gap"),
        (ImportanceDisplay, [linear], {}, "Pass X"),
        (ImportanceDisplay, [trees], {"max_features": 0}, "max_features"),
        (ContributionDisplay, [trees, X], {"row": 100}, "row must be"),
        (ContributionDisplay, [trees, X], {"output": 1}, "output must be"),
        (ContributionDisplay, [hw.SDCARegressor(), X], {}, "not fitted"),
        (TreeDisplay, [linear], {}, "no trees"),
        (TreeDisplay, [trees], {"round": 2}, "round must be"),
        (TreeDisplay, [trees], {"max_depth": -1}, "max_depth"),
    ]:
        with pytest.raises(ValueError, match=cause):
            display.from_estimator(*arguments, **options)
    assert not plt.get_fignums()


def test_models_inside_pipelines_and_searches():
    texts, y = ["good film", "bad film", "good", "so bad"] * 20, [1, 0] * 40
    trees = hw.BoostedTreesClassifier(max_iter=3, min_samples_leaf=2, early_stopping=True)
    search = GridSearchCV(make_pipeline(CountVectorizer(), trees), {}, cv=2).fit(texts, y)
    words, model = search.best_estimator_
    display = ContributionDisplay.from_estimator(search, texts, row=3)
    assert_allclose(display.contributions, model.predict_contributions(words.transform(texts))[3])
    assert {"so = 1", "good = 0"} <= set(drawn_texts(display))
    for display in TreeDisplay.from_estimator(search), ImportanceDisplay.from_estimator(search):
        assert {"good", "bad"} & set(" ".join(drawn_texts(display)).split())
    assert_array_equal(TrainingCurveDisplay.from_estimator(search).train, -model.train_score_)


def test_steps_that_name_no_columns_and_models_that_are_not_ours():
    X, y = smooth(100)
    pipeline = make_pipeline(FunctionTransformer(np.negative), hw.SDCARegressor()).fit(X, y)
    assert ImportanceDisplay.from_estimator(pipeline, X).feature_names[0] == "x0"
    assert_array_equal(DualityGapDisplay.from_estimator(pipeline).gaps, pipeline[-1].gap_history_)
    with pytest.raises(TypeError, match="got Ridge"):
        ImportanceDisplay.from_estimator(make_pipeline(Ridge()).fit(X, y), X)
