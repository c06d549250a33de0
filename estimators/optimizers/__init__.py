"""Step rules and schedules, for the online estimators and for any NumPy arrays."""

from .averaging import ExponentialMovingAverage
from .base import Optimizer, OptimizerState
from .rules import FTRL, SGD, Adagrad, Adam, Adamax
from .samplers import SGLD, VariationalSGD
from .schedules import CosineDecay, ExponentialDecay, InverseTimeDecay, Schedule

__all__ = [
    "FTRL",
    "SGD",
    "SGLD",
    "Adagrad",
    "Adam",
    "Adamax",
    "CosineDecay",
    "ExponentialDecay",
    "ExponentialMovingAverage",
    "InverseTimeDecay",
    "Optimizer",
    "OptimizerState",
    "Schedule",
    "VariationalSGD",
]
