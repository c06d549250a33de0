"""What all regressors share."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .base import Estimator
from .distributed import over_partitions, per_partition
from .heads import DistributionHead, Head, RegressionHead, TweedieHead
from .heads.base import as_columns, read_finite
from .heads.calibration import USUAL_COVERAGE, CalibratedHead
from .heads.classification import ClassificationHead
from .heads.distributions.batch import Batch
from .heads.metrics import r_squared
from .heads.regression import RULES as REGRESSION_RULES
from .heads.regression import TWEEDIE_POWERS
from .heads.statistics import weighted_mean
from .inputs import read_weights
from .inputs.columns import read_floats
from .parameters import Number, Rule
from .reading import check_length
from .typing import Features, Floats, Target, Weights

Method = TypeVar("Method", bound=Callable[..., Any])

COVERAGE = Number(0, 1, open_low=True, open_high=True)


def needs_head(is_suited: Callable[[Any], bool], wanted: str) -> Callable[[Method], Method]:
    """Hide a method from `hasattr` unless the head suits it."""

    def check(estimator: Any) -> bool:
        if not is_suited(getattr(estimator, "head_", estimator.head)):
            raise AttributeError(f"This needs {wanted}.")
        return True

    return cast(Callable[[Method], Method], available_if(check))


class Regressor(RegressorMixin, Estimator):
    """An estimator of one or several numbers per row."""

    quantile: float | None
    huber_delta: float | str

    _default_loss = "squared_error"
    _head_parameters = ("loss", "quantile", "huber_delta")
    _task_rules: ClassVar[Mapping[str, Rule]] = REGRESSION_RULES

    @needs_head(lambda head: isinstance(head, DistributionHead), "a head such as NormalHead()")
    @per_partition
    def predict_dist(self, X: Features, *, trials: Target = 1) -> Batch:
        """Predict a distribution for each row.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.
        trials : int or array-like of shape (n_rows,), default=1
            For the binomial and Dirichlet-multinomial heads.

        Returns
        -------
        object
            All the distributions, with SciPy's methods: `mean`, `var`, `std`, `logpdf` or `logpmf`,
            `rvs`, `mode`, `entropy` and, for one column, `cdf` and `ppf`. `params` has the
            parameters.
        """
        raw = self._predict_raw(X)
        head = cast(DistributionHead, self.head_)
        return head.distribution(raw, _read_trials(head, trials, len(raw)))

    @needs_head(
        lambda head: getattr(head, "has_intervals", False),
        "a head with intervals, such as QuantileHead() or NormalHead()",
    )
    @per_partition
    def predict_interval(
        self, X: Features, coverage: float = USUAL_COVERAGE, *, trials: Target = 1
    ) -> Floats:
        """Predict intervals that hold the given share of new targets.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.
        coverage : float, default=0.9
            Strictly between 0 and 1. It holds on average over rows like those of `fit`.
        trials : int or array-like of shape (n_rows,), default=1
            For the binomial head, whose intervals count successes.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, n_columns, 2)
            The lower and the upper ends, which both belong to the interval.
        """
        check_coverage(coverage)
        raw = self._predict_raw(X)
        head = cast(CalibratedHead, self.head_)
        return head.interval(raw, float(coverage), _read_trials(head, trials, len(raw)))

    @over_partitions
    def score(self, X: Features, y: Target, sample_weight: Weights = None) -> float:
        """Return the R² of `predict`: of the median for quantiles, and of the shares for counts.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.
        y : array-like
            Their targets.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights.

        Returns
        -------
        float
        """
        head = getattr(self, "head_", None)
        if isinstance(head, CalibratedHead):
            raw = self._predict_raw(X)
            targets = self._encode(self._read_y(y), len(raw))
            return head.errors(targets, raw, read_weights(sample_weight, len(raw)))["r2"]
        # Any finite y can be scored, even one that the loss would refuse.
        predicted, actual = as_columns(self.predict(X)), read_finite(self._read_y(y))
        check_length(actual, len(predicted))
        if (actual := as_columns(actual)).shape != predicted.shape:
            raise ValueError(f"y has shape {actual.shape}, but predictions have {predicted.shape}.")
        weights, errors = read_weights(sample_weight, len(actual)), predicted - actual
        return r_squared(actual, weighted_mean(np.square(errors, out=errors), weights), weights)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        loss = getattr(self.head, "loss", self.loss)
        has_log_link = isinstance(loss, str) and loss in TWEEDIE_POWERS
        tags.target_tags.positive_only = has_log_link or isinstance(self.head, TweedieHead)
        if isinstance(self.head, CalibratedHead):
            tags.target_tags.positive_only = self.head.positive_only
            tags.target_tags.multi_output = self.head.has_several_columns
            tags.target_tags.single_output = not self.head.has_several_columns
        return tags

    def _read_y(self, y: Target) -> Target:
        y = super()._read_y(y)
        takes_numbers = self.head is None or isinstance(self.head, CalibratedHead)
        return read_floats(y, "y") if takes_numbers else y

    def _choose_head(self, y: Target, weights: Floats | None) -> Head:
        return RegressionHead(self.loss, quantile=self.quantile, huber_delta=self.huber_delta)

    def _fit_head(self, y: Target, weights: Floats | None) -> None:
        if isinstance(self.head_, ClassificationHead):
            raise TypeError(f"head={self.head!r} predicts classes. Use a classifier.")
        self.head_.fit(y, weights)


def check_coverage(coverage: float) -> None:
    """Refuse a coverage that is not a probability."""
    if not COVERAGE.accepts(coverage):
        raise ValueError(f"coverage must be {COVERAGE.describe()}, got {coverage!r}.")


def _read_trials(head: Head, trials: Target, n_rows: int) -> Floats:
    counts = read_floats(trials, "trials")
    if counts.shape not in ((), (1,), (n_rows,)):
        raise ValueError(f"trials must be one number or {n_rows}, got shape {counts.shape}.")
    if not ((counts >= 0) & (counts < 2**53) & (counts == np.floor(counts))).all():
        raise ValueError(f"trials must be whole numbers of 0 or more, got {trials!r}.")
    if not getattr(head, "takes_trials", False) and (counts != 1).any():
        raise ValueError(f"{type(head).__name__} has no trials.")
    return counts
