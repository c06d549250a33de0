"""Kernels of the linear engine. `rows.pxd` is the one way in which they read X."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .ascent import Ascent
from .balance import balance, weigh_sides
from .barrier import Barrier
from .columns import column_scores, stack_columns
from .gram import draw_rows, gram, squared_lengths
from .matrix import Matrix
from .objective import audit, evaluate, expand
from .products import column_energy, curve, scores
from .pull import Pull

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
    "expand",
    "gram",
    "scores",
    "squared_lengths",
    "stack_columns",
    "weigh_sides",
]
