"""How trees are grown, with no "auto" left."""

import math
from dataclasses import dataclass

from .constraints import Constraints


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters as numbers.

    Attributes
    ----------
    l2, l2_rows : float
        The L2 penalty is `l2` plus the mean hessian of this many rows at the baseline.
    max_features, least_features
        A node samples that share of the features, but no fewer than this number.
    shared : bool
        Whether one tree serves all the outputs.
    pairs_levels : bool
        Whether pairs of categorical columns may get statistics of their own.
    """

    max_leaves: int | None
    max_depth: int | None
    min_rows: int
    l2: float
    l2_rows: float
    l1: float
    max_features: float
    least_features: int
    subsample: float
    split_noise: float
    dropout_rate: float
    max_bins: int
    shared: bool
    pairs_levels: bool
    constraints: Constraints
    seed: int
    n_threads: int

    def most_leaves(self, n_rows: int) -> int:
        """Return the most leaves that a tree on this many rows can have."""
        by_depth = 1 << min(self.max_depth or 31, 31)
        return max(min(self.max_leaves or n_rows, n_rows // self.min_rows, by_depth), 1)

    def count_sampled(self, n_features: int) -> int:
        """Return how many features each node may choose from."""
        return max(math.ceil(round(self.max_features * n_features, 9)), self.least_features)
