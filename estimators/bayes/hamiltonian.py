"""Hamiltonian proposals, and the warm-up that fits their frame, step and length."""

import math
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular

from .._core.bayes import follow_orbits
from ..mcmc import MetropolisHastings, effective_sample_size
from ..typing import Floats
from .arrow import ArrowFrame
from .posterior import Frame, Posterior
from .run import Run

QUARTER_TURN = math.pi / 2  # takes a standard normal position to an independent one
JITTER = 0.4  # of the step: it breaks resonances, and short steps free a chain beside a wall
TUNING_MOVES = 3  # between changes of the step
DRAWING_MOVES = 50  # in one call of the kernel
WINDOW_SHARES = (0.15, 0.25, 0.4)  # of the warm-up, each followed by a new frame
MIN_EFFICIENCY = 0.1  # effective draws for each draw, below which the run counts as more warm-up
MAX_RUNS = 3

AnyFrame = TypeVar("AnyFrame", Frame, ArrowFrame)


def sample_hamiltonian(chains: "Chains[Any]") -> Floats:
    """Return points of shape (n_chains, n_draws, size), all drawn under one fixed tuning."""
    settings, run = chains.settings, chains.run
    for share in WINDOW_SHARES:
        if n_moves := round(share * settings.n_warmup):
            chains.refit(chains.tune(n_moves))
    for attempt in range(MAX_RUNS):
        chains.tune(round((1 - sum(WINDOW_SHARES)) * settings.n_warmup))
        positions = chains.draw()
        points: Floats = chains.frame.points(positions)
        efficiency = effective_sample_size(points).min() / (run.n_chains * run.n_draws)
        if efficiency >= MIN_EFFICIENCY or not settings.n_warmup or attempt == MAX_RUNS - 1:
            break
        chains.refit(positions)
        chains.patience *= 2
    return points


class Chains(Generic[AnyFrame]):
    """Chains that start at the mode. Arrays of positions are by chain, move and coordinate."""

    def __init__(
        self, posterior: Posterior, frame: AnyFrame, settings: MetropolisHastings, run: Run
    ) -> None:
        self.frame: AnyFrame = frame
        self.posterior, self.settings, self.run = posterior, settings, run
        self.positions = np.zeros((run.n_chains, posterior.size))
        self.energies = posterior.energy.values(frame.points(self.positions))
        self.step, self.length, self.patience = QUARTER_TURN / 4, QUARTER_TURN, 1

    def draw(self) -> Floats:
        starts = range(0, self.run.n_draws, DRAWING_MOVES)
        counts = [min(DRAWING_MOVES, self.run.n_draws - start) for start in starts]
        return np.concatenate([self._move(count)[0] for count in counts], axis=1)

    def tune(self, n_moves: int) -> Floats:
        """Steer the step towards the target acceptance, and return the positions on the way."""
        visited = [self.positions[:, np.newaxis].copy()]
        for count in range(math.ceil(n_moves / TUNING_MOVES)):
            positions, chance = self._move(TUNING_MOVES)
            gain = 2 / math.sqrt(count + 1)
            change = math.exp(gain * (chance - self.settings.target_acceptance))
            self.step = min(self.step * change, QUARTER_TURN)
            visited.append(positions)
        return np.concatenate(visited, axis=1)

    def refit(self, visited: Floats) -> None:
        """Fit the frame and the length of a move to some positions."""
        raise NotImplementedError

    def _span(self, widths: Floats) -> None:
        """Make a move long enough for the wider of these variances, which are in the frame."""
        self.length = QUARTER_TURN * math.sqrt(max(1.0, np.quantile(widths, 0.9)))

    def _move(self, n_moves: int) -> tuple[Floats, float]:
        """Return the positions after some moves, and their mean chance of acceptance."""
        random = self.run.random
        shape: tuple[int, int] = (n_moves, self.run.n_chains)
        length = self.length * self.patience
        n_kicks = min(math.ceil(length / self.step), self.settings.max_steps)
        angles = min(self.step, length / n_kicks) * random.uniform(1 - JITTER, 1 + JITTER, shape)
        visited, chances = self._follow(
            random.standard_normal((*shape, self.posterior.size)),
            angles,
            random.standard_exponential(shape),
            n_kicks,
        )
        self.run.tick(None, self.energies.mean)
        return visited.swapaxes(0, 1), float(chances.mean())

    def _follow(
        self, momenta: Floats, angles: Floats, allowances: Floats, n_kicks: int
    ) -> tuple[Floats, Floats]:
        """Make the moves that `follow_orbits` describes."""
        raise NotImplementedError


class DenseChains(Chains[Frame]):
    """Compiled chains, in a frame that holds every correlation."""

    def refit(self, visited: Floats) -> None:
        """Fit the frame to some positions, and the length to the widest coefficient in it."""
        positions = visited[:, visited.shape[1] // 8 :].reshape(-1, self.posterior.size)
        points, root = self.frame.points(positions), self.frame.root
        slopes = self.posterior.energy.gradients(points) @ root
        middle = positions.mean(axis=0)
        stretch = _balanced_stretch(positions - middle, slopes - slopes.mean(axis=0))
        self.frame = Frame(self.frame.points(middle), root @ stretch)
        moved = solve_triangular(stretch, (self.positions - middle).T, lower=True)
        self.positions = np.ascontiguousarray(moved.T)
        self._span(points.var(axis=0) / (self.frame.root**2).sum(axis=1))

    def _follow(
        self, momenta: Floats, angles: Floats, allowances: Floats, n_kicks: int
    ) -> tuple[Floats, Floats]:
        state = self.posterior.energy, *self.frame, self.positions, self.energies
        return follow_orbits(*state, momenta, angles, allowances, n_kicks)


def _balanced_stretch(positions: Floats, slopes: Floats) -> Floats:
    """Return a lower triangular map under which positions and slopes have equal covariance.

    A standard normal's slopes equal its positions, so however few the draws, the frame changes
    only as far as the posterior departs from it. Imagined draws from the frame damp the change.
    """
    size = positions.shape[1]
    imagined = (10 + size / 4) * np.eye(size)
    lower = cholesky(slopes.T @ slopes + imagined, lower=True)
    values, vectors = eigh(lower.T @ (positions.T @ positions + imagined) @ lower, driver="evd")
    half = solve_triangular(lower.T, vectors * np.abs(values) ** 0.25)
    return np.asarray(cholesky(half @ half.T, lower=True))
