"""What the Bayesian classifier and regressor share."""

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.callback import with_callbacks
from sklearn.exceptions import ConvergenceWarning

from .._core.losses import Loss, Softmax, SquaredError
from ..contributions import linear_weights
from ..feedback import Feedback
from ..inputs import Labelled, Table
from ..inputs.columns import read_floats
from ..inputs.design import (
    Design,
    column_starts,
    design_matrix,
    offset_columns,
    refuse_non_finite,
)
from ..linear.problem import NotFiniteError
from ..mcmc import MetropolisHastings, effective_sample_size, split_r_hat
from ..mcmc.diagnostics import MIN_DRAWS
from ..optimizers import SGLD, VariationalSGD
from ..parameters import Either, Flag, Instance, Integer, Number, Rule, check_parameters
from ..published import PublishedWeights
from ..threads import single_threaded_blas
from ..typing import Features, Floats, Integers, Target, Weights
from .fitting import Draws, Model, Rows, Sampler
from .posterior import MAX_DENSE
from .run import Run
from .scoring import Scoring
from .standard import Prior, auto_prior

if TYPE_CHECKING:
    from ..export.columns import Columns
    from ..export.graph import Graph, Output, Value

MAX_KEPT = 1 << 27  # numbers in the draws, which is 1 GiB
MAX_R_HAT = 1.05
MIN_ESS = 100
TALL_ROWS = 250_000  # from here on, and with this many for each coefficient, "auto" is SGLD
TALL_ROWS_PER_COEFFICIENT = 1000


