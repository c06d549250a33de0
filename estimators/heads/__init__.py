"""Heads know what a target means: its encoding, loss, link, predictions and metrics."""

from .base import Head
from .classes import BinaryHead, MultiClassHead
from .multilabel import MultiLabelHead
from .regression import RegressionHead, TweedieHead

__all__ = [
    "BinaryHead",
    "Head",
    "MultiClassHead",
    "MultiLabelHead",
    "RegressionHead",
    "TweedieHead",
]
