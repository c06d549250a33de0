"""Markov chains on the coefficients of a linear model."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .energy import Energy
from .metropolis import follow_orbits, walk_proposals
from .scores import DrawScores
from .stochastic import BatchChains

__all__ = ["BatchChains", "DrawScores", "Energy", "follow_orbits", "walk_proposals"]
