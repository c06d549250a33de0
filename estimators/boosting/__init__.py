"""Gradient-boosted trees."""

from . import saved as saved  # which registers its checks
from .estimators import BoostedTreesClassifier, BoostedTreesRegressor

__all__ = ["BoostedTreesClassifier", "BoostedTreesRegressor"]
