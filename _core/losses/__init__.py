"""Every loss, written once for all engines. `base.pxd` states the interface."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .base import Loss
from .classification import Hinge, Logistic, SmoothHinge, Softmax, SquaredHinge
from .regression import AbsoluteError, Huber, Pinball, SquaredError, Tweedie

__all__ = [
    "AbsoluteError",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "Pinball",
    "SmoothHinge",
    "Softmax",
    "SquaredError",
    "SquaredHinge",
    "Tweedie",
]
