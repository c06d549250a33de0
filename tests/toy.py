"""The least engine that can stand on the base classes: damped Newton steps on a linear model."""

import numpy as np
from scipy.sparse import issparse

from headwood.base import Estimator
from headwood.classifier import Classifier
from headwood.regressor import Regressor

N_STEPS = 30


def dense(table):
    """Return the values of a table as one float64 matrix."""
    values = table.values
    if isinstance(values, list):
        return np.column_stack(values).astype(np.float64)
    return (values.toarray() if issparse(values) else values).astype(np.float64)


class Toy(Estimator):
    def fit(self, X, y, sample_weight=None, *, X_val=None, y_val=None):
        with self._all_or_nothing():
            resuming = self.warm_start and hasattr(self, "head_")
            self.data_ = data = self._read_training(X, y, sample_weight, keep=resuming)
            if X_val is not None or y_val is not None:
                self.held_out_ = self._read_labelled(X_val, y_val, None)
            self.baseline_ = self.head_.baseline(data.targets, data.weights, data.table.offset)
            self.coef_ = self._descend(*data)
            if self.head_.tunes_thresholds:
                self.head_.tune_thresholds(data.targets, self._raw_scores(data.table), data.weights)
        return self

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _descend(self, table, targets, weights):
        design = self._design(table)
        weighted = design.T if weights is None else design.T * weights
        coef = np.zeros((design.shape[1], self.head_.n_outputs_))
        start = self.baseline_ + (0 if table.offset is None else table.offset[:, None])
        inverse = np.linalg.inv(weighted @ design + np.eye(len(coef)))
        for _ in range(N_STEPS):
            gradient, hessian = self.head_.derivatives(targets, design @ coef + start)
            bound = max(1.0, hessian[weighted[-1] > 0].max())
            coef -= inverse @ (weighted @ gradient + coef) / bound
        return coef

    def _design(self, table):
        values = np.nan_to_num(dense(table))
        if self._schema.offset_position is not None:
            values[:, self._schema.offset_position] = 0
        return np.column_stack([values, np.ones(table.n_rows)])

    def _raw_scores(self, table):
        return self._design(table) @ self.coef_ + self.baseline_


class ToyClassifier(Classifier, Toy):
    def __init__(
        self,
        loss="log_loss",
        *,
        head=None,
        offset_column=None,
        class_weight=None,
        n_jobs=None,
        random_state=None,
        verbose=0,
        warm_start=False,
    ):
        self.loss = loss
        self.head = head
        self.offset_column = offset_column
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start


class ToyRegressor(Regressor, Toy):
    def __init__(
        self,
        loss="squared_error",
        *,
        quantile=None,
        huber_delta="auto",
        head=None,
        offset_column=None,
        n_jobs=None,
        random_state=None,
        verbose=0,
        warm_start=False,
    ):
        self.loss = loss
        self.quantile = quantile
        self.huber_delta = huber_delta
        self.head = head
        self.offset_column = offset_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
