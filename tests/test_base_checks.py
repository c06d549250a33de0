"""scikit-learn's own checks, on an engine that adds nothing to the base classes."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from tests.toy import ToyClassifier, ToyRegressor


def expected_failures(estimator):
    if estimator.loss == "poisson":
        return {"check_regressor_multioutput": "the check passes negative y despite positive_only"}
    return {}


@parametrize_with_checks(
    [ToyClassifier(), ToyClassifier("smooth_hinge"), ToyRegressor(), ToyRegressor("poisson")],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [ToyClassifier(), ToyRegressor()])
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
