"""Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013), damped by a proximal term.

The term pulls the weights towards a centre, which follows them with momentum (Lin, Mairal and
Harchaoui 2015). The gap then has three parts: from the rows, from the pull on the columns, and from
the pull on the intercept. Each epoch estimates them, for `damping.py` and `forecast.py` to act on.

It stops on the duality gap, or gives up when its own rate says that Newton's method is cheaper.
"""

from dataclasses import replace

import numpy as np

from .._core.losses import Logistic, Softmax
from .._core.losses.classification import MarginLoss
from ..typing import Floats
from .certificate import certify
from .curvature import LEAST_EFFORT
from .damping import Damper
from .forecast import Forecast, Gaps
from .problem import TINY, Problem, Solution, Watcher, check_finite, column_dots
from .rows import Rows
from .smoothing import typical_residual

# Per thread. Above one half, steps stay stable even if all threads move alike; momentum needs more.
CAUTION, DAMPED_CAUTION = 0.52, 0.6
MOST_MOMENTUM = 0.5  # more would amplify the noise of an epoch
RESTFUL = 0.15  # a row rests if it moves by less than this share of the mean
NARROW_TOL = 1e-5
FEW_ROWS = 256  # from which to guess how the loss starts
MANY_WEIGHTS = 1 << 15  # enough to estimate the penalty
RUNAWAY = 1e4  # times the loss at the start: only steps that overshoot get there


def ascend(problem: Problem, start: Solution, watcher: Watcher) -> Solution:
    """Run epochs until the problem is solved, or half of many outputs are, or progress is slow.

    In the last case the solution has an `effort`, which asks for Newton's method.
    """
    state = _State(problem, start, _may_be_narrow(problem))
    forecast = Forecast(problem, len(start.gap))
    last_epoch = problem.max_iter - problem.max_iter // 5  # leaves some for Newton's method
    history = start.history
    while True:
        gaps = state.run_epoch()
        forecast.record(gaps, state.kernel.n_visits / problem.X.n_rows)
        history += (forecast.mean_gap(),)
        watcher.step(history[-1], state.pull.weights)
        is_slow = forecast.is_slow() or len(history) >= last_epoch or watcher.wants_stop()
        if is_slow or forecast.is_due():
            found = state.certify()
            if is_slow or forecast.accepts(found):
                break
            if state.is_narrow and forecast.is_far_off():  # rounding has undone the invariant
                state = _State(problem, replace(found, history=history), is_narrow=False)
                continue
        state.adapt(gaps, forecast)
    return replace(found, history=history, effort=4 * LEAST_EFFORT if is_slow else None)


