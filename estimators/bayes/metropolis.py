"""Exact sampling: independent proposals if the posterior is nearly normal, else Hamiltonian."""

import numpy as np

from .._core.bayes import walk_proposals
from ..mcmc import MetropolisHastings, effective_sample_size
from ..typing import Floats, Integers
from .hamiltonian import DenseChains, sample_hamiltonian
from .posterior import Frame, Posterior
from .run import Run

N_PAIRS = 32  # of opposite points, whose gradients locate the mean
N_PILOT = 128
MIN_ACCEPTANCE = 0.6  # below which a gradient for each move pays for itself
MIN_EFFICIENCY = 0.2  # effective draws for each draw, in the worst coefficient


def sample_exactly(
    posterior: Posterior, frame: Frame, settings: MetropolisHastings, run: Run
) -> Floats:
    """Return points of shape (n_chains, n_draws, size)."""
    shifted = _towards_mean(posterior, frame, run)
    _, held = _independent_chains(posterior, shifted, 1, N_PILOT, run)
    if np.mean(np.diff(held) > 0) >= MIN_ACCEPTANCE:
        n_dropped = 16  # a chain forgets its first proposal at each acceptance
        length = n_dropped + run.n_draws
        proposals, held = _independent_chains(posterior, shifted, run.n_chains, length, run)
        points = proposals[np.arange(run.n_chains)[:, np.newaxis], held[:, n_dropped:]]
        # A long tail that the pilot missed holds a chain for many steps, and shows here.
        if effective_sample_size(points).min() >= MIN_EFFICIENCY * run.n_chains * run.n_draws:
            return points
    return sample_hamiltonian(DenseChains(posterior, frame, settings, run))


def _towards_mean(posterior: Posterior, frame: Frame, run: Run) -> Frame:
    """Move the centre to where the mean gradient vanishes. That removes most of the skew's cost."""
    positions = run.random.standard_normal((N_PAIRS, posterior.size))
    gradients = posterior.energy.gradients(frame.points(np.vstack([positions, -positions])))
    shift = gradients.mean(axis=0) @ frame.root
    return Frame(frame.points(-shift), frame.root) if np.abs(shift).max() < 1 else frame


def _independent_chains(
    posterior: Posterior, frame: Frame, n_chains: int, length: int, run: Run
) -> tuple[Floats, Integers]:
    """Return proposals by chain and step, and the one at which the chain stands after each step.

    No proposal depends on a chain's state, so many share a pass over X. They follow Student's t,
    whose tails outlast those of a log-concave posterior, so that no point can trap a chain.
    """
    size, shape = posterior.size, (n_chains, length)
    freedom = 30 + 10 * size
    positions = run.random.standard_normal((*shape, size))
    positions *= np.sqrt(freedom / run.random.chisquare(freedom, (*shape, 1)))
    excess = -(freedom + size) / 2 * np.log1p((positions**2).sum(axis=2) / freedom)
    proposals = frame.points(positions)
    for chain in range(n_chains):
        energies = posterior.energy.values(proposals[chain])
        excess[chain] += energies
        run.tick((chain + 1) / n_chains if n_chains > 1 else None, energies.mean)
    excess[np.isnan(excess)] = np.inf
    return proposals, walk_proposals(excess, run.random.standard_exponential(shape))
