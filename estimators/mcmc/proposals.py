"""Random-walk proposals."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.columns import read_floats
from ..typing import Floats

State: TypeAlias = Any  # an array whose first axis is the chain, or a list of such arrays
Proposal: TypeAlias = Callable[[State, np.random.Generator], tuple[State, ArrayLike]]
Jumps: TypeAlias = Callable[[np.random.Generator, tuple[int, ...]], Floats]


def normal_proposal(scale: Any = 1.0) -> Proposal:
    """Return a proposal that adds normal noise to every entry of the state.

    Parameters
    ----------
    scale : float or array-like, default=1.0
        The noise's deviation. It broadcasts to the state. For a list state, a list holds one
        scale for each array.
    """
    return _random_walk(lambda random, shape: random.standard_normal(shape), scale, "scale")


def uniform_proposal(half_width: Any = 1.0) -> Proposal:
    """Return a proposal that adds uniform noise to every entry of the state.

    Parameters
    ----------
    half_width : float or array-like, default=1.0
        The longest jump. It broadcasts to the state. For a list state, a list holds one half
        width for each array.
    """
    return _random_walk(
        lambda random, shape: random.uniform(-1, 1, shape), half_width, "half_width"
    )


def _random_walk(jumps: Jumps, size: Any, name: str) -> Proposal:
    is_list = isinstance(size, list | tuple)
    sizes = [read_floats(entry, name) for entry in (size if is_list else [size])]
    if not sizes or not all((np.isfinite(entry) & (entry > 0)).all() for entry in sizes):
        raise ValueError(f"{name} must be finite and above zero, got {size!r}.")

    def propose(state: State, random: np.random.Generator) -> tuple[State, float]:
        if not isinstance(state, list):
            return state + jumps(random, state.shape) * size, 0.0
        if is_list and len(sizes) != len(state):
            raise ValueError(f"{name} has {len(sizes)} entries, but the state has {len(state)}.")
        pairs = zip(state, sizes if is_list else sizes * len(state), strict=True)
        return [part + jumps(random, part.shape) * entry for part, entry in pairs], 0.0

    return propose
