"""Heads know what a target means: its encoding, loss, link, predictions and metrics."""

from .base import Head
from .classes import BinaryHead, MultiClassHead
from .distributions import (
    BetaHead,
    BinomialHead,
    DirichletHead,
    DirichletMultinomialHead,
    DistributionHead,
    GammaHead,
    LogNormalHead,
    MultivariateNormalHead,
    NegativeBinomialHead,
    NormalHead,
    PoissonHead,
    StudentTHead,
)
from .multilabel import MultiLabelHead
from .quantile import QuantileHead
from .regression import RegressionHead, TweedieHead

__all__ = [
    "BetaHead",
    "BinaryHead",
    "BinomialHead",
    "DirichletHead",
    "DirichletMultinomialHead",
    "DistributionHead",
    "GammaHead",
    "Head",
    "LogNormalHead",
    "MultiClassHead",
    "MultiLabelHead",
    "MultivariateNormalHead",
    "NegativeBinomialHead",
    "NormalHead",
    "PoissonHead",
    "QuantileHead",
    "RegressionHead",
    "StudentTHead",
    "TweedieHead",
]
