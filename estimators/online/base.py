"""What `fit` and `partial_fit` share: parameters, passes, and reading the weights.

The weight table changes in place. Every call that trains takes a checkpoint of the cells that its
rows touch, so that a failure leaves the model as it was.
"""

from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils.validation import check_is_fitted

from ..distributed import is_dask
from ..feedback import Feedback
from ..heads.calibration import HeldOut
from ..holdout import split_rows
from ..inputs import Labelled
from ..inputs.design import (
    coefficient_names,
    offset_columns,
    refuse_non_finite,
)
from ..inputs.table import Values
from ..optimizers import Adagrad, Optimizer
from ..parameters import Either, Flag, Instance, Integer, Number, Rule, check_parameters
from ..products import LinearScores
from ..typing import Array, Features, Floats, Integers, Target, Weights
from .training import RECENT_ROWS, History, Plan, Rows, run_pass
from .weights import Method, WeightTable

DEFAULT_OPTIMIZER = Adagrad(0.45, initial_accumulator=4.0)  # in units that the kernel finds
PYTHON_BATCH_SIZE = 32  # rows that share the cost of calling a head written in NumPy
BYTES_PER_ENTRY = 1024  # of the table, below which the rows will reach nearly all its pages
CALIBRATES_FROM = 50  # rows; with fewer, `fit` holds none out and uses its progressive scores

RULES: Mapping[str, Rule] = {
    "optimizer": Instance(Optimizer, also=(None,)),
    "batch_size": Integer(1, also=("auto",)),
    "max_iter": Integer(1),
    "shuffle": Flag(),
    "average": Number(0, 1, open_low=True, open_high=True, also=(False,)),
    "l1_regularization": Number(0),
    "l2_regularization": Number(0),
    "fit_intercept": Flag(),
    "early_stopping": Flag(),
    "validation_fraction": Either(Number(0, 1, open_low=True, open_high=True), Integer(1)),
    "n_iter_no_change": Integer(1),
    "tol": Number(0),
}


class Course(NamedTuple):
    """The rows of a fit, wherever they are."""

    run_pass: Callable[[bool], None]  # which is told whether the rows are repeats
    checkpoint: Callable[[], Callable[[], None]]
    validate: Callable[[], tuple[float, HeldOut]] | None  # gives the loss of any held-out rows


