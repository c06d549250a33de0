"""Fast boosted trees and certified linear models for scikit-learn."""

from ._core.dispatch import LEVEL as SIMD_LEVEL
from .boosting import BoostedTreesClassifier, BoostedTreesRegressor
from .linear import SDCAClassifier, SDCAClassifierCV, SDCARegressor, SDCARegressorCV
from .scoring import scorer

__all__ = [
    "SIMD_LEVEL",
    "BoostedTreesClassifier",
    "BoostedTreesRegressor",
    "SDCAClassifier",
    "SDCAClassifierCV",
    "SDCARegressor",
    "SDCARegressorCV",
    "scorer",
]
