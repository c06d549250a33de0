import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, log_loss, mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from headwood.scoring import scorer
from tests.toy import ToyClassifier, ToyRegressor

rng = np.random.default_rng(0)
X, WEIGHTS = rng.normal(5, 3, size=(60, 3)), rng.random(60)
y = X[:, 0] + rng.normal(size=60) > 5


def test_losses_are_negated():
    model = make_pipeline(StandardScaler(), ToyClassifier()).fit(X, y)
    loss = log_loss(y, model.predict_proba(X), sample_weight=WEIGHTS)
    assert pickle.loads(pickle.dumps(scorer("loss")))(model, X, y, WEIGHTS) == pytest.approx(-loss)
    assert scorer("f1")(model, X, y) == pytest.approx(f1_score(y, model.predict(X)))
    model = make_pipeline(ToyRegressor()).fit(X, y)
    error = mean_absolute_error(y, model.predict(X))
    assert scorer("mae")(model, X, y) == pytest.approx(-error)
    assert scorer("mae", greater_is_better=True)(model, X, y) == pytest.approx(error)


def test_a_weighted_search_over_tags():
    tags = [[tag for tag, x in zip("abc", row, strict=True) if x > 5] for row in X]
    tags[0].append("rare")
    search = GridSearchCV(
        ToyClassifier(), {"loss": ["log_loss"]}, scoring=scorer("loss"), cv=KFold(2)
    )
    search.fit(X, tags, sample_weight=WEIGHTS)
    fold = ToyClassifier().fit(X[30:], tags[30:], WEIGHTS[30:])
    expected = -fold.evaluate(X[:30], tags[:30], WEIGHTS[:30])["loss"]
    assert search.cv_results_["split0_test_score"] == pytest.approx([expected])
    assert scorer("subset_accuracy")(search, X, tags) == search.best_estimator_.score(X, tags)


def test_refusals():
    with pytest.raises(ValueError, match=r"no metric 'auc'.*'roc_auc'"):
        scorer("auc")(ToyClassifier().fit(X, y), X, y)
    with pytest.raises(TypeError, match="Ridge"):
        scorer("loss")(Ridge().fit(X, y), X, y)
