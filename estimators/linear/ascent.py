"""Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013), damped by a proximal term.

Plain ascent crawls when a row's squared length, over l2, dwarfs the inverse curvature of its loss.
Damping each column in proportion to its energy shortens the rows, at the price of a pull towards
the last epoch's weights. The intercept, which has no penalty, is always damped. The gap then has
three parts: from the rows, from the pull on the columns, and from the pull on the intercept. Each
epoch estimates them, and the damping is shifted so that none is left far behind.

It stops on the duality gap, or gives up when its own rate says that Newton's method is cheaper.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.linear import Ascent, audit
from ..typing import Floats
from .certificate import certify
from .curvature import LARGEST_BLOCK, LEAST_EFFORT
from .problem import TINY, Damping, Problem, Solution, Tick, check_finite, column_dots
from .smoothing import typical_residual

STIFFNESS = 2.0  # a row's squared length times its curvature, above which damping starts
MOST_DAMPING = 0.3  # to start with, as a share of the loss's curvature along each column
INTERCEPT_SHARES = 0.02, 1.0  # the least, which is also the first, and the most
CAUTION = 0.52  # per thread: just above one half, steps stay stable even if all threads move alike
PATIENCE = 100  # epochs that cost about as much as a whole solution by Newton's method
FEW_ROWS = 256  # from which to guess how the loss starts
RUNAWAY = 1e4  # times the loss at the start: only steps that overshoot get there
HOPELESS = 1e4  # a relative gap that only columns of wildly different scales produce


class Gaps(NamedTuple):
    """Estimates of the parts of the gap, relative to the objective, for each problem."""

    rows: Floats
    columns: Floats
    intercept: Floats


def ascend(problem: Problem, start: Solution, tick: Tick) -> Solution:
    """Run epochs until the problem is solved, or half of many outputs are, or progress is slow.

    In the last case the solution has an `effort`, which asks for Newton's method.
    """
    state, forecast = _State(problem, start), _Forecast(problem, len(start.gap))
    n_wanted = len(start.gap) if len(start.gap) <= 8 else (len(start.gap) + 1) // 2
    last_epoch = problem.max_iter - problem.max_iter // 5  # leaves some for Newton's method
    history = start.history
    while True:
        gaps = state.run_epoch()
        forecast.record(gaps, state.kernel.n_visits / problem.X.n_rows)
        history += (forecast.mean_gap(),)
        tick(history[-1])
        is_slow = forecast.is_slow() or len(history) >= last_epoch
        if is_slow or forecast.expects(n_wanted):
            found = state.certify()
            if is_slow or np.count_nonzero(found.converged) >= n_wanted:
                break
            forecast.calibrate(found)
        state.adapt(gaps, forecast)
    return replace(found, history=history, effort=4 * LEAST_EFFORT if is_slow else None)


class _State:
    """The kernel's state, and the rules that set its damping."""

    def __init__(self, problem: Problem, start: Solution) -> None:
        self.problem, self.start = problem, start
        self.curvatures = _typical_curvatures(problem, start.weights[-1])
        self._begin()
        self.caution = max(1.0, CAUTION * self.kernel.n_parts)
        self.safest = self.kernel.n_parts * self.kernel.batch
        self.ceiling = RUNAWAY * _first_loss(problem, start.weights[-1], FEW_ROWS)

    def _begin(self) -> None:
        problem, start, self.n_epochs = self.problem, self.start, 0
        dual = np.zeros_like(problem.y) if start.dual is None else start.dual.copy()
        data = problem.X, problem.loss, problem.y, problem.row_weights, problem.offset
        self.kernel = Ascent(*data, dual, problem.l1, problem.seed + start.n_iter)
        lines = slice(-1 if start.is_cold else 0, None)
        self.kernel.centre[lines] = start.weights[lines]
        if start.dual is not None:
            self.kernel.add_pull(problem.freeze(audit(*data, start.weights, dual)[1]))
        self._damp(start.damping or Damping(self._first_level(), INTERCEPT_SHARES[0]))

    def run_epoch(self) -> Gaps:
        problem, centre = self.problem, self.kernel.centre
        intercept = centre[-1].copy()
        # The rows of a batch all push on the intercept, and do not see each other do so.
        share = self.damping.intercept_share
        crowding = 1 + (self.kernel.batch - 1) * share / (1 + share) / 2
        sums = self.kernel.run_epoch(self.caution * crowding)
        if self.caution < self.safest and self._has_run_away(sums):
            # Rows that are alike overshoot together, and unbounded duals then grow exponentially.
            self.caution = min(4 * self.caution, self.safest)
            self._begin()
            return self.run_epoch()
        loss, row_gap, drift = check_finite(sums)
        self.n_epochs += 1
        if self.n_epochs.bit_count() == 1:  # these soon settle
            self.penalty = problem.penalty(centre)
            self.stiffness = _penalty_curvature(problem, centre[:-1])
        # To cancel the dual's imbalance costs something in the rows, and something in the columns.
        imbalance = self.intercept_damping * (centre[-1] - intercept)
        price = 2 / (problem.total_weight * self.curvatures)
        price += 0.1 * problem.mean_length / self.stiffness
        gaps = np.abs(row_gap), drift / (2 * self.stiffness), price * imbalance**2
        objective = problem.per_problem(loss + self.penalty) + TINY
        return Gaps(*(problem.per_problem(part) / objective for part in gaps))

    def certify(self) -> Solution:
        """Certify the centre. The solution keeps the latest dual variables, to continue from."""
        kernel = self.kernel
        witness = kernel.mean_dual if self.damping.level else kernel.dual
        found = certify(self.problem, np.ascontiguousarray(kernel.centre), witness.copy())
        return replace(found, dual=kernel.dual, damping=self.damping)

    def adapt(self, gaps: Gaps, forecast: "_Forecast") -> None:
        """Shift effort to the largest part of the gap, and step safely if the gap has grown."""
        if self.n_epochs == 1:  # which knows no rate yet
            return
        if forecast.has_grown():
            self.caution = min(max(2 * self.caution, self.kernel.n_parts), self.safest)
        rows, columns, intercept = (float(part.sum()) for part in gaps)
        level, share = self.damping
        if rows > 10 * (columns + intercept) and forecast.rate > 0.25:
            level = 2 * level or self._least_level()
        elif columns > 2 * rows:
            level /= 2
        if intercept > (rows + columns) / 2:
            share = min(2 * share, INTERCEPT_SHARES[1])
        elif intercept < rows / 30:
            share = max(share / 2, INTERCEPT_SHARES[0])
        if (level, share) != self.damping:
            self._damp(Damping(level, share))

    def _has_run_away(self, sums: Floats) -> bool:
        problem, loss = self.problem, sums[0].sum()
        if not np.isfinite(sums).all():
            return True
        if loss > self.ceiling:  # a few rows may have missed the rare ones that bear the loss
            self.ceiling = RUNAWAY * _first_loss(problem, self.start.weights[-1], len(problem.y))
        return bool(loss > self.ceiling)

    def _first_level(self) -> float:
        """Return the least level that makes rows short enough, within reason."""
        problem, curvature = self.problem, float(self.curvatures.mean())
        longest, level = STIFFNESS / curvature, MOST_DAMPING * curvature
        if not problem.l2:
            return level
        if self._row_length(0) <= longest:
            return 0.0
        if np.count_nonzero(problem.energy) > 2 * problem.X.n_rows and not problem.l1:
            return 0.0  # such rows hardly interact, however long they are
        while level > self._least_level() and self._row_length(level / 2) <= longest:
            level /= 2
        return level

    def _least_level(self) -> float:
        """Return the level at which damping doubles the penalty of a typical entry's column."""
        energy = self.problem.energy[:-1]
        return float(self.problem.l2 * energy.sum() / (energy @ energy + TINY))

    def _row_length(self, level: float) -> float:
        """Return the mean weighted squared length of a row, as the damped problem measures it."""
        problem = self.problem
        if not level:
            return problem.mean_length * problem.total_weight / problem.X.n_rows / problem.l2
        stiffness = self._column_damping(level) + (problem.l2 + TINY)
        return float(np.sum(problem.energy[:-1] / stiffness[:-1])) / problem.X.n_rows

    def _column_damping(self, level: float) -> Floats:
        problem = self.problem
        if not level:
            return np.zeros(problem.X.n_columns + 1)
        # Under L1, rare columns stay at zero. Lightly damped, they would only lengthen the rows.
        least = 16 * problem.mean_length * problem.total_weight / problem.X.n_rows
        return level * (problem.energy + least if problem.l1 else problem.energy)

    def _damp(self, new: Damping) -> None:
        problem = self.problem
        damping = self._column_damping(new.level)
        # A rare label's loss has little curvature, and its intercept must be held more loosely.
        length = max(self._row_length(new.level), 100 / (problem.X.n_rows * self.curvatures.min()))
        self.intercept_damping = (
            problem.total_weight / problem.X.n_rows / (new.intercept_share * length)
        )
        damping[-1] = self.intercept_damping
        self.kernel.damp(damping, problem.l2, problem.frozen)
        self.damping = new


