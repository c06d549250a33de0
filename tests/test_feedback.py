"""Progress bars, and scikit-learn's callbacks, on every engine."""

import pickle
from inspect import signature

import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import headwood as hw
from headwood.heads import NormalHead

RANDOM = np.random.default_rng(0)
DENSE = RANDOM.normal(size=(600, 5))
WIDE = sparse.random_array((600, 400), density=0.05, rng=RANDOM, format="csr")
NUMBERS = DENSE @ np.arange(5.0) + RANDOM.normal(size=600)
CLASSES = (NUMBERS > 0).astype(int)
LABELS = (WIDE @ RANDOM.normal(size=(400, 40)) > 0.5).astype(int)
TIGHT = {"tol": 1e-9, "n_jobs": 2}

CASES = {
    "trees": (hw.BoostedTreesClassifier(), DENSE, CLASSES),
    "fixed trees": (hw.BoostedTreesRegressor(max_iter=20), DENSE, NUMBERS),
    "stopped trees": (hw.BoostedTreesRegressor(max_iter=20, early_stopping=True), DENSE, NUMBERS),
    "normal trees": (hw.BoostedTreesRegressor(head=NormalHead()), DENSE, NUMBERS),
    "newton": (hw.SDCAClassifier(**TIGHT), DENSE, CLASSES),
    "ascent": (hw.SDCAClassifier(**TIGHT), WIDE, LABELS[:, 0]),
    "search": (hw.SDCAClassifierCV(l2_regularizations=[1, 0.1], **TIGHT), DENSE, CLASSES),
    "online": (hw.OnlineClassifier(max_iter=6), DENSE, CLASSES),
    "stopped online": (hw.OnlineRegressor(max_iter=6, early_stopping=True), DENSE, NUMBERS),
}
each_case = pytest.mark.parametrize(("model", "X", "y"), CASES.values(), ids=CASES)


class Recorder(FitCallback):
    """Keeps the model after each iteration, and asks to stop after `limit` of them."""

    def __init__(self, limit=np.inf):
        self.limit, self.events, self.models = limit, [], []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.events.append("end")
        if context.parent is not None:
            self.models.append(fitted_estimator)
        return len(self.models) >= self.limit


def seeded(model):
    return clone(model).set_params(random_state=0)


@each_case
def test_watching_changes_nothing(model, X, y):
    recorder = Recorder()
    watched, plain = seeded(model).set_callbacks(recorder).fit(X, y), seeded(model).fit(X, y)
    np.testing.assert_array_equal(watched.predict_raw(X), plain.predict_raw(X))
    assert len(recorder.models) == plain.n_iter_
    steps = ["begin", "end"] * plain.n_iter_
    assert recorder.events == ["setup", "begin", *steps, "end", "teardown"]
    first, last = (recorder.models[i].evaluate(X, y)["loss"] for i in (0, -1))
    assert last < first


@each_case
def test_a_callback_stops_the_fit_at_the_model_that_it_saw(model, X, y):
    recorder = Recorder(limit=2)
    stopped = seeded(model).set_callbacks(recorder).fit(X, y)
    assert stopped.n_iter_ == len(recorder.models) == 2
    np.testing.assert_allclose(stopped.predict_raw(X), recorder.models[-1].predict_raw(X))


def test_many_labels_stop_with_a_true_gap():
    model = hw.SDCAClassifier(random_state=0, **TIGHT)
    recorder, optimum = Recorder(limit=3), clone(model).fit(WIDE, LABELS).objective_
    model.set_callbacks(recorder).fit(WIDE, LABELS)
    assert len(recorder.models) == 3
    assert recorder.models[-1].predict_proba(WIDE).shape == LABELS.shape
    assert 1e-6 < model.objective_ - optimum <= model.dual_gap_


def test_stopped_sampling_falls_back_on_the_normal_curve():
    model = hw.BayesianLinearClassifier(random_state=0)
    exact = clone(model).fit(DENSE, CLASSES).coef_samples_
    with pytest.warns(ConvergenceWarning, match="stopped"):
        model.set_callbacks(Recorder(limit=1)).fit(DENSE, CLASSES)
    assert np.all(abs(model.coef_ - exact.mean(axis=(0, 1))) < exact.std(axis=(0, 1)))


def test_a_failing_callback_leaves_the_model_and_is_torn_down():
    model = hw.OnlineClassifier().fit(DENSE, CLASSES)
    before, recorder = model.coef_, Recorder(limit="not a number")
    with pytest.raises(TypeError):
        model.set_callbacks(recorder).fit(DENSE, 1 - CLASSES)
    np.testing.assert_array_equal(model.coef_, before)
    assert recorder.events[-1] == "teardown"


def test_the_scoring_monitor_follows_the_staged_predictions():
    # scikit-learn 1.10 renamed the argument and the log.
    is_old = "scoring" in signature(ScoringMonitor).parameters
    argument, log = ("scoring", "data") if is_old else ("scoring_train", "train_scores")
    monitor = ScoringMonitor(**{argument: "neg_mean_squared_error"})
    model = hw.BoostedTreesRegressor(max_iter=4).set_callbacks(monitor).fit(DENSE, NUMBERS)
    logged = [row for row in getattr(monitor.get_logs(), log) if row["task_name"] == "round"]
    errors = [-np.mean((NUMBERS - stage) ** 2) for stage in model.staged_predict(DENSE)]
    np.testing.assert_allclose([row["neg_mean_squared_error"] for row in logged], errors)


@pytest.mark.parametrize("n_callbacks", [0, 1])
def test_a_weighted_fit_while_metadata_is_routed(n_callbacks):
    model, weights = hw.SDCARegressor(random_state=0), 1.0 + CLASSES
    expected = clone(model).fit(DENSE, NUMBERS, weights).coef_
    with config_context(enable_metadata_routing=True):
        model.set_callbacks(*[Recorder()] * n_callbacks).fit(DENSE, NUMBERS, weights)
    np.testing.assert_array_equal(model.coef_, expected)


def test_a_search_hands_its_progress_bar_down():
    pipeline = make_pipeline(hw.SDCAClassifier())
    search = GridSearchCV(pipeline, {"sdcaclassifier__l2_regularization": [1, 10]}, cv=2)
    search.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(DENSE, CLASSES)
    assert pickle.loads(pickle.dumps(search.best_estimator_)).score(DENSE, CLASSES) > 0.9


@each_case
def test_a_bar_shows_a_figure_and_the_time_left(model, X, y, capsys):
    clone(model).fit(X, y)
    assert capsys.readouterr() == ("", "")
    clone(model).set_params(verbose=1).fit(X, y)
    last = capsys.readouterr().err.strip().splitlines()[-1]
    assert "<00:0" in last
    assert any(f"{figure}=" in last for figure in ("loss", "gap", "score"))


def test_a_clone_keeps_its_callbacks():
    recorder = Recorder(limit=2)
    model = hw.BoostedTreesRegressor(max_iter=5).set_callbacks(recorder)
    assert clone(model).fit(DENSE, NUMBERS).n_iter_ == 2
    assert clone(model.set_callbacks()).fit(DENSE, NUMBERS).n_iter_ == 5
