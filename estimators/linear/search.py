"""Linear estimators that choose their L2 penalty by cross-validation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils import _safe_indexing, indexable

from ..classifier import Classifier
from ..distributed import is_dask
from ..feedback import Feedback, Progress
from ..heads import Head
from ..inputs import Labelled, read_weights
from ..parameters import Instance, Integer, ParameterError, check_parameters
from ..regressor import Regressor
from ..scoring import scorer
from ..typing import Features, Floats, Integers, Seed, Target, Weights
from .base import LinearModel, warn_if_unsolved
from .problem import Problem, Watcher, check_finite

Scorer: TypeAlias = Callable[..., float]

NAMED_SCORING = {"scoring": Instance(str, also=(None,))}


@dataclass(frozen=True)
class _Scored:
    """Stands in for held-out rows whose raw scores are known, so that X need not be copied."""

    raw: Floats


class _SDCACV(LinearModel):
    l2_regularizations: int | Sequence[float] | Floats
    cv: Any
    scoring: str | Scorer | None

    l2_regularization_: float
    l2_regularizations_: Floats
    scores_: Floats

    warm_start = False

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(
        self, X: Features, y: Target, sample_weight: Weights = None, *, groups: Any = None
    ) -> Self:
        """Choose the penalty, and fit the model with it.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Finite numbers and categories. A CSR or C-ordered float array is not copied.
        y : array-like
            The targets, in any form that the head takes.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of two counts as the row twice, and a weight of zero as no row.
            Held-out rows are scored with their weights too.
        groups : array-like of shape (n_rows,), optional
            Passed to the splitter.

        Returns
        -------
        self
        """
        with self._fitting(X, y, sample_weight) as feedback:
            check_parameters(self, self._rules)
            if not callable(self.scoring):
                check_parameters(self, NAMED_SCORING)
            self.l2_regularizations_ = path = _read_path(self.l2_regularizations)
            if is_dask(X):
                self._fit_on_cluster(X, y, sample_weight, groups, feedback)
                return self
            data = self._read_training(X, y, sample_weight)
            weights = read_weights(sample_weight, len(data.targets))
            with self._training(data, path[0], keeps_dual=True) as problem:
                folds, scores = list(self._folds(data, groups)), []
                with feedback.unwatched().steps(len(folds) * len(path), "fit") as progress:
                    for train, test in folds:
                        judge = self._judge(problem, test, X, y, weights)
                        scores.append(self._walk(problem.rows(train), judge, progress))
                self.scores_ = np.array(scores)
                self.l2_regularization_ = l2 = float(path[_best(self.scores_)])
                self._fit_problem(data, replace(problem, l2=l2, keeps_dual=False), feedback)
        return self

    def _fit_on_cluster(
        self, X: Features, y: Target, weights: Weights, groups: Any, feedback: Feedback
    ) -> None:
        """Do as `fit` does, with folds that each worker draws at random from its own rows."""
        from .remote import on_cluster

        if not Integer(2).accepts(self.cv) or groups is not None or self.scoring != "loss":
            raise ValueError(
                "On a Dask collection, cv must be a number of folds above 1 and scoring must be "
                "'loss', with no groups: splitters and scorers need all the rows in one place."
            )
        path, n_folds = self.l2_regularizations_, int(self.cv)

        def walk(fold: int, problem: Any) -> list[float]:
            train, test = remote.fold(problem, fold, n_folds)
            return self._walk(train, lambda found: -remote.mean_loss(test, found), progress)

        with on_cluster(self, X, y, weights) as remote:
            with feedback.unwatched().steps(n_folds * len(path), "fit") as progress:
                self.scores_ = np.array([remote.attempt(partial(walk, k)) for k in range(n_folds)])
            self.l2_regularization_ = float(path[_best(self.scores_)])
            remote.fit(self.l2_regularization_, feedback)

    def _folds(self, data: Labelled, groups: Any) -> Iterator[tuple[Integers, Integers]]:
        """Yield each fold's training and test rows, without those of weight zero."""
        from sklearn.model_selection import check_cv  # slow to import, and only a search needs it

        targets, rows = data.targets, np.arange(len(data.targets))
        y = targets[:, 0] if targets.shape[1] == 1 else targets
        if self.head_.stratifies and y.ndim == 2:
            y = y.argmax(axis=1)
        splitter = check_cv(self.cv, y, classifier=self.head_.stratifies)
        for split in splitter.split(rows[:, np.newaxis], y, groups):
            train, test = (rows[side] for side in split)
            if data.weights is not None:
                train, test = train[data.weights[train] > 0], test[data.weights[test] > 0]
            if len(train) and len(test):
                yield train, test

    def _walk(
        self, problem: Problem, judge: Callable[[Floats], float], progress: Progress
    ) -> list[float]:
        """Fit and score each penalty on one fold."""
        found, results = None, []
        for l2 in self.l2_regularizations_:
            problem = problem.with_l2(float(l2))
            found = self._solve(problem, Watcher(), found)
            warn_if_unsolved(problem, found)
            if callable(self.scoring):  # which may look at the coefficients
                self._publish(problem, found)
            results.append(judge(found.weights))
            progress.step(score=results[-1])
        return results

    def _judge(
        self, problem: Problem, test: Integers, X: Features, y: Target, weights: Floats | None
    ) -> Callable[[Floats], float]:
        """Return a function that scores weights on the held-out rows."""
        from sklearn.metrics import check_scoring, get_scorer_names  # slow to import

        held_out = problem.rows(test)
        weights = None if weights is None else weights[test]

        def raw(line_weights: Floats) -> Floats:
            return check_finite(held_out.raw_scores(line_weights))

        if self.scoring == "loss":
            return lambda found: -self.head_.mean_loss(held_out.y, raw(found), weights)
        is_ours = isinstance(self.scoring, str) and self.scoring not in get_scorer_names()
        score = scorer(str(self.scoring)) if is_ours else check_scoring(self, self.scoring)
        extra = {} if weights is None else {"sample_weight": weights}
        y_test = _take_rows(y, test)
        if callable(self.scoring):
            X_test = _take_rows(X, test)
            return lambda _: float(score(self, X_test, y_test, **extra))
        return lambda found: float(score(self, _Scored(raw(found)), y_test, **extra))

    def _predict_raw(self, X: Features) -> Floats:
        return X.raw if isinstance(X, _Scored) else super()._predict_raw(X)


