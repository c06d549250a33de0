"""What the plain and the cross-validated linear estimators share."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core.linear import Matrix
from .._core.losses import Logistic, Loss, Softmax, Tweedie
from ..classifier import Classifier
from ..feedback import Feedback
from ..heads.statistics import weighted_sum
from ..holdout import split_rows
from ..inputs import Labelled, Schema
from ..inputs.design import (
    design_matrix,
    design_width,
    offset_columns,
    refuse_non_finite,
)
from ..parameters import Flag, Integer, Number, Rule
from ..published import PublishedWeights
from ..typing import Array, Floats, Mask
from .problem import TINY, NotFiniteError, Problem, Solution, Watcher
from .rows import Rows
from .solve import solve
from .watching import Reporter

THRESHOLD_SHARE = 0.2  # of the rows, held out to tune thresholds


class LinearModel(PublishedWeights):
    """Turns data into a `Problem`, and its `Solution` into fitted attributes."""

    l1_regularization: float
    fit_intercept: bool
    tol: float
    max_iter: int

    n_iter_: int
    objective_: float
    dual_gap_: float
    gap_history_: Floats

    _rules: ClassVar[Mapping[str, Rule]] = {
        "l1_regularization": Number(0),
        "fit_intercept": Flag(),
        "tol": Number(0),
        "max_iter": Integer(1),
    }

    @contextmanager
    def _training(self, data: Labelled, l2: float, keeps_dual: bool) -> Iterator[Problem]:
        """Pose the problem on all rows, and explain a pass that goes wrong."""
        rows = read_rows(data, self._schema, self._dual_loss(), self._n_threads())
        try:
            yield Problem(*rows, l2=float(l2), keeps_dual=keeps_dual, **self._settings())
        except NotFiniteError:
            refuse_non_finite(rows[0].source, self._schema)
            raise overflow() from None

    def _settings(self) -> dict[str, Any]:
        """Return the fields of a `Problem` that the parameters decide, apart from l2."""
        intercept = () if self.fit_intercept else (design_width(self._schema),)
        return {
            "l1": float(self.l1_regularization),
            "frozen": offset_columns(self._schema) + intercept,
            "tol": float(self.tol),
            "max_iter": int(self.max_iter),
            "seed": self._seed(),
        }

    def _dual_loss(self) -> Loss:
        loss = self.head_.compiled_loss()
        if loss is None or not loss.has_dual:
            other = "Classifier" if isinstance(self, Classifier) else "Regressor"
            raise ValueError(
                f"{type(self).__name__} needs a loss with a known dual, which {self.head_!r} "
                f"does not have. BoostedTrees{other} can fit it."
            )
        return loss

    def _fit_problem(
        self, data: Labelled, problem: Problem, feedback: Feedback, earlier: Solution | None = None
    ) -> Solution:
        """Solve the problem, tune the head's thresholds if it has any, and publish the result."""
        if self.head_.tunes_thresholds:
            self._tune_thresholds(data, problem)
        problem = problem.without_idle()
        return self._fit_by(
            lambda reporter: self._solve(problem, reporter, earlier), problem, feedback
        )

    def _fit_by(
        self, solver: Callable[[Watcher], Solution], problem: Problem, feedback: Feedback
    ) -> Solution:
        """Run a solver of the problem under the eyes of the user, and publish what it finds."""
        with feedback.steps(None, "iteration") as progress:
            reporter = Reporter(progress, problem.tol, type(self)._publish_weights)
            found = solver(reporter)
        self._publish(problem, found)
        if not progress.is_stopped:
            warn_if_unsolved(problem, found)
        return found

    def _tune_thresholds(self, data: Labelled, problem: Problem) -> None:
        train, held_out = split_rows(data, THRESHOLD_SHARE, problem.seed, self.head_.stratifies)
        found, test = self._solve(problem.rows(train), Watcher()), problem.rows(held_out)
        self.head_.tune_thresholds(test.y, test.raw_scores(found.weights), test.row_weights)

    def _solve(
        self, problem: Problem, watcher: Watcher, earlier: Solution | None = None
    ) -> Solution:
        """Solve for the outputs that have an optimum, from an earlier solution if one is given.

        The others keep the head's smoothed intercept, and count for nothing in the objective.
        """
        is_constant = self._constant_outputs(problem)
        if earlier is None:
            start = Solution.cold(problem, self._baseline(problem))
        else:
            start = _resume(problem, earlier)
        if not is_constant.any():
            return solve(problem, start, watcher)
        if earlier is not None:
            start.weights[:, is_constant] = 0
            start.weights[-1] = np.where(is_constant, self._baseline(problem), start.weights[-1])
        settled = is_constant.all(keepdims=True) if problem.is_coupled else is_constant
        start.objective[settled], start.gap[settled], start.converged[settled] = 0, 0, True
        varying = np.flatnonzero(~is_constant)
        return solve(problem, start, watcher, varying) if len(varying) else start

    def _baseline(self, problem: Problem) -> Floats | float:
        if not self.fit_intercept:
            return 0.0
        y, weights, offset = problem.targets()
        return self.head_.baseline(y, weights, None if offset is None else offset[:, 0])

    def _start_at(self, problem: Problem, weights: Floats) -> Solution | None:
        """Return weights as a start, unless on these rows they are far worse than none."""
        cold = Solution.cold(problem, self._baseline(problem)).weights
        is_useful = problem.objective(weights) <= 2 * problem.objective(cold)
        return Solution.start(problem, weights) if is_useful else None

    def _constant_outputs(self, problem: Problem) -> Mask:
        """Mark the outputs that an intercept would chase for ever, or of which nothing is known."""
        if not isinstance(self, Classifier) and not isinstance(problem.loss, Tweedie):
            return np.zeros(problem.n_outputs, dtype=bool)
        totals, counts = problem.total(problem.each(_sum_known))
        if not self.fit_intercept:
            return np.asarray(counts == 0)
        is_constant: Mask = (totals == 0) | (isinstance(self, Classifier) and totals == counts)
        return is_constant

    def _publish_weights(self, weights: Floats) -> None:
        coef, intercept = weights[:-1].T, weights[-1].copy()
        for column in offset_columns(self._schema):
            coef = coef.copy(order="F")
            coef[:, column] = 1
        if isinstance(self, Classifier) or len(coef) > 1:
            self.coef_, self.intercept_ = coef, intercept
        else:
            self.coef_, self.intercept_ = coef[0], float(intercept[0])

    def _publish(self, problem: Problem, found: Solution) -> None:
        self._publish_weights(found.weights)
        self.n_iter_ = found.n_iter
        self.objective_ = float(found.objective.sum()) / problem.total_weight
        self.dual_gap_ = float(found.gap.sum()) / problem.total_weight
        certified = self.dual_gap_ / self.objective_ if self.objective_ else 0.0
        self.gap_history_ = np.array([*found.history[:-1], certified])


