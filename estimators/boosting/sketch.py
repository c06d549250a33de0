"""A few random directions that stand for many outputs in the search for splits.

A shared tree's gain is a sum of squares over the outputs, which a random projection estimates
without bias (SketchBoost: Iosipoi and Vakhrushev, 2022). Leaf values use every output exactly.
"""

import numpy as np

from .._core.trees import N_BUCKETS, N_DIRECTIONS
from ..typing import Array, Floats


class Sketch:
    """Projections for outputs with these mean hessians.

    The search has one hessian for all outputs, so each gradient is scaled by the inverse root of
    its own. Up to `N_DIRECTIONS` outputs are kept as they are.
    """

    def __init__(self, hessians: Floats, seed: int) -> None:
        relative = hessians / hessians.mean() + 0.1  # so that the rarest outputs do not take over
        self.factors = np.column_stack([relative**-0.5, np.full(len(hessians), 1 / len(hessians))])
        self.seed = seed

    def draw(self, round: int) -> tuple[Array, Array]:
        """Return the factors of each output's gradient and hessian, and the buckets' mixing."""
        factors = self.factors.astype(np.float32)
        mixing = np.eye(N_BUCKETS, N_DIRECTIONS, dtype=np.float32)
        if len(factors) > N_DIRECTIONS:
            generator = np.random.default_rng([self.seed, round])
            factors[generator.random(len(factors)) < 0.5, 0] *= -1
            n_filled = min(len(factors), N_BUCKETS)
            rotation = np.linalg.qr(generator.standard_normal((n_filled, N_DIRECTIONS))).Q
            mixing[:n_filled] = rotation * np.sqrt(n_filled / N_DIRECTIONS)
        return factors, mixing
