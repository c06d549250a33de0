"""Bayesian logistic regression."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.losses import Logistic, Loss, Softmax
from ..classifier import Classifier
from ..heads import Head, MultiClassHead
from ..heads.base import drop_single_axis
from ..heads.links import sigmoid
from ..regressor import check_coverage
from ..typing import Features, Floats, Seed
from .base import BayesianModel
from .fitting import Sampler
from .predictive import central_interval


class BayesianLinearClassifier(Classifier, BayesianModel):
    """Logistic regression that keeps draws from the posterior, and averages over them.

    It takes two classes, many classes (multinomial), or many labels per row. Columns need no
    scaling, and the classes may be separable.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
        The hinge losses are no likelihoods, and so have no posterior.
    head : Head, optional
        A head from `headwood.heads`, in place of `loss`.
    sampler : "auto", MetropolisHastings, SGLD or VariationalSGD, default="auto"
        "auto" is exact sampling by `MetropolisHastings`, or `SGLD` from 250,000 rows if there
        are 1,000 for each coefficient.
    prior_scale : "auto", float or array-like of shape (n_coefficients,), default="auto"
        The deviation of each coefficient's normal prior, whose mean is zero. "auto" is
        ``min(2.5, 5 / sqrt(n_features))`` for a level of a category, and that over the column's
        deviation for a number.
        From 30 levels, a category's is lowered to fit how far its levels differ.
    fit_intercept : bool, default=True
        Whether to fit an intercept. Its prior is flat.
    n_chains : int, default=4
    n_draws : int, default=1000
        The draws that are kept from each chain. The time to predict grows with their total.
    offset_column : str or int, optional
        A column of X that is added to the raw score, with a coefficient of 1.
    class_weight : dict or "balanced", optional
        Factors for the weights of each class's rows.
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
    coef_ : ndarray of shape (n_outputs, n_coefficients)
        The posterior mean. Two classes make one output.
    intercept_ : ndarray of shape (n_outputs,)
    coef_samples_ : ndarray of shape (n_chains, n_draws, n_outputs, n_coefficients)
    intercept_samples_ : ndarray of shape (n_chains, n_draws, n_outputs)
    classes_ : ndarray
    r_hat_, ess_ : ndarray, shaped like `coef_`
        Each coefficient's split R-hat and effective sample size. A `ConvergenceWarning` is given
        if one of them, or an intercept's, is above 1.05 or below 100.
    coef_names_ : ndarray of shape (n_coefficients,)
        One name per column of numbers, and one per level of a categorical column.
    sampler_ : MetropolisHastings, SGLD or VariationalSGD
    head_ : Head

    Examples
    --------
    >>> model = BayesianLinearClassifier(random_state=0).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> low, high = model.predict_interval([[2.5]])[0]
    >>> model.predict([[4.5]]).tolist(), bool(low < 0.2 and high > 0.8)
    ([1], True)
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        head: Head | None = None,
        sampler: str | Sampler = "auto",
        prior_scale: ArrayLike = "auto",
        fit_intercept: bool = True,
        n_chains: int = 4,
        n_draws: int = 1000,
        offset_column: str | int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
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
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def decision_function(self, X: Features) -> Floats:
        """Return the log odds of `predict_proba`, or its logarithm if there are many classes."""
        return self._public_raw(self._predict_raw(X))

    def predict_interval(self, X: Features, coverage: float = 0.9) -> Floats:
        """Predict equal-tailed posterior intervals for the probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.
        coverage : float, default=0.9
            Strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, n_outputs, 2)
            With two classes, the interval is for the probability of `classes_[1]`.
        """
        check_coverage(coverage)
        is_multinomial = self._is_multinomial()
        link = np.asarray if is_multinomial else sigmoid
        summary = partial(central_interval, coverage=coverage, link=link)
        return drop_single_axis(self._scoring(X).summarise(summary, as_chances=is_multinomial))

    def _predict_raw(self, X: Features) -> Floats:
        """Return the scores that the head's link turns into the posterior mean probabilities."""
        return self._scoring(X).link_of_mean("softmax" if self._is_multinomial() else "sigmoid")

    def _is_multinomial(self) -> bool:
        return isinstance(self.head_, MultiClassHead)

    def _likelihood(self) -> Loss:
        loss = self.head_.compiled_loss()
        if not isinstance(loss, Logistic | Softmax):
            raise ValueError(
                f"A posterior needs a likelihood, so {type(self).__name__} takes only the built-in "
                f"loss='log_loss', not {self.head_!r}. BoostedTreesClassifier can fit it."
            )
        if self.head_.tunes_thresholds:
            raise ValueError(
                f"{type(self).__name__} holds out no rows on which to tune threshold='f1'. "
                "Give the threshold as a number, or use SDCAClassifier."
            )
        return loss
