"""The exact sampler of the Bayesian estimators, as a parameter."""

from collections.abc import Mapping
from typing import ClassVar

from ..optimizers.config import Configurable
from ..parameters import Integer, Number, Rule


class MetropolisHastings(Configurable):
    """Exact sampling for the Bayesian estimators, with proposals shaped by the curvature.

    A nearly normal posterior takes independent proposals. Any other takes Hamiltonian ones, which
    are tuned in a warm-up. The squared error needs neither: its draws are independent.

    Parameters
    ----------
    n_warmup : int, default=200
        The Hamiltonian moves of each chain that serve for tuning and are dropped.
    target_acceptance : float, default=0.8
        The share of those moves that tuning aims to accept. Higher takes shorter steps.
    max_steps : int, default=128
        The most gradients in one move.
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_warmup": Integer(0),
        "target_acceptance": Number(0, 1, open_low=True, open_high=True),
        "max_steps": Integer(1, 2**20),
    }

    def __init__(
        self, n_warmup: int = 200, target_acceptance: float = 0.8, max_steps: int = 128
    ) -> None:
        self.n_warmup = n_warmup
        self.target_acceptance = target_acceptance
        self.max_steps = max_steps
