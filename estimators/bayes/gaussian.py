"""Independent draws for the squared error with unknown noise, from sufficient statistics.

Given the noise, the coefficients are normal, and one basis makes them independent at every level
of noise. So the noise's marginal density is cheap to tabulate, and both are drawn directly.
The target is in units of its own deviation, and the noise's prior is a standard exponential.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import eigh

from ..linear.problem import check_finite
from ..typing import Floats
from .posterior import JITTER, MAX_DENSE, Frame, Posterior, inverse_root
from .run import Run
from .standard import dense, gram

LOG_NOISE_RANGE = (-20.0, 5.0)  # the floor is reached only if the fit is exact
MAX_CELLS = 1 << 26  # of X, which `draw_in_row_space` makes dense
GRID_SIZE = 513
NEGLIGIBLE = 30.0  # fall in log density, beyond which the grid need not reach
ROUNDING = 1e-14  # of the products of columns, below which a direction counts as unseen


class Expansion:
    """The posterior about a centre, in a basis where the data's and prior's curvature are diagonal.

    Coordinate j has precision `seen[j] / noise**2 + assumed[j]`, and the two terms sum to 1.
    """

    def __init__(self, posterior: Posterior) -> None:
        products = gram(posterior.X, posterior.weights)
        root = inverse_root(products + np.diag(posterior.precision))
        # The guard in `inverse_root` counts as prior.
        self.precision = posterior.precision + JITTER * (posterior.precision + products.diagonal())
        assumed, self.turn = eigh((root.T * self.precision) @ root, driver="evd")
        self.basis, self.assumed, self.posterior = root @ self.turn, assumed.clip(0, 1), posterior
        # Over a tiny noise, rounding would pin down a direction that the rows leave open.
        is_seen = 1 - self.assumed > ROUNDING * (len(root) + products.diagonal() @ self.basis**2)
        self.seen = is_seen * (1 - self.assumed)
        self._centre_on(Frame(np.zeros(len(root)), root))
        noise = np.array(1.0)
        for _ in range(3):  # the misfit is a difference, which is exact only near the mode
            self._centre_on(Frame(self.frame.centre + self.basis @ self.given(noise)[0], root))
            noise = self.noise_at(np.array(0.5))

    def given(self, noise: Floats) -> tuple[Floats, Floats]:
        """Return the coordinates' means and precisions, with a line for each level of noise."""
        sharpness = noise[..., np.newaxis] ** -2
        precisions = sharpness * self.seen + self.assumed
        return (sharpness * self.data_pull + self.prior_pull) / precisions, precisions

    def log_density(self, log_noise: Floats) -> Floats:
        """Return the log marginal density of the noise's logarithm, less a constant."""
        noise, n_rows = np.exp(log_noise), self.posterior.weights.sum()
        means, precisions = self.given(noise)
        explained = (means**2 * precisions - np.log(precisions)).sum(axis=1)
        fit = (explained - self.misfit / noise**2) / 2
        return np.asarray(fit + (1 - n_rows) * log_noise - noise)

    def noise_at(self, levels: Floats) -> Floats:
        """Return quantiles of the noise, from a grid that closes in on its density."""
        low, high = LOG_NOISE_RANGE
        for _ in range(5):
            grid = np.linspace(low, high, GRID_SIZE)
            heights = check_finite(self.log_density(grid))
            first, last = np.flatnonzero(heights >= heights.max() - NEGLIGIBLE)[[0, -1]]
            if last - first > GRID_SIZE // 4:
                break
            low, high = grid[max(first - 1, 0)], grid[min(last + 1, GRID_SIZE - 1)]
        density = np.exp(heights - heights.max())
        mass = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])])
        return np.asarray(np.exp(np.interp(levels * mass[-1], mass, grid)))

    def _centre_on(self, frame: Frame) -> None:
        X, weights = self.posterior.X, self.posterior.weights
        residuals = self.posterior.y[:, 0] - X @ frame.centre
        self.frame, self.misfit = frame, weights @ residuals**2
        self.data_pull = ((weights * residuals) @ X) @ self.basis * (self.seen > 0)
        self.prior_pull = -(self.precision * frame.centre) @ self.basis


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
        latest = at_mean_noise(expansion.posterior, chain[-1:])
        energy = partial(latest.mean_energy, chains[-1][-1:])
        run.step(len(chains) / len(noise), energy)  # too quick to be worth stopping
    return np.stack(chains)


def has_few_rows(posterior: Posterior) -> bool:
    """Tell whether `draw_in_row_space` is affordable."""
    n_rows = len(posterior.y)
    return n_rows <= MAX_DENSE and n_rows * posterior.size <= MAX_CELLS


def draw_in_row_space(posterior: Posterior, run: Run) -> tuple[Floats, Floats]:
    """Return points and their noise. Outside the span of the rows, the posterior is the prior."""
    X, n_columns = dense(posterior.X), posterior.size - posterior.has_intercept
    basis, triangle = np.linalg.qr(X[:, :n_columns].T)
    rank = len(triangle)
    precision = posterior.precision[n_columns - rank :]
    reduced = np.ascontiguousarray(np.hstack([triangle.T, X[:, n_columns:]]))
    expansion = Expansion(replace(posterior, X=reduced, precision=precision, mean=0 * precision))
    noise = draw_noise(expansion, run)
    seen = draw_points(expansion, noise, run)
    points = run.random.standard_normal((*noise.shape, posterior.size))
    points[..., n_columns:] = seen[..., rank:]
    for chain, within in zip(points[..., :n_columns], seen[..., :rank], strict=True):
        chain += (within - chain @ basis) @ basis.T
    return points, noise


def at_mean_noise(posterior: Posterior, noise: Floats) -> Posterior:
    """Return the posterior with the noise's variance held at its mean."""
    variance = float(np.mean(noise**2))
    return replace(posterior, weights=posterior.weights / variance, variance=variance)
