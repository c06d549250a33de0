"""Independent draws for the squared error with unknown noise, from sufficient statistics.

Given the noise, the coefficients are normal, and one basis makes them independent at every level
of noise. So the noise's marginal density is cheap to tabulate, and both are drawn directly.
The target is in units of its own deviation, and the noise's prior is a standard exponential.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from ..typing import Floats
from .posterior import JITTER, Frame, Posterior, inverse_root
from .run import Run
from .standard import gram

LOG_NOISE_RANGE = (-20.0, 5.0)  # the floor is reached only if the fit is exact
GRID_SIZE = 513
NEGLIGIBLE = 30.0  # fall in log density, beyond which the grid need not reach
MAX_PIVOTS = 8


class Expansion:
    """The posterior in a basis that whitens it when the noise equals `pivot`.

    With `t = (pivot / noise)**2`, coordinate j has precision `t * (1 - shares[j]) + shares[j]`,
    where `shares` is the prior's part. Rounding is least for noise near the pivot.
    """

    def __init__(self, posterior: Posterior, products: Floats, pivot: float) -> None:
        X, weights = posterior.X, posterior.weights / pivot**2
        y = posterior.y[:, 0] - posterior.offset
        root = inverse_root(products / pivot**2 + np.diag(posterior.precision))
        precision = posterior.precision + JITTER * (
            posterior.precision + products.diagonal() / pivot**2
        )  # the guard in `inverse_root` counts as prior
        shares, self.turn = eigh((root.T * precision) @ root, driver="evd")
        mode = root @ (((weights * y) @ X) @ root)
        residuals = y - X @ mode
        self.frame, self.pivot, self.shares = Frame(mode, root), pivot, shares.clip(0, 1)
        self.data_pull = ((weights * residuals) @ X) @ root @ self.turn
        self.prior_pull = -(posterior.precision * mode) @ root @ self.turn
        self.misfit, self.n_rows = weights @ residuals**2, posterior.weights.sum()

    def given(self, noise: Floats) -> tuple[Floats, Floats]:
        """Return the coordinates' means and precisions, with a line for each level of noise."""
        ratios = (self.pivot / noise[..., np.newaxis]) ** 2
        precisions = ratios * (1 - self.shares) + self.shares
        return (ratios * self.data_pull + self.prior_pull) / precisions, precisions

    def log_density(self, log_noise: Floats) -> Floats:
        """Return the log marginal density of the noise's logarithm, less a constant."""
        noise = np.exp(log_noise)
        means, precisions = self.given(noise)
        explained = (means**2 * precisions - np.log(precisions)).sum(axis=1)
        fit = (explained - self.misfit * (self.pivot / noise) ** 2) / 2
        return np.asarray(fit + (1 - self.n_rows) * log_noise - noise)

    def noise_at(self, levels: Floats) -> Floats:
        """Return quantiles of the noise, from a grid that closes in on its density."""
        grid = np.linspace(*LOG_NOISE_RANGE, GRID_SIZE)
        for _ in range(4):
            heights = self.log_density(grid)
            first, last = np.flatnonzero(heights >= heights.max() - NEGLIGIBLE)[[0, -1]]
            if last - first > GRID_SIZE // 4:
                break
            grid = np.linspace(*grid[[max(first - 1, 0), min(last + 1, GRID_SIZE - 1)]], GRID_SIZE)
        else:
            heights = self.log_density(grid)
        density = np.exp(heights - heights.max())
        mass = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
        return np.asarray(np.exp(np.interp(levels * mass[-1], mass, grid)))


def expand(posterior: Posterior) -> Expansion:
    """Expand the posterior about a pivot near the median of the noise."""
    products, pivot = gram(posterior.X, posterior.weights), 1.0
    for _ in range(MAX_PIVOTS):
        expansion = Expansion(posterior, products, pivot)
        median = expansion.noise_at(np.array([0.5])).item()
        if median > pivot / 30:
            break
        pivot = max(median, pivot / 1000)
    return expansion


def draw_noise(expansion: Expansion, run: Run) -> Floats:
    return expansion.noise_at(run.random.random((run.n_chains, run.n_draws)))


def draw_points(expansion: Expansion, noise: Floats, run: Run) -> Floats:
    """Draw a point for each draw of the noise."""
    chains = []
    for chain in noise:
        means, precisions = expansion.given(chain)
        # Turning the normal draws first makes the result blind to the choice of eigenvectors.
        normals = run.random.standard_normal(means.shape) @ expansion.turn
        positions = (means + normals / np.sqrt(precisions)) @ expansion.turn.T
        chains.append(expansion.frame.points(positions))
        run.tick()
    return np.stack(chains)


def at_mean_noise(posterior: Posterior, noise: Floats) -> Posterior:
    """Return the posterior with the noise's variance held at its mean."""
    return replace(posterior, weights=posterior.weights / np.mean(noise**2))
