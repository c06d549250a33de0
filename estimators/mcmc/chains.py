"""Metropolis-Hastings on a density written in NumPy, for many chains at once."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.columns import read_floats
from ..parameters import Integer
from ..typing import Floats, Mask, Seed
from .diagnostics import effective_sample_size, split_r_hat
from .proposals import Proposal, State


@dataclass(frozen=True, eq=False)
class Chains:
    """What `metropolis_hastings` returns.

    Attributes
    ----------
    samples : ndarray of shape (n_steps, n_chains, ...), or a list of them for a list state
        The state after each step.
    log_densities : ndarray of shape (n_steps, n_chains)
    accepted : ndarray of bool, of shape (n_steps, n_chains)
    """

    samples: Any
    log_densities: Floats
    accepted: Mask

    @property
    def acceptance_rate(self) -> np.float64:
        """The share of all proposals that were accepted."""
        return np.float64(self.accepted.mean())

    def r_hat(self, burnin: int = 0) -> Any:
        """Return `split_r_hat` of each entry of the state, without the first `burnin` steps."""
        return self._diagnose(split_r_hat, burnin)

    def ess(self, burnin: int = 0) -> Any:
        """Return `effective_sample_size` of each entry, without the first `burnin` steps."""
        return self._diagnose(effective_sample_size, burnin)

    def _diagnose(self, statistic: Callable[[Floats], Floats], burnin: int) -> Any:
        def diagnose(part: Floats) -> Floats:
            shape = (len(part), self.accepted[0].size, *part.shape[self.accepted.ndim :])
            return statistic(part.reshape(shape)[burnin:].swapaxes(0, 1))

        is_list = isinstance(self.samples, list)
        return [*map(diagnose, self.samples)] if is_list else diagnose(self.samples)


def metropolis_hastings(
    log_density: Callable[..., ArrayLike],
    initial_state: State,
    proposal: Proposal,
    n_steps: int,
    random_state: Seed = None,
) -> Chains:
    """Draw from a density that is known up to a factor.

    Parameters
    ----------
    log_density : callable
        Maps a state to one number per chain. A list state is passed as a list, or as separate
        arguments if the function needs several. A proposal of -inf or NaN is rejected. A single
        number means a single chain, and then no array has an axis for chains.
    initial_state : array-like of shape (n_chains, ...), or a list of such NumPy arrays
        Where the chains start. The log density must be finite there.
    proposal : callable
        `normal_proposal`, `uniform_proposal`, or a function of the state and a NumPy `Generator`
        that returns ``new_state, log q(state | new_state) - log q(new_state | state)``. That log
        Hastings ratio is one number, or one per chain.
    n_steps : int
        The steps of each chain. None are dropped.
    random_state : int, RandomState or Generator, optional
        Makes the run repeat.

    Returns
    -------
    Chains

    Examples
    --------
    >>> from headwood.mcmc import normal_proposal
    >>> run = metropolis_hastings(lambda x: -x**2 / 2, np.zeros(50), normal_proposal(2), 1000, 0)
    >>> run.samples.shape, float(run.samples[100:].std().round(1))
    ((1000, 50), 1.0)
    """
    if not Integer(1).accepts(n_steps):
        raise ValueError(f"n_steps must be an integer >= 1, got {n_steps!r}.")
    if not callable(log_density) or not callable(proposal):
        raise TypeError("log_density and proposal must be callable, as normal_proposal(1.0) is.")
    walk, random = _Walk(log_density, initial_state), np.random.default_rng(random_state)
    samples = [np.empty((n_steps, *part.shape)) for part in walk.parts]
    log_densities = np.empty((n_steps, *walk.density.shape))
    accepted = np.empty(log_densities.shape, dtype=bool)
    for step in range(n_steps):
        accepted[step] = walk.step(proposal, random)
        log_densities[step] = walk.density
        for history, part in zip(samples, walk.parts, strict=True):
            history[step] = part
    return Chains(samples if walk.is_list else samples[0], log_densities, accepted)


class _Walk:
    """The chains' present state, as a list of arrays, and its log density."""

    def __init__(self, log_density: Callable[..., ArrayLike], state: State) -> None:
        is_sequence = isinstance(state, list | tuple)
        self.is_list = is_sequence and any(isinstance(part, np.ndarray) for part in state)
        self._log_density = log_density
        self._unpacks = self.is_list and _needs_several_arguments(log_density)
        self.parts = self._read(state, "initial_state")
        self.density = self._evaluate(self.parts)
        shape = self.density.shape
        if not self.density.size or any(part.shape[: len(shape)] != shape for part in self.parts):
            raise ValueError(
                f"log_density must return one number per chain, but gave shape {shape} for a "
                f"state of shape {', '.join(str(part.shape) for part in self.parts)}."
            )
        if not (is_finite := np.isfinite(self.density)).all():
            raise ValueError(
                f"log_density is not finite at the initial_state of chain {is_finite.argmin()}."
            )

    def step(self, proposal: Proposal, random: np.random.Generator) -> Mask:
        """Offer each chain a move, and return which of them took it."""
        parts, log_ratio = self._propose(proposal, random)
        density = self._evaluate(parts)
        if density.shape != self.density.shape or (density == np.inf).any():
            raise ValueError(
                f"log_density must keep the shape {self.density.shape} and stay below infinity."
            )
        with np.errstate(invalid="ignore"):
            fall = self.density - density - log_ratio
        accepted: Mask = fall < random.standard_exponential(density.shape)
        self.density = np.where(accepted, density, self.density)
        self.parts = [
            np.where(accepted.T, new.T, old.T).T  # transposed, the chains' axes broadcast
            for new, old in zip(parts, self.parts, strict=True)
        ]
        return accepted

    def _propose(
        self, proposal: Proposal, random: np.random.Generator
    ) -> tuple[list[Floats], Floats]:
        pair = proposal(self._copied_state(self.parts), random)
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError("proposal must return a tuple: the new state, its log Hastings ratio.")
        parts, log_ratio = self._read(pair[0], "The proposal"), read_floats(pair[1], "The ratio")
        before, after = ([part.shape for part in state] for state in (self.parts, parts))
        if before != after:
            raise ValueError(f"proposal changed the state's shape from {before} to {after}.")
        if log_ratio.shape not in ((), self.density.shape) or np.isnan(log_ratio).any():
            raise ValueError("The log Hastings ratio must be a number or one per chain, not NaN.")
        return parts, log_ratio

    def _evaluate(self, parts: list[Floats]) -> Floats:
        state = self._copied_state(parts)
        density = self._log_density(*state) if self._unpacks else self._log_density(state)
        return read_floats(density, "The log density").copy()

    def _read(self, state: State, name: str) -> list[Floats]:
        return [read_floats(part, name) for part in (state if self.is_list else [state])]

    def _copied_state(self, parts: list[Floats]) -> State:
        """Return a state that the user's functions may change in place."""
        return [part.copy() for part in parts] if self.is_list else parts[0].copy()


def _needs_several_arguments(function: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # a builtin may have no signature
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            return True
    return False
