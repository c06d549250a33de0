"""SGLD and VariationalSGD in the frame of the mode, where the posterior's scale is 1."""

import math
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.bayes import BatchChains
from ..optimizers import SGLD, VariationalSGD
from ..typing import Floats, Integers
from .posterior import Frame, Posterior, inverse_root
from .run import Run
from .standard import gram, row_blocks

CHUNK_WORK = 1 << 24  # products for each chain in one call of the kernel
MAX_SPACING = 1000  # steps between draws
N_DROPPED = 20  # draws, while the chains leave the mode
BATCHES_PER_PASS = 20  # for VariationalSGD, whose rate is about 2 over this


class Batches(NamedTuple):
    """How a gradient is estimated. `BatchChains` has the formula."""

    size: int
    urn: Integers
    factors: Floats
    anchors: Floats
    known: Floats


class Plan(NamedTuple):
    """`noise` turns standard normal draws, and the steps' numbers, into the kernel's noise."""

    optimizer: SGLD | VariationalSGD
    batches: Batches
    spacing: float  # steps in which a chain's correlation falls by a factor of e
    noise: Callable[[Floats, Integers], Floats]


def sample_in_batches(
    posterior: Posterior, frame: Frame, optimizer: SGLD | VariationalSGD, run: Run
) -> Floats:
    """Return points of shape (n_chains, n_draws, size)."""
    # The kernel's gradient is that of the whole energy, so it has no use for the data's size.
    if isinstance(optimizer, SGLD):
        plan = _langevin(posterior, frame, optimizer)
    else:
        plan = _variational(posterior, optimizer)
    slots = list(plan.optimizer.init(frame.centre).slots.values())
    shares_rate = isinstance(optimizer, VariationalSGD) and bool(optimizer.use_single_learning_rate)
    rule = plan.optimizer.rule()
    chains = BatchChains(
        posterior.energy, *frame, plan.batches, rule, slots, shares_rate, run.n_chains, run.seed()
    )
    positions = _advance(chains, posterior, frame, plan, run)
    if not np.isfinite(positions).all():
        raise ValueError(f"Sampling with {optimizer!r} diverged. Use MetropolisHastings().")
    return frame.points(positions)


def _advance(
    chains: BatchChains, posterior: Posterior, frame: Frame, plan: Plan, run: Run
) -> Floats:
    spacing = min(math.ceil(plan.spacing), MAX_SPACING)
    kept = plan.optimizer.burnin + spacing * np.arange(N_DROPPED, N_DROPPED + run.n_draws)
    row_work = (posterior.X.size // len(posterior.y) + 32) * posterior.y.shape[1]
    step_work = plan.batches.size * row_work + posterior.size * (posterior.size + 64)
    length, draws = max(1, CHUNK_WORK // step_work), []
    for first in range(0, kept[-1] + 1, length):
        steps = np.arange(first, min(first + length, kept[-1] + 1))
        rates = np.full(len(steps), plan.optimizer.rates(first, len(steps)))
        normals = run.random.standard_normal((run.n_chains, len(steps), posterior.size))
        visited = chains.advance(rates, plan.noise(normals, steps), posterior.n_threads)
        draws.append(visited[:, kept[slice(*kept.searchsorted([first, steps[-1] + 1]))] - first])
        energy = partial(posterior.mean_energy, frame.points(visited[:, -1]))
        run.tick((steps[-1] + 1) / (kept[-1] + 1), energy)
    return np.concatenate(draws, axis=1)


def _langevin(posterior: Posterior, frame: Frame, optimizer: SGLD) -> Plan:
    """Use the gradients at the mode as control variates, and draw rows by their leverage.

    The estimate's variance is then about `size / batch size`, whatever the number of rows.
    """
    rate = optimizer.rates(optimizer.burnin, 1).item()
    if not 0 < rate <= 1:
        raise ValueError(
            f"As a sampler, SGLD needs a learning_rate in (0, 1], got {rate}. It is in units of "
            "the posterior's variance, so the data's size and scale do not matter."
        )
    anchors, hessian = posterior.derivatives(frame.centre)
    known = posterior.X.T @ (anchors * posterior.weights[:, np.newaxis])
    copies = np.ceil(_importance(posterior, hessian.sum(axis=1)) * len(anchors)).clip(min=1)
    urn = np.arange(len(anchors)).repeat(copies.astype(np.intp))
    factors = posterior.weights * len(urn) / copies
    batches = Batches(max(32, 2 * posterior.size), urn, factors, anchors, known.ravel())

    def noise(normals: Floats, steps: Integers) -> Floats:
        normals[:, : steps.searchsorted(optimizer.burnin)] = 0
        return normals

    # A preconditioner that keeps pace with the chain widens the draws, so it decays by the draw.
    slowed = copy(optimizer)
    slowed.preconditioner_decay_rate **= rate / 2
    return Plan(slowed, batches, 2 / rate, noise)


def _importance(posterior: Posterior, hessian: Floats) -> Floats:
    """Mix each row's leverage with what it would be if its flat loss began to bend."""
    X, weights = posterior.X, posterior.weights
    root = inverse_root(gram(X, weights * hessian) + np.eye(X.shape[1]))
    blocks = (X[rows] @ root for rows in row_blocks(len(weights), root.size))
    reach = weights * np.concatenate([np.einsum("ij,ij->i", block, block) for block in blocks])
    return np.asarray(sum(part / (2 * part.sum() or 1.0) for part in (reach, reach * hessian)))


def _variational(posterior: Posterior, optimizer: VariationalSGD) -> Plan:
    """Take plain batches, whose noise is the sampler's only source of spread.

    The prior gets the noise that it would have as rows, or else a direction that the data leave
    open would not move.
    """
    n_rows, weights = len(posterior.y), posterior.weights
    # A heavy row is as noisy as all the rows that it stands for, and slows the chain as much.
    n_counted = n_rows * max(1.0, float(np.average(weights, weights=weights)) * posterior.variance)
    size = min(optimizer.batch_size or math.ceil(n_counted / BATCHES_PER_PASS), n_rows)
    anchors, known = np.zeros_like(posterior.y), np.zeros(posterior.size)
    batches = Batches(size, np.arange(n_rows), n_rows * weights, anchors, known)
    deviations = np.sqrt(posterior.precision * n_counted / size)
    return Plan(optimizer, batches, n_counted / size / 2, lambda normals, _: normals * deviations)
