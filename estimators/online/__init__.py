"""Linear models that learn by gradient steps, from a data set or from a stream."""

from . import saved as saved  # which registers its checks
from .classifier import OnlineClassifier
from .regressor import OnlineRegressor

__all__ = ["OnlineClassifier", "OnlineRegressor"]
