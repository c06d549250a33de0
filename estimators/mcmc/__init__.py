"""Metropolis-Hastings on any density, and the diagnostics of Markov chains."""

from .chains import Chains, metropolis_hastings
from .diagnostics import effective_sample_size, split_r_hat
from .proposals import normal_proposal, uniform_proposal
from .settings import MetropolisHastings

__all__ = [
    "Chains",
    "MetropolisHastings",
    "effective_sample_size",
    "metropolis_hastings",
    "normal_proposal",
    "split_r_hat",
    "uniform_proposal",
]