class OnlineModel(LinearScores):
    """Runs passes over a data set, and publishes the weights on demand."""

    optimizer: Optimizer | None
    batch_size: int | str
    max_iter: int
    shuffle: bool
    average: float
    l1_regularization: float
    l2_regularization: float
    fit_intercept: bool
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    tol: float

    n_iter_: int
    validation_score_: Floats
    _table: WeightTable
    _history: History

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(
        self,
        X: Features,
        y: Target,
        sample_weight: Weights = None,
        *,
        X_val: Features = None,
        y_val: Target = None,
        sample_weight_val: Weights = None,
    ) -> Self:
        """Make up to `max_iter` passes over the rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Finite numbers, and categories. A Dask collection is fitted on the current cluster.
        y : array-like
            The targets, in any form that the head takes.
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights. A row of weight zero is left out.
        X_val, y_val, sample_weight_val : optional
            Rows on which to stop early, whatever `early_stopping` says.

        Returns
        -------
        self
        """
        with self._fitting(X, y, sample_weight) as feedback:
            is_warm = self.__sklearn_is_fitted__() and bool(self.warm_start)
            if is_dask(X):
                from .remote import on_cluster

                training, validation = (X, y, sample_weight), (X_val, y_val, sample_weight_val)
                with on_cluster(self, training, validation, is_warm) as course:
                    self._run_passes(course, is_warm, feedback)
                return self
            data = self._read_training(X, y, sample_weight, keep=is_warm)
            plan, rows = self._make_plan(), Rows.read(self._schema, *data, self._n_threads())
            restore = self._prepare(plan, rows, is_warm)
            try:
                chosen, held_out = self._split(data, rows, X_val, y_val, sample_weight_val)
                course = Course(
                    partial(self._run_pass, plan, rows, chosen),
                    partial(self._table.checkpoint, rows.design),
                    None if held_out is None else partial(self._validate, held_out),
                )
                self._run_passes(course, is_warm, feedback)
            except BaseException:
                restore()
                raise
        return self

    def prune(self) -> Self:
        """Forget the optimizer state of the columns whose coefficients are all zero.

        Predictions stay the same, and a pickle shrinks to the non-zero coefficients. Further
        training takes those columns for new ones.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        self._table = self._table.pruned()
        return self

    @property
    def coef_names_(self) -> Array:
        """The name of each coefficient. A level of a category is named `column=level`."""
        check_is_fitted(self)
        return coefficient_names(self._schema)

    @property
    def n_steps_(self) -> int:
        """The number of batches learnt from."""
        check_is_fitted(self)
        return self._history.n_steps

    @property
    def progressive_loss_(self) -> float:
        """The mean loss of the rows so far, each predicted before it was first learnt from."""
        check_is_fitted(self)
        history = self._history
        return history.total_loss / history.total_weight if history.total_weight else np.nan

    # What the classifier or the regressor redefines.

    def _class_shares(self) -> Floats | None:
        return None

    def _finds_origin(self) -> bool:
        return False

    # Reading the model.

    def _coefficients(self, columns: Integers | None = None) -> Floats:
        return self._table.coefficients(columns)

    def _intercepts(self) -> Floats:
        return self._history.origin + self._table.intercepts()

    def _score_row(self, values: Values) -> Floats | None:
        entries = self._schema.one_row.entries(values)
        return self._table.score_row(*entries) + self._history.origin if entries else None

    def _public_coefficients(self) -> Floats:
        """Return the coefficients by output, with 1 for an offset."""
        check_is_fitted(self)
        coefficients = self._coefficients().T
        coefficients[:, list(offset_columns(self._schema))] = 1
        return coefficients

    # Training.

    def _make_plan(self) -> Plan:
        check_parameters(self, RULES)
        optimizer = DEFAULT_OPTIMIZER if self.optimizer is None else self.optimizer
        optimizer.check()
        rule, loss = optimizer.rule_from_zeros(), self.head_.compiled_loss()
        l1, l2 = float(self.l1_regularization), float(self.l2_regularization)
        if (l1 or l2) and (rule.l1 or rule.l2):
            raise ValueError(
                f"Both {type(self).__name__} and {optimizer!r} have an l1_regularization or "
                "l2_regularization. Set the penalties on one of them."
            )
        automatic_size = PYTHON_BATCH_SIZE if loss is None else 1
        return Plan(
            head=self.head_,
            loss=loss,
            optimizer=optimizer,
            method=Method(rule, self.optimizer is None, l1, l2, float(self.average)),
            batch_size=automatic_size if isinstance(self.batch_size, str) else int(self.batch_size),
            shuffle=self.shuffle,
            class_probs=self._class_shares(),
            has_intercept=self.fit_intercept,
            finds_origin=self._finds_origin(),
            encoded={},
        )

    def _start(self, n_columns: int, plan: Plan) -> None:
        self._table = WeightTable.start(n_columns, self.head_.n_outputs_, plan.method)
        self._history = History(self._seed(), np.zeros(self.head_.n_outputs_))

    def _prepare(self, plan: Plan, rows: Rows, is_warm: bool) -> Callable[[], None]:
        """Start a table, or suit the present one to the plan. Return what undoes the training."""
        if not is_warm:
            self._start(rows.design.shape[1], plan)
            if rows.design.size > self._table.cells.nbytes // BYTES_PER_ENTRY:
                self._table.learner.claim_memory(self._n_threads())
            return lambda: None
        if plan.method != self._table.method:
            self._table = self._table.with_method(plan.method)
        return self._table.checkpoint(rows.design)

    def _split(
        self, data: Labelled, rows: Rows, X_val: Features, y_val: Target, weights_val: Weights
    ) -> tuple[Integers, Rows | None]:
        """Return the positions to train on, and the rows to validate on if any are needed."""
        if X_val is not None or y_val is not None or weights_val is not None:
            given = self._read_labelled(X_val, y_val, weights_val)
            return rows.weighty(), Rows.read(self._schema, *given, self._n_threads())
        chosen = rows.weighty()
        if not self._holds_out(len(chosen)):
            return chosen, None
        seed, stratify = self._history.seed, self.head_.stratifies
        chosen, held_out = split_rows(data, self.validation_fraction, seed, stratify)
        return chosen, rows.take(held_out)

    def _holds_out(self, n_rows: int) -> bool:
        calibrates = self.head_.calibrates and n_rows >= CALIBRATES_FROM
        return self.early_stopping or self.head_.tunes_thresholds or calibrates

    def _validate(self, rows: Rows) -> tuple[float, HeldOut]:
        raw = self._multiply(rows.design)
        if not np.isfinite(raw).all():
            refuse_non_finite(rows.design, self._schema)
        raw = rows.with_offset(raw, self.head_)
        loss = self.head_.mean_loss(rows.targets, raw, rows.weights)
        return loss, HeldOut(rows.targets, raw, rows.weights)

    def _run_passes(self, course: Course, is_warm: bool, feedback: Feedback) -> None:
        """Make the passes of a fit. With held-out rows, end on the best of them."""
        losses: list[float] = []
        with feedback.steps(self.max_iter, "pass") as progress:
            for n_done in range(self.max_iter):
                course.run_pass(is_warm or n_done > 0)
                publish = partial(OnlineModel._detach, n_iter=n_done + 1)
                if course.validate is None:
                    if progress.step(publish, progressive_loss=self.progressive_loss_):
                        break
                    continue
                loss, held_out = course.validate()
                losses.append(loss)
                progress.step(publish, validation_loss=loss)
                if np.argmin(losses) == n_done:
                    best = course.checkpoint(), self._history, held_out
                if progress.is_stopped or _has_stalled(losses, self.n_iter_no_change, self.tol):
                    break
        self.n_iter_, self.validation_score_ = n_done + 1, -np.array(losses)
        if course.validate is None:
            if self.head_.calibrates:
                self._calibrate_progressively()
            return
        restore, self._history, held_out = best
        restore()
        if self.head_.needs_held_out:
            self.head_.learn_held_out(held_out.targets, held_out.raw, held_out.weights)
        if self.head_.calibrates:  # a stream may follow
            recent = HeldOut.join([held_out], RECENT_ROWS)
            self._history = self._history._replace(recent=recent, n_unused=0)

    def _detach(self, n_iter: int) -> None:
        """Make a copy of the estimator independent of the fit that goes on."""
        self._table, self.n_iter_ = deepcopy(self._table), n_iter
        if self.head_.calibrates:
            self._calibrate_progressively()

    def _calibrate_progressively(self) -> None:
        """Calibrate on the recent progressive scores, whenever a tenth of them are new."""
        recent = self._history.recent
        if recent is not None and 10 * self._history.n_unused >= len(recent.raw):
            self.head_ = copy(self.head_)
            self.head_.learn_held_out(recent.targets, recent.raw, recent.weights)
            self._history = self._history._replace(n_unused=0)

    def _run_pass(self, plan: Plan, rows: Rows, chosen: Integers, is_repeat: bool) -> None:
        try:
            self._history = run_pass(self._table, self._history, plan, rows, chosen, is_repeat)
        except FloatingPointError:
            refuse_non_finite(rows.design, self._schema)
            raise self._diverged() from None

    def _diverged(self) -> ValueError:
        advice = (
            "X, y, the offset or the weights hold numbers too large for float32. Rescale them."
            if self.optimizer is None
            else "Lower the learning_rate, scale X and y, or leave optimizer=None."
        )
        return ValueError(f"Training diverged, and the model is unchanged. {advice}")


def _has_stalled(losses: list[float], patience: int, tol: float) -> bool:
    """Tell whether the last passes all failed to cut the best earlier loss by the share `tol`."""
    if len(losses) <= patience:
        return False
    best = min(losses[:-patience])
    return min(losses[-patience:]) >= best - tol * abs(best)
