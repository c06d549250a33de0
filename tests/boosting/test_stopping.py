"""Early stopping, and how many rounds are fitted on which rows."""

import weakref

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.boosting.booster import Booster
from headwood.heads import NormalHead
from tests.boosting.samples import frame, smooth


def rows_per_tree(model):
    return model._forest.counts.sum() / len(model._forest.n_splits)


def test_given_rounds_are_obeyed_on_all_rows():
    X, y = smooth(12_000)
    model = BoostedTreesRegressor(max_iter=100, early_stopping=False).fit(X, y)
    assert (model.n_iter_, model.learning_rate_, rows_per_tree(model)) == (100, 0.1, 12_000)
    assert not model.do_early_stopping_
    assert model.validation_score_.size == 0


def test_by_default_noise_gets_fewer_rounds_and_all_rows_train():
    clean, noisy = (
        BoostedTreesRegressor(random_state=0).fit(*smooth(noise=noise)) for noise in (0.01, 5.0)
    )
    assert noisy.n_iter_ * noisy.learning_rate_ < clean.n_iter_ * clean.learning_rate_ / 5
    assert rows_per_tree(noisy) == rows_per_tree(clean) == 1000


def test_a_given_rate_is_kept_when_the_data_decides_the_rounds():
    model = BoostedTreesRegressor(learning_rate=0.3, random_state=0).fit(*smooth(noise=2.0))
    assert set(model.tree_weights_) == {0.3}
    assert model.n_iter_ == np.argmax(model.validation_score_)


@pytest.mark.parametrize(("fraction", "n_trained"), [(0.25, 750), (100, 900), ("auto", 900)])
def test_explicit_early_stopping_follows_scikit_learn(fraction, n_trained):
    settings = {"max_iter": 500, "learning_rate": 0.2, "n_iter_no_change": 7, "tol": 0.0}
    model = BoostedTreesRegressor(early_stopping=True, validation_fraction=fraction, **settings)
    model.fit(*smooth(noise=1.0))
    assert len(model.validation_score_) == len(model.train_score_) == model.n_iter_ + 1
    assert model.n_iter_ == np.argmax(model.validation_score_) + 7
    assert rows_per_tree(model) == n_trained


def test_stopping_on_the_training_score():
    settings = {"max_iter": 500, "learning_rate": 0.3, "n_iter_no_change": 2, "tol": 1e-2}
    model = BoostedTreesRegressor(early_stopping=True, validation_fraction=None, **settings)
    model.fit(*smooth())
    assert model.validation_score_.size == 0
    assert 0 < model.train_score_[-1] - model.train_score_[-3] <= 1e-2
    assert rows_per_tree(model) == 1000


@pytest.mark.parametrize("n_outputs", [1, 4])
def test_validation_scores_are_the_losses_of_the_stages(n_outputs):
    (X, y), (X_val, y_val) = frame(600), frame(400, seed=1)
    y, y_val = (np.outer(v, np.arange(1, n_outputs + 1)).squeeze() for v in (y, y_val))
    weights = np.arange(400) % 3
    model = BoostedTreesRegressor(random_state=0)
    model.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    stages = [((y_val - p) ** 2 / 2).reshape(400, -1).mean(1) for p in model.staged_predict(X_val)]
    assert_allclose(model.validation_score_[1:], -np.average(stages, axis=1, weights=weights))
    assert np.argmax(model.validation_score_) >= model.n_iter_ - 5


@pytest.mark.parametrize("scoring", ["r2", None, lambda model, X, y: model.score(X.copy(), y)])
def test_stopping_on_a_scorer(scoring):
    (X, y), (X_val, y_val) = frame(500), frame(200, seed=1)
    model = BoostedTreesRegressor(max_iter=5, early_stopping=True, scoring=scoring)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    expected = [r2_score(y_val, predicted) for predicted in model.staged_predict(X_val)]
    assert_allclose(model.validation_score_[1:], expected)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss"])
def test_a_scorer_sees_the_original_labels(scoring):
    X, y = smooth()
    labels = np.where(y > 0, "yes", "no").tolist()
    model = BoostedTreesClassifier(max_iter=20, early_stopping=True, scoring=scoring)
    scores = model.fit(X, labels).validation_score_
    assert scores[-1] > scores[0] + 0.2


def test_a_pipeline_transforms_and_routes_the_validation_rows():
    (X, y), (X_val, y_val) = smooth(), smooth(seed=1)
    steps = [("scale", StandardScaler()), ("trees", BoostedTreesRegressor(random_state=0))]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["X_val"])
        pipeline.fit(100 * X, y, X_val=100 * X_val, y_val=y_val)
    scale = pipeline[0].transform
    direct = BoostedTreesRegressor(random_state=0)
    direct.fit(scale(100 * X), y, X_val=scale(100 * X_val), y_val=y_val)
    assert_array_equal(pipeline[-1].validation_score_, direct.validation_score_)


@pytest.mark.parametrize("n_rows", [2, 19, 30])
def test_tiny_data_is_learnt_at_defaults(n_rows):
    x = np.arange(n_rows)
    model = BoostedTreesClassifier(random_state=0).fit(x[:, None], x >= n_rows / 2)
    assert_array_equal(model.predict([[0], [n_rows]]), [False, True])


def test_warm_starts_stop_where_one_fit_would():
    X, y = smooth(noise=1.0)
    settings = {"learning_rate": 0.3, "n_iter_no_change": 10, "random_state": 0}
    whole = BoostedTreesRegressor(early_stopping=True, max_iter=200, **settings).fit(X, y)
    warm = BoostedTreesRegressor(early_stopping=True, warm_start=True, **settings)
    for max_iter in range(5, 60, 5):
        warm.set_params(max_iter=max_iter).fit(X, y)
    assert warm.n_iter_ == whole.n_iter_
    assert_array_equal(warm.validation_score_, whole.validation_score_)


@pytest.fixture
def n_alive(monkeypatch):
    """How many earlier boosters' rows are still held as each booster starts."""
    earlier, n_alive, start = weakref.WeakSet(), [], Booster.__init__

    def noting(self, *arguments):
        n_alive.append(len(earlier))
        start(self, *arguments)
        earlier.add(self.train)

    monkeypatch.setattr(Booster, "__init__", noting)
    return n_alive


def test_the_folds_rows_are_freed_before_the_final_fit(n_alive):
    BoostedTreesRegressor(head=NormalHead(), random_state=0).fit(*smooth(500))
    assert n_alive[-2] > n_alive[-1] == 0


def test_the_pilots_rows_are_freed_before_the_final_fit(n_alive):
    BoostedTreesRegressor(random_state=0).fit(*smooth(500))
    assert n_alive == [0, 1, 0]  # the first pilot, its rival, and the final fit
