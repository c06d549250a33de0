"""Linear models that keep draws from the posterior of their coefficients."""

from .classifier import BayesianLinearClassifier
from .regressor import BayesianLinearRegressor

__all__ = ["BayesianLinearClassifier", "BayesianLinearRegressor"]
