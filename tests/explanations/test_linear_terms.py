"""Linear contributions against products of columns and coefficients."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from headwood import (
    OnlineClassifier,
    OnlineRegressor,
    SDCAClassifier,
    SDCAClassifierCV,
    SDCARegressor,
)

MODELS = [SDCARegressor, SDCAClassifier, SDCAClassifierCV, OnlineRegressor, OnlineClassifier]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_terms_are_products(kind, container):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(90, 4)) * (generator.random((90, 4)) < 0.6)
    model = kind().fit(container(X), X[:, 0] + generator.normal(size=90) > 0)
    terms = model.predict_contributions(container(X))
    assert_allclose(terms[:, :-1], X * np.ravel(model.coef_))
    assert_allclose(terms.sum(axis=1), model.predict_raw(X), atol=1e-12)
    assert model.predict_contributions(X[:0]).shape == (0, 5)


@pytest.mark.parametrize("kind", [SDCAClassifier, OnlineClassifier])
def test_levels_share_their_column_and_the_offset_is_its_value(kind):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "city": generator.choice(["Oslo", "Rome", "Lima"], 90),
            "void": pd.Series([None] * 90, dtype="category"),
            "exposure": generator.normal(size=90),
            "age": generator.normal(size=90),
        }
    )
    model = kind(offset_column="exposure").fit(X, generator.integers(3, size=90))
    X.loc[:1, "city"] = ["Rome", "unseen"]
    terms = model.predict_contributions(X)
    assert terms.shape == (90, 3, 5)
    assert_allclose(terms[0, :, 0], model.coef_[:, list(model.coef_names_).index("city=Rome")])
    assert not terms[1, :, :2].any()
    assert_array_equal(terms[:, 1, 2], X["exposure"])
    assert_allclose(terms.sum(axis=2), model.predict_raw(X), atol=1e-12)


def test_bad_calls_are_refused():
    with pytest.raises(NotFittedError):
        SDCARegressor().predict_contributions(np.eye(2))
    with pytest.raises(ValueError, match="NaN or infinity in column 1"):
        SDCARegressor().fit(np.eye(2), [0, 1]).predict_contributions([[0, np.nan]])


@pytest.mark.parametrize("kind", [SDCAClassifier, SDCAClassifierCV])
def test_the_gap_history_ends_with_the_certified_gap(kind):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(300, 40))
    model = kind(loss="hinge").fit(X, X[:, 0] + generator.normal(size=300) > 0)
    assert model.gap_history_.shape == (model.n_iter_,)
    assert model.gap_history_[0] > model.gap_history_[-1] == model.dual_gap_ / model.objective_
