"""Every loss, written once for all engines. `base.pxd` states the interface."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .base import Loss
from .classification import Hinge, Logistic, SmoothHinge, Softmax, SquaredHinge
from .distribution import Likelihood
from .regression import AbsoluteError, Huber, Pinball, Pinballs, SquaredError, Tweedie

__all__ = [
    "AbsoluteError",
    "Hinge",
    "Huber",
    "Likelihood",
    "Logistic",
    "Loss",
    "Pinball",
    "Pinballs",
    "SmoothHinge",
    "Softmax",
    "SquaredError",
    "SquaredHinge",
    "Tweedie",
]