class _State:
    """The kernel's state, and the rules that steer it."""

    def __init__(self, problem: Problem, start: Solution, is_narrow: bool) -> None:
        self.problem, self.start = problem, start
        self.curvatures = _typical_curvatures(problem, start.weights[-1])
        self.ceiling = RUNAWAY * _first_loss(problem, start.weights[-1], FEW_ROWS)
        self.least_caution, self.is_narrow = 1.0, is_narrow
        self._begin()
        self.safest = self.kernel.n_parts * self.kernel.batch

    def _begin(self) -> None:
        problem, start, self.n_epochs = self.problem, self.start, 0
        dual = problem.each(Rows.zeros) if start.dual is None else start.dual.copy()
        self.kernel = problem.ascent(dual, problem.seed + start.n_iter, self.is_narrow)
        self.pull, pull = self.kernel.pull, None
        if start.dual is not None:
            pull = problem.freeze(problem.total(problem.each(Rows.audit, start.weights, dual)[1]))
        self.pull.start(start.weights[-1:] if start.is_cold else start.weights, pull)
        self.streaks = np.zeros(len(self.curvatures))  # of epochs in which momentum has helped
        self.damper = Damper(problem, self.curvatures, start.damping)
        self._damp()

    @property
    def caution(self) -> float:
        per_thread = DAMPED_CAUTION if self.is_accelerated else CAUTION
        return max(self.least_caution, per_thread * self.kernel.n_parts)

    @property
    def is_accelerated(self) -> bool:
        """At a corner, an epoch is too noisy for momentum, and a small move is no sign of rest."""
        return bool(self.damper.damping.level) and not self.problem.has_corner

    def run_epoch(self) -> Gaps:
        # The rows of a batch all push on the intercept, and do not see each other do so.
        share = self.damper.damping.intercept_share
        crowding = 1 + (self.kernel.batch - 1) * share / (1 + share) / 2
        self.n_epochs += 1
        restful = RESTFUL if self.is_accelerated and self.n_epochs > 3 else 0
        bends = self.damper.survey_for(self.n_epochs)
        sums = self.kernel.run_epoch(self.caution * crowding, restful, bends)
        if self.caution < self.safest and self._has_run_away(sums):
            # Rows that are alike overshoot together, and unbounded duals then grow exponentially.
            self.least_caution = min(4 * self.caution, self.safest)
            self._begin()
            return self.run_epoch()
        return self._estimate_gaps(*check_finite(sums))

    def certify(self) -> Solution:
        """Certify the weights. The solution keeps the latest dual variables, to continue from."""
        found = certify(self.problem, self.pull.weights(), self.kernel.witness())
        return replace(found, dual=self.kernel.dual, damping=self.damper.damping)

    def adapt(self, gaps: Gaps, forecast: Forecast) -> None:
        """Move the centre, suit the damping, and step more safely if the gap has grown.

        Momentum starts afresh when the pull turns against it (O'Donoghue and Candes 2015).
        """
        if self.is_accelerated:
            self.streaks = (self.streaks + 1) * (self.problem.per_problem(self.progress) > 0)
        momentum = np.maximum(self.streaks - 1, 0) / (self.streaks + 2)
        self.pull.recentre(np.minimum(momentum, MOST_MOMENTUM))
        if forecast.has_grown():
            self.least_caution = min(max(2 * self.caution, self.kernel.n_parts), self.safest)
        if self.damper.adapt(self.n_epochs, gaps, forecast.rate):
            self._damp()

    def _damp(self) -> None:
        self.kernel.damp(self.damper.strengths(), self.problem.l2, self.problem.frozen)

    def _estimate_gaps(self, loss: Floats, row_gap: Floats) -> Gaps:
        problem = self.problem
        residual, self.progress, imbalance = self.pull.settle()
        if self.n_epochs.bit_count() == 1:  # these soon settle
            step = 1 if problem.l1 else 1 + problem.X.n_columns * len(loss) // MANY_WEIGHTS
            weights = self.pull.weights(step)
            self.penalty = step * problem.penalty(weights)
            self.stiffness = _penalty_curvature(problem, weights[:-1])
            # To cancel the dual's imbalance costs something in the rows, and in the columns.
            self.price = 2 / (problem.total_weight * self.curvatures)
            self.price += 0.1 * problem.mean_length / self.stiffness
        gaps = np.abs(row_gap), residual / (2 * self.stiffness), self.price * imbalance
        objective = problem.per_problem(loss + self.penalty) + TINY
        return Gaps(*(problem.per_problem(part) / objective for part in gaps))

    def _has_run_away(self, sums: Floats) -> bool:
        problem, loss = self.problem, sums[0].sum()
        if not np.isfinite(sums).all():
            return True
        if loss > self.ceiling:  # a few rows may have missed the rare ones that bear the loss
            self.ceiling = RUNAWAY * _first_loss(problem, self.start.weights[-1], problem.X.n_rows)
        return bool(loss > self.ceiling)


def _may_be_narrow(problem: Problem) -> bool:
    """Tell whether single precision has the range and the digits to try on many labels."""
    sizes = problem.mean_length, problem.total_weight / problem.X.n_rows
    is_moderate = all(1e-8 < size < 1e8 for size in sizes) and problem.tol >= NARROW_TOL
    is_bounded = isinstance(problem.loss, Logistic | Softmax | MarginLoss)
    return problem.n_outputs > 8 and is_moderate and is_bounded


def _first_loss(problem: Problem, intercepts: Floats, n_rows: int) -> float:
    """Estimate the total loss of the intercepts alone, from about `n_rows` rows."""
    step = max(1, problem.X.n_rows // n_rows)
    total, count = problem.total(problem.each(_sum_losses, intercepts, step))
    return total / count * problem.total_weight


def _typical_curvatures(problem: Problem, intercepts: Floats) -> Floats:
    """Guess the curvature of each output's loss, from a few rows at their starting scores."""
    if problem.has_corner:
        return np.full(len(intercepts), 1 / typical_residual(problem, intercepts))
    step = max(1, problem.X.n_rows // FEW_ROWS)
    totals, count = problem.total(problem.each(_sum_curvatures, intercepts, step))
    return np.where(totals > 0, np.maximum(totals / count, 0.5 / problem.X.n_rows), 1.0)


def _first_scores(rows: Rows, intercepts: Floats, step: int) -> tuple[Floats, Floats]:
    """Return the targets of every `step`th row, and their scores under the intercepts alone."""
    y = rows.y[::step].copy()
    return y, np.zeros_like(y) + intercepts + (0 if rows.offset is None else rows.offset[::step])


def _sum_losses(rows: Rows, intercepts: Floats, step: int) -> tuple[float, int]:
    losses = rows.loss.pointwise(*_first_scores(rows, intercepts, step))
    return float(np.nansum(losses)), len(losses)


def _sum_curvatures(rows: Rows, intercepts: Floats, step: int) -> tuple[Floats, int]:
    _, curvatures = rows.loss.gradient_hessian(*_first_scores(rows, intercepts, step))
    return curvatures.sum(axis=0), len(curvatures)


def _penalty_curvature(problem: Problem, weights: Floats) -> Floats | float:
    """Return l2, plus the curvature of a parabola that does the work of l1 on these weights."""
    if not problem.l1:
        return problem.l2
    sizes: Floats = np.abs(weights).sum(axis=0)
    return problem.l2 + problem.l1 * (sizes + 1e-100) / (column_dots(weights, weights) + 1e-200)