class BayesianModel(PublishedWeights):
    """Turns data into draws, and draws into fitted attributes and predictions."""

    sampler: str | Sampler
    prior_scale: ArrayLike
    fit_intercept: bool
    n_chains: int
    n_draws: int

    coef_samples_: Floats
    intercept_samples_: Floats
    r_hat_: Floats
    ess_: Floats
    sampler_: Sampler

    _rules: ClassVar[Mapping[str, Rule]] = {
        "sampler": Instance(MetropolisHastings, SGLD, VariationalSGD, also=("auto",)),
        "prior_scale": Either(
            Number(0, open_low=True, also=("auto",)), Instance(np.ndarray, list, tuple)
        ),
        "fit_intercept": Flag(),
        "n_chains": Integer(1, 1024),
        "n_draws": Integer(MIN_DRAWS),
    }

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Features, y: Target, sample_weight: Weights = None) -> Self:
        """Draw from the posterior.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Finite numbers and categories.
        y : array-like
            The targets, in any form that the head takes.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of two counts as the row twice, so the weights' sum is the amount of evidence.

        Returns
        -------
        self
        """
        with self._fitting(X, y, sample_weight) as feedback:
            check_parameters(self, self._rules)
            is_warm = bool(self.warm_start) and self.__sklearn_is_fitted__()
            data = self._read_training(X, y, sample_weight, keep=is_warm)
            model = self._model(data)
            with single_threaded_blas():
                draws = self._draw(model, self._rows(data), is_warm, feedback)
            self.sampler_ = model.sampler
            self._publish(draws, model.columns)
            self._diagnose()
        return self

    def predict_raw(self, X: Features) -> Floats:
        """Return the posterior mean of the scores before the link, with the offset added.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        return self._public_raw(PublishedWeights._predict_raw(self, X))

    # What the classifier and the regressor define.

    def _likelihood(self) -> Loss:
        """Return the head's loss, or refuse one that is no negative log likelihood."""
        raise NotImplementedError

    def _shaped(self, draws: Floats) -> Floats:
        """Give an array by chain, draw and output its public shape."""
        return draws

    def _other_draws(self) -> Floats:
        """Return what must have mixed beside the coefficients, by chain and draw."""
        return self.intercept_samples_

    # Fitting.

    def _model(self, data: Labelled) -> Model:
        loss, widths = self._likelihood(), np.diff(column_starts(self._schema))
        columns = np.delete(np.arange(widths.sum()), offset_columns(self._schema))
        n_outputs, per_output = data.targets.shape[1], len(columns) + bool(self.fit_intercept)
        n_joint = per_output * (n_outputs if isinstance(loss, Softmax) else 1)
        self._check_size(n_joint, per_output * n_outputs)
        n_rows = data.table.n_rows if data.weights is None else np.count_nonzero(data.weights)
        return Model(
            head=self.head_,
            loss=loss,
            columns=columns,
            prior=self._prior(np.arange(len(widths)).repeat(widths), columns),
            is_auto=isinstance(self.prior_scale, str),
            has_intercept=bool(self.fit_intercept),
            sampler=self._choose_sampler(loss, int(n_rows), n_joint),
            n_threads=self._n_threads(),
        )

    def _check_size(self, n_joint: int, n_all: int) -> None:
        if not n_joint:
            raise ValueError("There is nothing to draw: X has no feature, and fit_intercept=False.")
        if n_joint > MAX_DENSE and isinstance(self.sampler, SGLD | VariationalSGD):
            raise ValueError(
                f"{type(self.sampler).__name__} draws at most {MAX_DENSE} coefficients together, "
                f"but the columns of X, their levels and any classes make {n_joint}. Use "
                "sampler='auto'."
            )
        if (n_kept := int(self.n_chains) * int(self.n_draws) * n_all) > MAX_KEPT:
            raise ValueError(
                f"n_chains * n_draws * {n_all} coefficients is {n_kept} numbers, and the limit is "
                f"{MAX_KEPT}. Lower n_draws to {MAX_KEPT // (int(self.n_chains) * n_all)}, or use "
                "the SDCA estimators, which keep no draws."
            )

    def _prior(self, features: Integers, columns: Integers) -> Prior:
        """Return the prior of some `columns` of the design, given the feature of each of all."""
        if isinstance(self.prior_scale, str):
            n_features = self.n_features_in_ - len(offset_columns(self._schema))
            is_level = np.isin(features[columns], list(self._schema.levels))
            return auto_prior(is_level, features[columns], n_features)
        scales, n_coefficients = read_floats(self.prior_scale, "prior_scale"), len(features)
        is_positive = (np.isfinite(scales) & (scales > 0)).all()
        if scales.shape not in ((), (n_coefficients,)) or not is_positive:
            raise ValueError(
                f"prior_scale must be one positive number, or {n_coefficients} of them: one for "
                f"each of coef_names_. Got {self.prior_scale!r}."
            )
        return Prior(np.full(n_coefficients, scales)[columns], np.zeros(len(columns), dtype=bool))

    def _choose_sampler(self, loss: Loss, n_rows: int, n_joint: int) -> Sampler:
        if not isinstance(self.sampler, str):
            self.sampler.check()
            return copy(self.sampler)
        is_tall = n_rows >= max(TALL_ROWS, TALL_ROWS_PER_COEFFICIENT * n_joint)
        suits_batches = is_tall and n_joint <= MAX_DENSE and not isinstance(loss, SquaredError)
        return SGLD() if suits_batches else MetropolisHastings()

    def _rows(self, data: Labelled) -> Rows:
        table = data.table
        weights = np.ones(table.n_rows) if data.weights is None else data.weights
        offset = np.zeros(table.n_rows) if table.offset is None else table.offset
        return Rows(self._design(table), data.targets, weights, offset)

    def _draw(self, model: Model, rows: Rows, is_warm: bool, feedback: Feedback) -> list[Draws]:
        """Sample each output on its own, unless the loss couples them."""
        n_outputs = rows.y.shape[1]
        draws: list[Draws] = []
        width = n_outputs if isinstance(model.loss, Softmax) else 1
        # Trial moves may overflow, and are then rejected.
        with feedback.steps(None, "step") as progress, np.errstate(all="ignore"):
            random = np.random.default_rng(self._seed())

            def step(share: float | None, energy: Callable[[], float]) -> bool:
                share = share and (len(draws) + share) * width / n_outputs
                return progress.step(share=share, log_density=lambda: -energy())

            run = Run(int(self.n_chains), int(self.n_draws), random, step)
            for first in range(0, n_outputs, width):
                outputs, start = slice(first, first + width), None
                if is_warm:
                    coef, intercept = linear_weights(self)
                    start = coef[outputs, model.columns], intercept[outputs]
                try:
                    draws.append(model.draw(rows.known(outputs), run, start))
                except NotFiniteError:
                    raise ValueError(
                        "Sampling overflowed: X, y, the offset, the weights or prior_scale hold "
                        "numbers that are too large. Rescale them."
                    ) from None
        return draws

    def _publish(self, draws: list[Draws], columns: Integers) -> None:
        intercept = np.concatenate([part.intercept for part in draws], axis=2)
        coef = np.ones((*intercept.shape, column_starts(self._schema)[-1]))  # 1 for an offset
        for outputs, part in zip(np.split(coef, len(draws), axis=2), draws, strict=True):
            outputs[..., columns] = part.coef
        self.coef_samples_, self.intercept_samples_ = self._shaped(coef), self._shaped(intercept)
        self.coef_ = self.coef_samples_.mean(axis=(0, 1))
        mean = self.intercept_samples_.mean(axis=(0, 1))
        self.intercept_ = mean if np.ndim(mean) else float(mean)

    def _diagnose(self) -> None:
        self.r_hat_ = split_r_hat(self.coef_samples_)
        self.ess_ = effective_sample_size(self.coef_samples_)
        others = self._other_draws()
        r_hat = max(self.r_hat_.max(initial=0), split_r_hat(others).max())
        ess = min(self.ess_.min(initial=np.inf), effective_sample_size(others).min())
        if r_hat > MAX_R_HAT or ess < MIN_ESS:
            is_exact = isinstance(self.sampler_, MetropolisHastings)
            warnings.warn(
                f"The chains have not mixed: the largest split R-hat is {r_hat:.3f} and the least "
                f"effective sample size is {ess:.0f}, where at most {MAX_R_HAT} and at least "
                f"{MIN_ESS} are needed. Raise n_draws, or "
                f"{'lower prior_scale' if is_exact else 'use sampler=MetropolisHastings()'}.",
                ConvergenceWarning,
                stacklevel=3,
            )

    # Predicting.

    def _design(self, table: Table) -> Design:
        design = design_matrix(table, self._schema, self._n_threads())
        refuse_non_finite(design, self._schema)
        return design

    def _pooled_draws(self) -> tuple[Floats, Floats]:
        """Return the coefficients and the intercepts of all chains, by draw and output."""
        shape = (np.prod(self.coef_samples_.shape[:2]), self.head_.n_outputs_)
        coef = self.coef_samples_.reshape(*shape, self.coef_.shape[-1])
        return coef, self.intercept_samples_.reshape(shape)

    def _scoring(self, X: Features) -> Scoring:
        """Set rows before every draw. An offset is a column whose coefficient is always 1."""
        design = self._design(self._read_table(X))
        return Scoring(design, *self._pooled_draws(), self._n_threads())

    def _output_nodes(
        self, graph: "Graph", columns: "Columns", raw: "Value"
    ) -> dict[str, "Output"]:
        from .nodes import averaged_scores

        outputs, loss = super()._output_nodes(graph, columns, raw), self._likelihood()
        if isinstance(loss, SquaredError):
            return outputs
        averaged = averaged_scores(graph, columns, loss, *self._pooled_draws())
        return super()._output_nodes(graph, columns, averaged) | {"raw": outputs["raw"]}