def _first_scores(problem: Problem, intercepts: Floats, n_rows: int) -> tuple[Floats, Floats]:
    """Return the targets of about `n_rows` rows, and their scores under the intercepts alone."""
    rows = slice(None, None, max(1, len(problem.y) // n_rows))
    y = problem.y[rows].copy()
    raw = np.zeros_like(y) + intercepts + (0 if problem.offset is None else problem.offset[rows])
    return y, raw


def _first_loss(problem: Problem, intercepts: Floats, n_rows: int) -> float:
    """Estimate the total loss of the intercepts alone, from about `n_rows` rows."""
    losses = problem.loss.pointwise(*_first_scores(problem, intercepts, n_rows))
    return float(np.nansum(losses)) / len(losses) * problem.total_weight


def _typical_curvatures(problem: Problem, intercepts: Floats) -> Floats:
    """Guess the curvature of each output's loss, from a few rows at their starting scores."""
    if problem.has_corner:
        return np.full(len(intercepts), 1 / typical_residual(problem, intercepts))
    y, raw = _first_scores(problem, intercepts, FEW_ROWS)
    curvatures = problem.loss.gradient_hessian(y, raw)[1].mean(axis=0)
    return np.where(curvatures > 0, np.maximum(curvatures, 0.5 / len(problem.y)), 1.0)


def _penalty_curvature(problem: Problem, weights: Floats) -> Floats | float:
    """Return l2, plus the curvature of a parabola that does the work of l1 on these weights."""
    if not problem.l1:
        return problem.l2
    sizes: Floats = np.abs(weights).sum(axis=0)
    return problem.l2 + problem.l1 * (sizes + 1e-100) / (column_dots(weights, weights) + 1e-200)


class _Forecast:
    """Predicts the relative gap from the estimates that come free with each epoch.

    A certificate costs most of an epoch, so one is drawn up only when it is likely to succeed.
    """

    def __init__(self, problem: Problem, n_problems: int) -> None:
        self.problem = problem
        # Newton's method takes outputs one at a time, and is slow at corners among many columns.
        is_hard = problem.has_corner and problem.X.n_columns > LARGEST_BLOCK
        self.patience = PATIENCE * math.sqrt(n_problems) * (10 if is_hard else 1)
        self.history: list[float] = []  # the mean gap during each epoch
        self.work = [0.0]  # whole epochs' worth, after each epoch
        self.rows = self.rate = 1.0  # the rows' part of the gap, and its latest change
        self.least_rows = math.inf
        self.gaps = self.correction = np.ones(n_problems)

    def record(self, gaps: Gaps, work: float) -> None:
        rows, pull = float(gaps.rows.mean()), gaps.columns + gaps.intercept
        self.rows, self.rate = rows, min(1.0, rows / (self.rows + TINY))
        self.least_rows = min(self.least_rows, rows)
        self.history.append(rows + float(pull.mean()) + TINY)
        self.work.append(self.work[-1] + max(work, 0.1))
        # Rows were measured before their steps. Without l2, the pull counts in first order.
        self.gaps = gaps.rows * self.rate + (pull if self.problem.l2 else np.sqrt(pull))

    def calibrate(self, found: Solution) -> None:
        self.correction = found.gap / (found.objective * self.gaps + TINY)

    def mean_gap(self) -> float:
        return float((self.correction * self.gaps).mean())

    def expects(self, n_solved: int) -> bool:
        likely = self.correction * self.gaps <= self.problem.tol
        return bool(np.count_nonzero(likely) >= n_solved)

    def has_grown(self) -> bool:
        return len(self.history) > 2 and self.rows > 2 * self.least_rows

    def is_slow(self) -> bool:
        """Tell whether, at the recent rate, more epochs remain than Newton's method would cost."""
        work, window = self.work[-1], len(self.history) // 2
        if not window:
            return False
        if min(self.history) > HOPELESS or work > 3 * self.patience:
            return True
        if work < self.patience / 6:
            return False
        pace = math.log(self.history[-1 - window] / self.history[-1])
        pace /= work - self.work[-1 - window]
        excess = self.mean_gap() / max(self.problem.tol, 1e-15)
        return not math.log(max(excess, 1)) <= pace * self.patience
