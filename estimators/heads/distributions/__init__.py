"""Heads that predict a whole distribution, one file each. `base.py` says what a file defines."""

from .base import DistributionHead
from .beta import BetaHead
from .binomial import BinomialHead
from .dirichlet import DirichletHead
from .dirichlet_multinomial import DirichletMultinomialHead
from .gamma import GammaHead
from .multivariate_normal import MultivariateNormalHead
from .negative_binomial import NegativeBinomialHead
from .normal import LogNormalHead, NormalHead
from .poisson import PoissonHead
from .student import StudentTHead

__all__ = [
    "BetaHead",
    "BinomialHead",
    "DirichletHead",
    "DirichletMultinomialHead",
    "DistributionHead",
    "GammaHead",
    "LogNormalHead",
    "MultivariateNormalHead",
    "NegativeBinomialHead",
    "NormalHead",
    "PoissonHead",
    "StudentTHead",
]
