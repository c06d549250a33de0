"""Linear models whose distance to the optimum is proved by a duality gap."""

from . import saved as saved  # which registers its checks
from .estimators import SDCAClassifier, SDCARegressor
from .search import SDCAClassifierCV, SDCARegressorCV

__all__ = ["SDCAClassifier", "SDCAClassifierCV", "SDCARegressor", "SDCARegressorCV"]
