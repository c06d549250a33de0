"""The duality gap. Its truth rests on this file and one pass over X, and on no solver.

For any dual variables `a` in the domain of the loss's conjugate, with `v = X.T @ (s * a)` for row
weights `s`, the optimum is at least

    - sum_i s[i] * (conjugate(a[i]) + a[i] * offset[i]) - |shrunk(v, l1)|^2 / (2 * l2).

An intercept demands `sum(s * a) = 0`, and `l2 = 0` demands `|v| <= l1`. Both are met by shrinking
dual variables towards zero, which every domain here contains.
"""

import numpy as np

from .._core.linear import Matrix, audit, balance, weigh_sides
from .._core.losses import Logistic, Tweedie
from .._core.losses.classification import MarginLoss
from ..typing import Floats
from .problem import Problem, Solution, check_finite, column_dots
from .rows import Rows

EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 4 * EPSILON  # of a sum, relative to the sizes of its terms


def certify(
    problem: Problem, weights: Floats, dual: Floats, noise: Floats | None = None, floor: float = 0
) -> Solution:
    """Measure the objective of `weights`, and bound its excess by means of `dual`.

    Parameters
    ----------
    dual : ndarray of shape (n_rows, n_outputs)
        Within `loss.dual_bounds`, and zero in unknown cells. It is balanced in place.
    noise : ndarray of shape (n_columns + 1, n_outputs), optional
        The rounding error of `v`. Without it no gap could be closed on a column of enormous
        numbers, or with no penalty, where `v` must be zero.
    floor : float
        A gap that counts as closed, however small the objective is.
    """
    if problem.has_intercept:
        _balance(problem, dual)
    totals, v = problem.total(problem.each(Rows.audit, weights, dual))
    losses, conjugates, sizes = totals
    check_finite(problem.freeze(v))
    rounding = ROUNDING * (losses + sizes) + np.abs(v[-1] * weights[-1])
    if isinstance(problem.loss, Tweedie):
        rounding += EPSILON * problem.total(problem.each(_cancelled_terms))
    if noise is not None:
        v -= np.clip(v - _subgradient(problem, weights, v), -noise, noise)
        rounding += column_dots(noise, np.abs(weights))
    objective = problem.per_problem(losses + problem.penalty(weights))
    rounding = problem.per_problem(rounding)
    lower = np.fmax(_lower_bound(problem, dual, conjugates, v[:-1]), 0)  # no loss is negative
    gap = np.maximum(objective - lower, 0) + rounding
    goal = np.maximum(problem.tol * objective, 3 * rounding + floor)
    return Solution(weights, dual, objective, gap, (gap <= goal) & np.isfinite(gap))


def rounding_noise(problem: Problem, dual: Floats) -> Floats:
    """Bound what changing each entry of X in its last bits could do to `v` (Cauchy and Schwarz)."""
    squares = problem.total(problem.each(_squares, dual))
    noise: Floats = ROUNDING * np.sqrt(np.outer(problem.energy, squares))
    return noise


def _subgradient(problem: Problem, weights: Floats, v: Floats) -> Floats:
    """Return the penalty's subgradient that is nearest to `v`."""
    if not problem.l1:
        return problem.l2 * weights
    slopes = np.where(weights, problem.l1 * np.sign(weights), np.clip(v, -problem.l1, problem.l1))
    return problem.l2 * weights + slopes


def _lower_bound(problem: Problem, dual: Floats, conjugates: Floats, v: Floats) -> Floats:
    """Return the dual objective, at `dual` or at its shrunk copy, whichever is higher."""
    if problem.l2 and not problem.l1:
        return -problem.per_problem(conjugates + column_dots(v, v) / (2 * problem.l2))
    excess = np.maximum(np.abs(v) - problem.l1, 0)
    squares = column_dots(excess, excess)
    bound = -problem.per_problem(conjugates + np.where(squares, squares / (2 * problem.l2), 0))
    largest = problem.l1 + excess.max(axis=None if problem.is_coupled else 0, initial=0)
    if not problem.l1 or not squares.any():
        return bound
    conjugates = problem.total(problem.each(_conjugates, dual, problem.l1 / largest))
    return np.maximum(bound, -problem.per_problem(conjugates))


def _balance(problem: Problem, dual: Floats) -> None:
    """Make each output's weighted sum of dual variables zero."""
    if not problem.is_coupled:
        is_margin = isinstance(problem.loss, Logistic | MarginLoss)  # whose signs follow the class
        limit = problem.loss.dual_bounds(np.ones((1, 1)))[1] if is_margin else 0
        sides = problem.parts(problem.each(_weigh_sides, dual))
        problem.each(_scale_sides, dual, sides, 0.999 * float(np.max(limit)))
        return
    # Rows of class c pass probability -flows[c, k] to class k. Scaling each class's rows by the
    # stationary distribution of that Markov chain makes every class give what it gets.
    flows = problem.total(problem.each(_flows, dual))
    problem.each(_scale_classes, dual, _stationary(np.maximum(-flows, 0)))


def _stationary(rates: Floats) -> Floats:
    """Return the stationary distribution of a chain with these rates, scaled to a maximum of 1.

    State reduction (Grassmann, Taksar and Heyman 1985) never subtracts, so rates of any size keep
    their precision.
    """
    rates = rates + 1e-150  # keeps every state within reach of every other
    for state in range(len(rates) - 1, 0, -1):
        rates[:state, state] /= rates[state, :state].sum()
        rates[:state, :state] += rates[:state, state, np.newaxis] * rates[state, :state]
    shares = np.ones(len(rates))
    for state in range(1, len(rates)):
        shares[state] = shares[:state] @ rates[:state, state]
    shares /= shares.max()
    return shares


# What each shard does with its rows.


def _cancelled_terms(rows: Rows) -> Floats:
    """Bound the terms of size y * log(y) that cancel inside a Tweedie loss."""
    sizes: Floats = rows.weigh(rows.y).sum(axis=0) * (1 + np.log1p(rows.y.max(initial=0)))
    return sizes


def _squares(rows: Rows, dual: Floats) -> Floats:
    return column_dots(rows.weigh(dual), dual)


def _conjugates(rows: Rows, dual: Floats, factors: Floats) -> Floats:
    no_columns, no_weights = Matrix(np.empty((len(dual), 0))), np.zeros((1, dual.shape[1]))
    data = rows.loss, rows.y, rows.row_weights, rows.offset
    conjugates: Floats = audit(no_columns, *data, no_weights, dual * factors)[0][1]
    return conjugates


def _weigh_sides(rows: Rows, dual: Floats) -> Floats:
    return weigh_sides(dual, rows.row_weights)


def _scale_sides(_: Rows, dual: Floats, sides: list[Floats], limit: float) -> None:
    balance(dual, sides, limit)


def _flows(rows: Rows, dual: Floats) -> Floats:
    return rows.weigh(rows.y).T @ dual


def _scale_classes(rows: Rows, dual: Floats, factors: Floats) -> None:
    dual *= (rows.y @ factors)[:, np.newaxis]
