"""Bayesian linear and Poisson regression."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._core.losses import Loss, SquaredError, Tweedie
from ..heads import Head
from ..heads.base import drop_single_axis
from ..heads.regression import NumericHead
from ..regressor import Regressor, check_coverage
from ..typing import Features, Floats, Integers, Seed
from .base import BayesianModel
from .fitting import Draws, Sampler
from .predictive import central_interval, count_interval, fewer_draws, noise_multiple
from .scoring import Scoring


class BayesianLinearRegressor(Regressor, BayesianModel):
    """Linear or Poisson regression that keeps draws from the posterior, and averages over them.

    Neither the columns nor the target need scaling. Several targets have a posterior each.

    Parameters
    ----------
    loss : {"squared_error", "poisson"}, default="squared_error"
        The squared error stands for normal noise of unknown deviation, whose prior is exponential
        with the deviation of y for its mean.
    head : Head, optional
        A head from `headwood.heads`, in place of `loss`.
    sampler : "auto", MetropolisHastings, SGLD or VariationalSGD, default="auto"
        "auto" is exact sampling by `MetropolisHastings`, or `SGLD` from 250,000 rows if there
        are 1,000 for each coefficient. The squared error is always sampled exactly.
    prior_scale : "auto", float or array-like of shape (n_coefficients,), default="auto"
        The deviation of each coefficient's normal prior, whose mean is zero. "auto" is
        ``min(2.5, 5 / sqrt(n_features))`` for a level of a category, and that over the column's
        deviation for a number. Under the squared error it is multiplied by the deviation of y.
        From 30 levels, a category's is lowered to fit how far its levels differ.
    fit_intercept : bool, default=True
        Whether to fit an intercept. Its prior is flat.
    n_chains : int, default=4
    n_draws : int, default=1000
        The draws that are kept from each chain. The time to predict grows with their total.
    offset_column : str or int, optional
        A column of X that is added to the raw score, with a coefficient of 1.
    warm_start : bool, default=False
        Whether to keep the columns' levels, and to seek the mode from the last posterior mean.
    n_jobs : int, optional
        The most threads to use. By default, all that are available.
    random_state : int, RandomState or Generator, optional
        A fit repeats exactly for a seed and a number of threads.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    coef_ : ndarray of shape (n_coefficients,) or (n_targets, n_coefficients)
        The posterior mean.
    intercept_ : float or ndarray of shape (n_targets,)
    coef_samples_ : ndarray of shape (n_chains, n_draws, ...)
        Each draw is shaped like `coef_`.
    intercept_samples_ : ndarray of shape (n_chains, n_draws) or (n_chains, n_draws, n_targets)
    noise_samples_ : ndarray shaped like `intercept_samples_`, or None
        Draws of the noise's deviation, under the squared error.
    r_hat_, ess_ : ndarray, shaped like `coef_`
        Each coefficient's split R-hat and effective sample size. A `ConvergenceWarning` is given
        if one of them, or an intercept's, is above 1.05 or below 100.
    coef_names_ : ndarray of shape (n_coefficients,)
        One name per column of numbers, and one per level of a categorical column.
    sampler_ : MetropolisHastings, SGLD or VariationalSGD
    head_ : Head

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [1.1, 2.9, 5.0, 7.1, 8.9, 11.0]
    >>> model = BayesianLinearRegressor(random_state=0).fit(X, y)
    >>> model.coef_.round(1).tolist(), model.predict_interval([[6]]).round().tolist()
    ([2.0], [[13.0, 13.0]])
    """

    # Regressors share these, but only losses that are refused here would read them.
    quantile = 0.5
    huber_delta = "auto"

    noise_samples_: Floats | None

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        head: Head | None = None,
        sampler: str | Sampler = "auto",
        prior_scale: ArrayLike = "auto",
        fit_intercept: bool = True,
        n_chains: int = 4,
        n_draws: int = 1000,
        offset_column: str | int | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.head = head
        self.sampler = sampler
        self.prior_scale = prior_scale
        self.fit_intercept = fit_intercept
        self.n_chains = n_chains
        self.n_draws = n_draws
        self.offset_column = offset_column
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict_interval(  # type: ignore[override]
        self, X: Features, coverage: float = 0.9, *, noise: bool = True
    ) -> Floats:
        """Predict equal-tailed posterior intervals for new targets.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.
        coverage : float, default=0.9
            Strictly between 0 and 1. Counts include both ends, and so are covered more often.
        noise : bool, default=True
            If False, the interval is for the target's expected value.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, n_targets, 2)
        """
        check_coverage(coverage)

        def of_means(scores: Floats) -> Floats:
            return np.asarray(self.head_.predict(central_interval(scores, coverage)))

        if not noise:
            ends = self._scoring(X).summarise(of_means)
        elif (samples := getattr(self, "noise_samples_", None)) is None:
            ends = self._scoring(X).summarise(partial(count_interval, coverage=coverage))
        else:
            ends = self._normal_interval(X, samples.reshape(-1, self.head_.n_outputs_), coverage)
        return drop_single_axis(ends)

    def _normal_interval(self, X: Features, noise: Floats, coverage: float) -> Floats:
        """Give the error the shape of the noise, which is exact if the prior is conjugate."""
        multiples = np.array([noise_multiple(draws, coverage) for draws in noise.T])
        unit = noise.mean(axis=0)  # keeps squares within range
        variance = np.mean((noise / unit) ** 2, axis=0)

        def summary(scores: Floats) -> Floats:
            means = scores.mean(axis=-1)
            scores -= means[..., np.newaxis]
            scores /= unit[:, np.newaxis]
            spread = np.sqrt(variance + np.vecdot(scores, scores) / scores.shape[-1])
            reach = multiples * unit * spread
            return np.stack([means - reach, means + reach], axis=-1)

        design, (coef, intercept) = self._design(self._read_table(X)), self._pooled_draws()
        if min(design.shape[0], len(coef)) > 8 * (design.shape[1] + 1):  # which repays the work
            coef, intercept = fewer_draws(coef, intercept)
        return Scoring(design, coef, intercept, self._n_threads()).summarise(summary)

    def _predict_raw(self, X: Features) -> Floats:
        """Return the scores that the head's link turns into the posterior mean prediction."""
        if getattr(self, "noise_samples_", None) is None:
            return self._scoring(X).link_of_mean("exp")
        return super()._predict_raw(X)

    def _likelihood(self) -> Loss:
        loss = self.head_.compiled_loss() if isinstance(self.head_, NumericHead) else None
        if isinstance(loss, SquaredError) or (isinstance(loss, Tweedie) and loss.power == 1):
            return loss
        raise ValueError(
            f"{type(self).__name__} has a likelihood only for loss='squared_error' and "
            f"loss='poisson', not for {self.head_!r}. BoostedTreesRegressor can fit it."
        )

    def _publish(self, draws: list[Draws], columns: Integers) -> None:
        super()._publish(draws, columns)
        noise = [part.noise for part in draws if part.noise is not None]
        self.noise_samples_ = self._shaped(np.concatenate(noise, axis=2)) if noise else None

    def _other_draws(self) -> Floats:
        if self.noise_samples_ is None:
            return self.intercept_samples_
        return np.dstack([self.intercept_samples_, self.noise_samples_])

    def _shaped(self, draws: Floats) -> Floats:
        return draws[:, :, 0] if draws.shape[2] == 1 else draws
