"""Fast boosted trees and certified linear models for scikit-learn."""

from ._core.dispatch import LEVEL as SIMD_LEVEL
from .bayes import BayesianLinearClassifier, BayesianLinearRegressor
from .boosting import BoostedTreesClassifier, BoostedTreesRegressor
from .files.loading import load
from .linear import SDCAClassifier, SDCAClassifierCV, SDCARegressor, SDCARegressorCV
from .online import OnlineClassifier, OnlineRegressor
from .scoring import scorer

__all__ = [
    "SIMD_LEVEL",
    "BayesianLinearClassifier",
    "BayesianLinearRegressor",
    "BoostedTreesClassifier",
    "BoostedTreesRegressor",
    "OnlineClassifier",
    "OnlineRegressor",
    "SDCAClassifier",
    "SDCAClassifierCV",
    "SDCARegressor",
    "SDCARegressorCV",
    "load",
    "scorer",
]