def read_rows(
    data: Labelled, schema: Schema, loss: Loss, n_threads: int
) -> tuple[Matrix, Loss, Floats, Floats | None, Floats | None]:
    """Return the fields of `Rows`."""
    y, offset = data.targets, None
    if data.table.offset is not None and not isinstance(loss, Softmax):  # which notices none
        offset = np.repeat(data.table.offset, y.shape[1]).reshape(y.shape)
    weights = None if data.weights is None else np.ascontiguousarray(data.weights)
    design = design_matrix(data.table, schema, n_threads)
    return Matrix(design, n_threads), loss, y, weights, offset


def overflow() -> ValueError:
    return ValueError(
        "Training overflowed: X, y, the offset or the weights hold numbers that are too large. "
        "Rescale them."
    )


def warn_if_unsolved(problem: Problem, found: Solution) -> None:
    """Say why a solution is not proved to be within `tol`, if it is not."""
    has_vanished = (found.objective > 0) & (found.objective < 1e-9 * problem.total_weight)
    is_log_loss = isinstance(problem.loss, Logistic | Softmax)
    if not problem.is_penalised and is_log_loss and has_vanished.any():
        message = (
            "The classes are separable, so without a penalty the coefficients have no finite "
            "optimum. Set l2_regularization above zero."
        )
    elif not found.converged.all():
        worst = np.max(found.gap / (found.objective + TINY))
        message = (
            f"After {found.n_iter} iterations the duality gap is {worst:.2g} of the objective, "
            f"above tol={problem.tol:g}. {_advice(problem, found)}"
        )
    else:
        return
    warnings.warn(message, ConvergenceWarning, stacklevel=5)


def _advice(problem: Problem, found: Solution) -> str:
    if not problem.is_penalised:
        return (
            "With no penalty, only an exact optimum can be proved, and there may be none. "
            "Set l2_regularization above zero."
        )
    if found.n_iter >= problem.max_iter:
        return "Raise max_iter or tol, or strengthen the penalty."
    return "It has stopped closing, as it does near rounding level. Raise tol or the penalty."


def _resume(problem: Problem, earlier: Solution) -> Solution:
    """Start from earlier weights, and from their dual variables if those suit these targets."""
    dual = earlier.dual
    if dual is not None and problem.total(problem.each(_refuses_dual, dual)):
        dual = None
    start = Solution.start(problem, problem.freeze(earlier.weights.copy()), dual)
    damping = earlier.damping if earlier.damping and earlier.damping.level else None
    return replace(start, damping=damping, effort=earlier.effort)


def _refuses_dual(rows: Rows, dual: Floats) -> bool:
    if dual.shape != rows.y.shape:
        return True
    low, high = rows.loss.dual_bounds(rows.y)
    is_outside = (dual < low - 1e-14) | (dual > high + 1e-14) | np.isnan(rows.y) & (dual != 0)
    return bool(is_outside.any())


def _sum_known(rows: Rows) -> tuple[Floats, Array]:
    """Return the sum of each output's known targets, and their number."""
    y = rows.y
    totals = weighted_sum(y, None)
    if np.isnan(totals).any():
        return np.nansum(y, axis=0), np.count_nonzero(~np.isnan(y), axis=0)
    return totals, np.full(y.shape[1], len(y))
