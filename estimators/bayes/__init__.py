"""Linear models that keep draws from the posterior of their coefficients."""

from . import saved as saved  # which registers its checks
from .classifier import BayesianLinearClassifier
from .regressor import BayesianLinearRegressor

__all__ = ["BayesianLinearClassifier", "BayesianLinearRegressor"]
