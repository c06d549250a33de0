"""A posterior on standardised columns, its mode, and the normal approximation there."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from .._core.bayes import Energy
from .._core.linear import Matrix
from .._core.losses import Loss, Softmax
from ..inputs.design import Design
from ..linear.problem import NotFiniteError, Problem, Solution, Watcher, check_finite
from ..linear.solve import solve
from ..typing import Floats
from .standard import dense, gram, row_blocks

MAX_DENSE = 1500  # coefficients whose whole curvature is kept: it is a square of that side
JITTER = 1e-13  # of the curvature's diagonal: what rounding may have taken from an eigenvalue
MAX_NEWTON_STEPS = 50
CLOSE_ENOUGH = 1e-3  # squared distance from the mode, in posterior deviations


class Frame(NamedTuple):
    """A normal approximation: `centre + root @ z` for a standard normal position z."""

    centre: Floats
    root: Floats

    def points(self, positions: Floats) -> Floats:
        """Map positions, along the last axis, to points."""
        rows = positions.reshape(-1, len(self.centre))
        points = [rows[block] @ self.root.T for block in row_blocks(len(rows), self.root.size)]
        return np.asarray(np.concatenate(points).reshape(positions.shape) + self.centre)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The density exp(-energy) of a flat point w, ordered by column of X and then by output:

        sum_i weights[i] * loss(y[i], X[i] @ w + offset[i]) + sum(precision * (w - mean)**2) / 2.

    The prior is a standard normal, but for the intercepts, which go with a last column of ones.
    """

    X: Design
    loss: Loss
    y: Floats
    weights: Floats
    offset: Floats
    precision: Floats
    mean: Floats
    has_intercept: bool
    n_threads: int
    variance: float = 1.0  # of the noise, by which the weights have been divided

    @property
    def size(self) -> int:
        return len(self.mean)

    @cached_property
    def energy(self) -> Energy:
        rows = (self.y, self.weights, self.offset)
        return Energy(Matrix(self.X, self.n_threads), self.loss, *rows, self.precision, self.mean)

    def mean_energy(self, points: Floats) -> float:
        return float(self.energy.values(np.ascontiguousarray(points)).mean())

    def raw(self, point: Floats) -> Floats:
        return np.asarray(self.X @ point.reshape(-1, self.y.shape[1]) + self.offset[:, np.newaxis])

    def derivatives(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the unweighted gradient and diagonal hessian of each row's loss."""
        return self.loss.gradient_hessian(self.y, self.raw(point))

    def curvature(self, point: Floats) -> Floats:
        """Return the hessian of the energy."""
        gradient, hessian = self.derivatives(point)
        if isinstance(self.loss, Softmax):
            total = self._softmax_curvature(np.maximum(gradient + self.y, 0))
        else:
            total = gram(self.X, self.weights * hessian[:, 0])
        return total + np.diag(self.precision)

    def _softmax_curvature(self, chances: Floats) -> Floats:
        n_outputs, total = self.y.shape[1], np.zeros((self.size, self.size))
        for k in range(n_outputs):
            total[k::n_outputs, k::n_outputs] = gram(self.X, self.weights * chances[:, k])
        scaled = chances * np.sqrt(self.weights)[:, np.newaxis]
        for rows in row_blocks(len(chances), self.size**2):
            products = np.einsum("ij,ik->ijk", dense(self.X[rows]), scaled[rows])
            block = products.reshape(-1, self.size)
            total -= block.T @ block
        return total


def inverse_root(curvature: Floats) -> Floats:
    """Return a triangular R with `R @ R.T` the inverse of the curvature."""
    guarded = check_finite(curvature) + np.diag(JITTER * curvature.diagonal())
    try:
        upper = cholesky(guarded)
    except np.linalg.LinAlgError:
        raise NotFiniteError from None
    return np.ascontiguousarray(solve_triangular(upper, np.eye(len(upper))))


def sdca_mode(posterior: Posterior, start: Floats, seed: int) -> Floats:
    """Find the mode with the linear engine, which adds an unpenalised intercept of its own."""
    n_columns, n_outputs = posterior.X.shape[1], posterior.y.shape[1]
    is_shifted = posterior.offset.any() and n_outputs == 1
    problem = Problem(
        X=Matrix(posterior.X, posterior.n_threads),
        loss=posterior.loss,
        y=posterior.y,
        row_weights=posterior.weights,
        offset=posterior.offset[:, np.newaxis] if is_shifted else None,
        l2=1.0,
        l1=0.0,
        frozen=(n_columns - 1 if posterior.has_intercept else n_columns,),
        tol=1e-8,
        max_iter=100,
        seed=seed,
    )
    is_free = np.arange(n_columns + 1) != problem.frozen[0]
    weights = np.zeros((n_columns + 1, n_outputs))
    weights[is_free] = start.reshape(n_columns, n_outputs)
    found = solve(problem, Solution.start(problem, weights), Watcher())
    return np.ravel(found.weights[is_free])


def laplace(posterior: Posterior, point: Floats) -> Frame:
    """Return the normal approximation at the mode, after Newton steps if `point` is short of it.

    A duality gap is relative to the whole objective, which can span many posterior deviations.
    """
    lengths = 0.5 ** np.arange(32)[:, np.newaxis]
    for _ in range(MAX_NEWTON_STEPS):
        root = inverse_root(posterior.curvature(point))
        slope = check_finite(posterior.energy.gradients(point[np.newaxis])[0] @ root)
        if slope @ slope < CLOSE_ENOUGH:
            return Frame(point - root @ slope, root)
        trials = point - lengths * (root @ slope)
        point = trials[np.nan_to_num(posterior.energy.values(trials), nan=np.inf).argmin()]
    return Frame(point, root)
