"""The stages of histogram boosting, a file each; see `docs/architecture.md`."""

from ..dispatch import kernel_folder

__path__.append(kernel_folder(__name__))

from .bundles import Bundler
from .columns import Columns
from .descent import Trees
from .edges import Edges
from .features import Features
from .follower import Follower
from .gradients import Gradients
from .grower import LocalGrower
from .layout import GROUP_DTYPE, GROUP_SIZE, Layout, interleave
from .leaves import newton_values, sum_leaves
from .levels import LevelTable, cross_keys
from .monotone import make_monotone
from .partition import Partition
from .planner import PLACES_PER_LEAF, Planner
from .predictor import Predictor
from .quantiles import choose_edges
from .quantise import N_BUCKETS, N_DIRECTIONS, Terms
from .residuals import quantile_values, quantiles_of
from .rules import Rules
from .sample import take_columns
from .scores import Scores
from .shapley import Explainer
from .split import MOST_BINS, MOST_LEVELS, SPLIT_DTYPE

__all__ = [
    "GROUP_DTYPE",
    "GROUP_SIZE",
    "MOST_BINS",
    "MOST_LEVELS",
    "N_BUCKETS",
    "N_DIRECTIONS",
    "PLACES_PER_LEAF",
    "SPLIT_DTYPE",
    "Bundler",
    "Columns",
    "Edges",
    "Explainer",
    "Features",
    "Follower",
    "Gradients",
    "Layout",
    "LevelTable",
    "LocalGrower",
    "Partition",
    "Planner",
    "Predictor",
    "Rules",
    "Scores",
    "Terms",
    "Trees",
    "choose_edges",
    "cross_keys",
    "interleave",
    "make_monotone",
    "newton_values",
    "quantile_values",
    "quantiles_of",
    "sum_leaves",
    "take_columns",
]
