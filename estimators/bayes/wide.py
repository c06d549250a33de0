"""Hamiltonian chains for posteriors whose whole curvature would be too large.

Their frame is rough, which costs steps but no accuracy. Vectors this long need no compiled loop.
"""

import math
from dataclasses import replace

import numpy as np

from ..mcmc import MetropolisHastings
from ..typing import Floats
from .arrow import ArrowFrame, arrow_frame
from .gaussian import LOG_NOISE_RANGE, at_mean_noise
from .hamiltonian import Chains
from .posterior import Posterior, sdca_mode
from .run import Run

MAX_CURVATURES = 4  # points at which a new frame measures the curvature
N_NOISE_GUESSES = 6
LEAST_NOISE = math.exp(LOG_NOISE_RANGE[0])


class WideChains(Chains[ArrowFrame]):
    """Chains in an arrowhead frame."""

    def __init__(
        self, posterior: Posterior, mode: Floats, settings: MetropolisHastings, run: Run
    ) -> None:
        super().__init__(posterior, arrow_frame(posterior, mode, mode[np.newaxis]), settings, run)

    def refit(self, visited: Floats) -> None:
        """Centre the frame on some positions, and take its curvature where the chains are."""
        settled, points = visited[:, visited.shape[1] // 4 :], self.frame.points(self.positions)
        centre = self.frame.points(settled.mean(axis=(0, 1)))
        self.frame = arrow_frame(self._shaping(), centre, points[:MAX_CURVATURES])
        self.positions = self.frame.positions(points)
        self._span(settled.var(axis=(0, 1)))

    def _follow(
        self, momenta: Floats, angles: Floats, allowances: Floats, n_kicks: int
    ) -> tuple[Floats, Floats]:
        visited, chances = np.empty_like(momenta), np.empty_like(angles)
        for move, momentum in enumerate(momenta):
            start = self.positions + 1j * momentum
            end = self._orbit(start, angles[move, :, np.newaxis], n_kicks)
            energies = self._energies(self.frame.points(end.real))
            rise = energies - self.energies + (end.imag**2 - momentum**2).sum(axis=1) / 2
            chances[move] = np.nan_to_num(np.exp(-rise.clip(min=0)))
            moved = rise < allowances[move]
            self.positions[moved], self.energies[moved] = end.real[moved], energies[moved]
            visited[move] = self.positions
            self._after_move()
        return visited, chances

    def _orbit(self, state: Floats, angles: Floats, n_kicks: int) -> Floats:
        """Follow `position + 1j * momentum`, which a standard normal turns at a steady rate."""
        half_turn = np.exp(-0.5j * angles)
        for _ in range(n_kicks):
            state *= half_turn
            slopes = self.frame.slopes(self._gradients(self.frame.points(state.real)))
            state.imag -= angles * (slopes - state.real)
            state *= half_turn
        return state

    def _shaping(self) -> Posterior:
        return self.posterior

    def _energies(self, points: Floats) -> Floats:
        return self.posterior.energy.values(points)

    def _gradients(self, points: Floats) -> Floats:
        return self.posterior.energy.gradients(points)

    def _after_move(self) -> None:
        """Draw whatever else the posterior has."""


class NoisyChains(WideChains):
    """The same for the squared error. After each move, each chain draws its noise anew."""

    def __init__(self, posterior: Posterior, settings: MetropolisHastings, run: Run) -> None:
        noise, mode = _likeliest_noise(posterior, run)
        super().__init__(at_mean_noise(posterior, np.array(noise)), mode, settings, run)
        self.posterior = posterior
        self.misfit = replace(posterior, precision=np.zeros(posterior.size)).energy
        self.noise = np.full(run.n_chains, noise)
        self.history = [self.noise] * run.n_draws  # in case a callback stops the chains

    def noise_draws(self) -> Floats:
        """Return the noise after each of the last moves, by chain and draw."""
        return np.stack(self.history[-self.run.n_draws :], axis=1)

    def _shaping(self) -> Posterior:
        return at_mean_noise(self.posterior, self.noise)

    def _energies(self, points: Floats) -> Floats:
        return self._with_prior(self.misfit.values(points), points)

    def _with_prior(self, misfits: Floats, points: Floats) -> Floats:
        return np.asarray(misfits / self.noise**2 + points**2 @ self.posterior.precision / 2)

    def _gradients(self, points: Floats) -> Floats:
        pulls = self.misfit.gradients(points) / self.noise[:, np.newaxis] ** 2
        return np.asarray(pulls + self.posterior.precision * points)

    def _after_move(self) -> None:
        """Propose from the likelihood times 1 / noise, and accept by what the prior adds."""
        random, points = self.run.random, self.frame.points(self.positions)
        misfits, count = self.misfit.values(points), self.run.n_chains
        proposed = np.sqrt(misfits / random.gamma(self.posterior.weights.sum() / 2, size=count))
        rise = proposed - self.noise - np.log(proposed / self.noise)
        is_taken = (rise < random.standard_exponential(count)) & (proposed > LEAST_NOISE)
        self.noise = np.where(is_taken, proposed, self.noise)
        self.energies = self._with_prior(misfits, points)
        self.history.append(self.noise)


def _likeliest_noise(posterior: Posterior, run: Run) -> tuple[float, Floats]:
    """Return the noise and the mode under it, by dividing the misfit among the rows left free.

    A fit to pure noise shows how many rows the coefficients use up (MacKay 1992, Hutchinson 1990).
    """
    weights, noise = posterior.weights, 1.0
    probe = run.random.choice([-1.0, 1.0], len(weights)) / np.sqrt(weights)
    mode = echo = np.zeros(posterior.size)
    for _ in range(N_NOISE_GUESSES):
        given = at_mean_noise(posterior, np.array(noise))
        mode = sdca_mode(given, mode, run.seed())
        echo = sdca_mode(replace(given, y=probe[:, np.newaxis]), echo, run.seed())
        n_free = max(weights @ (1 - probe * (posterior.X @ echo)), 0.0)
        misfit = weights @ (posterior.y[:, 0] - posterior.X @ mode) ** 2
        # The prior acts as about one more row, which keeps the noise of an exact fit above zero.
        noise = max(math.sqrt((misfit + noise**2) / (n_free + noise)), LEAST_NOISE)
    return noise, mode
