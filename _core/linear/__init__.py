"""Kernels of the linear engine. `rows.pxd` is the one way in which they read X."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .ascent import Ascent
from .balance import balance, weigh_sides
from .barrier import Barrier
from .columns import column_scores, stack_columns
from .gram import draw_rows, gram, squared_lengths
from .matrix import Matrix
from .pull import Pull
from .sweeps import audit, column_energy, curve, evaluate, scores

__all__ = [
    "Ascent",
    "Barrier",
    "Matrix",
    "Pull",
    "audit",
    "balance",
    "column_energy",
    "column_scores",
    "curve",
    "draw_rows",
    "evaluate",
    "gram",
    "scores",
    "squared_lengths",
    "stack_columns",
    "weigh_sides",
]
