"""Displays in scikit-learn's style. They need the `plot` extra."""

from .contributions import ContributionDisplay
from .curves import DualityGapDisplay, TrainingCurveDisplay
from .importances import ImportanceDisplay
from .tree import TreeDisplay

__all__ = [
    "ContributionDisplay",
    "DualityGapDisplay",
    "ImportanceDisplay",
    "TrainingCurveDisplay",
    "TreeDisplay",
]
