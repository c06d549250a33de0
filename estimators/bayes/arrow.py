"""A normal approximation whose size is linear in the coefficients, for very many of them.

The curvature is kept as an arrowhead. A few common columns, the hubs, keep their ties to all the
others, which keep only their diagonal. So it is exact for some numbers and one categorical.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from .._core.losses import Softmax
from ..typing import Floats, Integers
from .posterior import Posterior, inverse_root
from .standard import row_blocks

MAX_HUBS = 128
HUB_SHARE = 0.005  # of the rows, in which a hub must have entries


class Arrow(NamedTuple):
    """One output's root: the diagonal matrix of `scales`, with `ties` in the hubs' columns."""

    hubs: Integers
    scales: Floats  # zero at the hubs
    ties: Floats

    def times(self, positions: Floats) -> Floats:
        return np.asarray(positions * self.scales + positions[:, self.hubs] @ self.ties.T)

    def transpose_times(self, gradients: Floats) -> Floats:
        slopes = gradients * self.scales
        slopes[:, self.hubs] = gradients @ self.ties
        return slopes

    def solve(self, moves: Floats) -> Floats:
        at_hubs = np.linalg.solve(self.ties[self.hubs], moves[:, self.hubs].T).T
        positions = (moves - at_hubs @ self.ties.T) / np.where(self.scales > 0, self.scales, 1.0)
        positions[:, self.hubs] = at_hubs
        return np.asarray(positions)


@dataclass(frozen=True, eq=False)
class ArrowFrame:
    """Like a `Frame`, with an arrow for each of the mixtures of outputs in the rows of `turn`."""

    centre: Floats
    turn: Floats
    arrows: list[Arrow]

    def points(self, positions: Floats) -> Floats:
        """Map positions, along the last axis, to points."""
        rows = positions.reshape(-1, len(self.centre))
        points = np.empty_like(rows)
        for block in row_blocks(len(rows), len(self.centre) * MAX_HUBS):
            parts = np.split(rows[block], len(self.arrows), axis=1)
            moves = np.stack(list(map(Arrow.times, self.arrows, parts)), axis=2)
            points[block] = self._mix(moves, self.turn).reshape(len(moves), -1) + self.centre
        return points.reshape(positions.shape)

    def positions(self, points: Floats) -> Floats:
        """Undo `points`."""
        return np.hstack(list(map(Arrow.solve, self.arrows, self._parts(points - self.centre))))

    def slopes(self, gradients: Floats) -> Floats:
        """Turn gradients with respect to points into those with respect to positions."""
        return np.hstack(list(map(Arrow.transpose_times, self.arrows, self._parts(gradients))))

    def _parts(self, rows: Floats) -> Floats:
        by_output = rows.reshape(len(rows), -1, len(self.arrows))
        return np.moveaxis(self._mix(by_output, self.turn.T), 2, 0)

    @staticmethod
    def _mix(values: Floats, turn: Floats) -> Floats:
        return values if len(turn) == 1 else values @ turn


def arrow_frame(posterior: Posterior, centre: Floats, points: Floats) -> ArrowFrame:
    """Return a frame about `centre`, for the mean of the curvature at some points."""
    turn, bends = _bends(posterior, points)
    precisions = (posterior.precision.reshape(-1, len(turn)) @ turn.T**2).T
    X: Any = posterior.X
    counts = (X != 0).sum(axis=0)
    n_hubs = np.clip(np.count_nonzero(counts >= HUB_SHARE * X.shape[0]), 1, MAX_HUBS)
    hubs = np.argsort(counts, kind="stable")[-n_hubs:]  # the intercept wins a tie
    pairs = zip(bends.T * posterior.weights, precisions, strict=True)
    return ArrowFrame(centre, turn, [_arrow(X, hubs, *pair) for pair in pairs])


def _bends(posterior: Posterior, points: Floats) -> tuple[Floats, Floats]:
    """Return mixtures of the outputs that are on average uncoupled, and each row's hessians."""
    derivatives = [posterior.derivatives(point) for point in points]
    if not isinstance(posterior.loss, Softmax):
        return np.ones((1, 1)), np.mean([hessian for _, hessian in derivatives], axis=0)
    chances = np.array([gradient + posterior.y for gradient, _ in derivatives])
    mean = chances.mean(axis=0)
    weighted = mean.T * posterior.weights
    axes = np.linalg.eigh(np.diag(weighted.sum(axis=1)) - weighted @ mean)[1]
    return axes.T, np.maximum(mean @ axes**2 - ((chances @ axes) ** 2).mean(axis=0), 0)


def _arrow(X: Any, hubs: Integers, factors: Floats, precision: Floats) -> Arrow:
    """Approximate the inverse root of `X.T @ diag(factors) @ X + diag(precision)`.

    As a hub moves, the other columns follow so as to cost least, which uncouples them from it.
    """
    size, transposed = len(precision), X.T
    is_spoke = ~np.isin(np.arange(size), hubs)
    scales = np.zeros(size)
    scales[is_spoke] = (factors @ (X * X) + precision)[is_spoke] ** -0.5

    def curvature_times(move: Floats) -> Floats:
        return np.asarray(transposed @ (factors * (X @ move)) + precision * move)

    scaled = LinearOperator(
        (size, size), lambda z: scales * curvature_times(scales * z), dtype=float
    )
    moves = np.zeros((len(hubs), size))
    for move, hub in zip(moves, hubs, strict=True):
        move[hub] = 1
        move -= scales * cg(scaled, scales * curvature_times(move), rtol=1e-4, maxiter=100)[0]
    root = inverse_root(np.array([moves @ curvature_times(move) for move in moves]))
    return Arrow(hubs, scales, moves.T @ root)
