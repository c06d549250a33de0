"""Fast boosted trees and certified linear models for scikit-learn."""

from .linear import SDCAClassifier, SDCAClassifierCV, SDCARegressor, SDCARegressorCV

__all__ = ["SDCAClassifier", "SDCAClassifierCV", "SDCARegressor", "SDCARegressorCV"]
