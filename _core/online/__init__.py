"""Gradient steps on a linear model, row by row or in mini-batches."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .batches import Batches, shuffled
from .learner import Learner

__all__ = ["Batches", "Learner", "shuffled"]