def _read_path(values: Any) -> Floats:
    """Return the penalties to try, strongest first."""
    if isinstance(values, Integral) and not isinstance(values, bool) and int(values) > 0:
        return np.logspace(4, -4, int(values)) if int(values) > 1 else np.ones(1)
    path = np.asarray(values)
    is_list = path.ndim == 1 and path.size and path.dtype.kind in "iuf"
    if not is_list or not np.all(np.isfinite(path) & (path >= 0)):
        raise ParameterError(
            "The 'l2_regularizations' parameter must be a positive count, or a list of numbers "
            f">= 0, got {values!r}."
        )
    return np.unique(path)[::-1].astype(np.float64)


def _best(scores: Floats) -> int:
    """Return the best column. Folds on which the score is undefined have no say."""
    defined = scores[~np.isnan(scores).all(axis=1)] if len(scores) else scores
    if not len(defined):
        raise ValueError("No fold gave a score. Check cv, scoring and sample_weight.")
    return int(np.nan_to_num(defined.mean(axis=0), nan=-np.inf).argmax())


def _take_rows(data: Any, rows: Integers) -> Any:
    return _safe_indexing(indexable(data)[0], rows)


class SDCAClassifierCV(Classifier, _SDCACV):
    """`SDCAClassifier` with `l2_regularization` chosen by cross-validation.

    Each fold walks from the strongest penalty to the weakest, and starts each fit from the last
    one's solution. The best value is then fitted on all rows. Parameters and attributes that are
    not listed here are those of `SDCAClassifier`, which alone has `warm_start`.

    Parameters
    ----------
    l2_regularizations : int or sequence of float, default=10
        The values to try, or how many to spread evenly in logarithm from 1e4 to 1e-4.
    cv : int, splitter or iterable of (train, test) rows, default=5
        As in scikit-learn. A number of folds is stratified if rows have one class each.
    scoring : str, callable or None, default="loss"
        The name of a scikit-learn scorer, a key of `evaluate`, a scorer, or None for `score`.

    Attributes
    ----------
    l2_regularization_ : float
        The value with the best mean score; the strongest, if several tie.
    l2_regularizations_ : ndarray of shape (n_values,)
        The values tried, in decreasing order.
    scores_ : ndarray of shape (n_folds, n_values)
        Their scores. Greater is better, so losses are negated.
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        head: Head | None = None,
        l2_regularizations: int | Sequence[float] | Floats = 10,
        cv: Any = 5,
        scoring: str | Scorer | None = "loss",
        l1_regularization: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        offset_column: str | int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.head = head
        self.l2_regularizations = l2_regularizations
        self.cv = cv
        self.scoring = scoring
        self.l1_regularization = l1_regularization
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.offset_column = offset_column
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


class SDCARegressorCV(Regressor, _SDCACV):
    """`SDCARegressor` with `l2_regularization` chosen by cross-validation.

    Each fold walks from the strongest penalty to the weakest, and starts each fit from the last
    one's solution. The best value is then fitted on all rows. Parameters and attributes that are
    not listed here are those of `SDCARegressor`, which alone has `warm_start`.

    Parameters
    ----------
    l2_regularizations : int or sequence of float, default=10
        The values to try, or how many to spread evenly in logarithm from 1e4 to 1e-4.
    cv : int, splitter or iterable of (train, test) rows, default=5
        As in scikit-learn.
    scoring : str, callable or None, default="loss"
        The name of a scikit-learn scorer, a key of `evaluate`, a scorer, or None for `score`.

    Attributes
    ----------
    l2_regularization_ : float
        The value with the best mean score; the strongest, if several tie.
    l2_regularizations_ : ndarray of shape (n_values,)
        The values tried, in decreasing order.
    scores_ : ndarray of shape (n_folds, n_values)
        Their scores. Greater is better, so losses are negated.
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = 0.5,
        huber_delta: float | str = "auto",
        head: Head | None = None,
        l2_regularizations: int | Sequence[float] | Floats = 10,
        cv: Any = 5,
        scoring: str | Scorer | None = "loss",
        l1_regularization: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-4,
        max_iter: int = 1000,
        offset_column: str | int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.huber_delta = huber_delta
        self.head = head
        self.l2_regularizations = l2_regularizations
        self.cv = cv
        self.scoring = scoring
        self.l1_regularization = l1_regularization
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.offset_column = offset_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
