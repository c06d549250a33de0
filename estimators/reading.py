"""How an estimator learns what X and y mean, and reads later rows in the same way."""

from collections.abc import Mapping
from copy import copy
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

from .distributed import is_dask
from .heads import Head
from .heads.labels import Labels
from .inputs import Labelled, Schema, Table, learn_schema, read_weights
from .parameters import Either, Flag, Instance, Integer, Rule, check_parameters
from .typing import Array, Features, Floats, Target, Weights

MAX_THREADS = 4096  # each gets scratch memory
SHARED_RULES: dict[str, Rule] = {
    "head": Instance(Head, also=(None,)),
    "offset_column": Either(Integer(), Instance(str, also=(None,))),
    "n_jobs": Either(Integer(1, MAX_THREADS), Integer(None, -1, also=(None,))),
    "random_state": Either(
        Integer(0, 2**32 - 1), Instance(np.random.RandomState, np.random.Generator, also=(None,))
    ),
    "verbose": Integer(0, None, also=(True, False)),
    "warm_start": Flag(),
}


class Reading(BaseEstimator):
    """The part of `Estimator` that owns the schema, for X, and the head, for y."""

    loss: str
    head: Head | None
    offset_column: str | int | None

    head_: Head
    n_features_in_: int
    feature_names_in_: Array
    _schema: Schema
    _n_targets: int | None

    _default_loss: ClassVar[str]
    _head_parameters: ClassVar[tuple[str, ...]]
    _task_rules: ClassVar[Mapping[str, Rule]]
    # True in engines that use only the order of a column's values; see `learn_schema`.
    _shifts_large_integers: ClassVar[bool] = False

    # What engines call.

    def _read_training(
        self,
        X: Features,
        y: Target,
        sample_weight: Weights,
        *,
        categorical_features: Any = "from_dtype",
        keep: bool = False,
    ) -> Labelled:
        """Check the shared parameters, learn the schema and the head, and read the rows.

        With `keep`, as in a warm start, the rows must suit the schema and head already fitted.
        """
        if is_dask(X):
            raise TypeError(
                f"This fit of {type(self).__name__} needs X in memory, and got a Dask collection. "
                "Pass X.compute()."
            )
        self._check_shared_parameters()
        y = self._read_y(y)
        table = self._reread(X) if keep else self._learn_x(X, categorical_features, sample_weight)
        weights = read_weights(sample_weight, table.n_rows)
        check_length(y, table.n_rows)
        if keep:
            self._keep_head(y, weights)
        else:
            self._learn_y(y, weights)
        targets = self._encode(y, table.n_rows)
        self._n_targets = targets.shape[1]
        return Labelled(table, targets, self._training_weights(y, weights))

    def _read_labelled(self, X: Features, y: Target, sample_weight: Weights) -> Labelled:
        """Read validation rows under the fitted schema and head."""
        if X is None or y is None:
            raise ValueError("X_val and y_val must be passed together.")
        try:
            table, y = self._schema.read(X), self._read_y(y)
            targets = self._encode(y, table.n_rows)
            weights = read_weights(sample_weight, table.n_rows)
            return Labelled(table, targets, self._validation_weights(y, weights))
        except ValueError as error:
            raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error

    def _read_table(self, X: Features) -> Table:
        """Read rows to predict."""
        try:
            schema = self._schema
        except AttributeError:
            raise self._not_fitted() from None
        return schema.read(X)

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    # The steps of reading, some of which classifiers and regressors take differently.

    def _check_shared_parameters(self) -> None:
        check_parameters(self, {**SHARED_RULES, **self._task_rules})
        if self.head is not None and self.loss != self._default_loss:
            raise ValueError(
                f"Both head={self.head!r} and loss={self.loss!r} are set. "
                "Set the loss on the head, or leave head=None."
            )

    def _learn_x(self, X: Features, categorical_features: Any, sample_weight: Weights) -> Table:
        options = self._schema_options(categorical_features)
        schema, table = learn_schema(X, sample_weight=sample_weight, **options)
        self._adopt_schema(schema)
        return table

    def _schema_options(self, categorical_features: Any) -> dict[str, Any]:
        return {
            "offset_column": self.offset_column,
            "categorical_features": categorical_features,
            "shift_large_integers": self._shifts_large_integers,
        }

    def _adopt_schema(self, schema: Schema) -> None:
        self._schema, self.n_features_in_ = schema, schema.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def _learn_y(self, y: Target, weights: Floats | None, **head_parameters: object) -> None:
        self.head_ = self._choose_head(y, weights) if self.head is None else clone(self.head)
        if head_parameters:
            self.head_.set_params(**head_parameters)
        self._fitted_settings = self._head_settings()
        self._n_targets = None  # known once y is encoded
        self._fit_head(y, weights)

    def _reread(self, X: Features) -> Table:
        self._check_same_offset()
        return self._schema.read(X)

    def _check_same_offset(self) -> None:
        if not self._schema.has_offset(self.offset_column):
            raise ValueError("offset_column cannot change in a warm start. Set warm_start=False.")

    def _read_y(self, y: Target) -> Target:
        self._require_y(y)
        return y

    def _require_y(self, y: Target) -> None:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")

    def _encode(self, y: Target, n_rows: int) -> Floats:
        targets = self.head_.targets(y)
        check_length(targets, n_rows)
        if self._n_targets not in (None, targets.shape[1]):
            raise ValueError(f"y has {targets.shape[1]} columns, but had {self._n_targets} at fit.")
        return targets

    def _choose_head(self, y: Target, weights: Floats | None) -> Head:
        raise NotImplementedError

    def _fit_head(self, y: Target, weights: Floats | None) -> None:
        self.head_.fit(y, weights)

    def _keep_head(self, y: Target, weights: Floats | None) -> None:
        self._check_same_head()
        self.head_ = copy(self.head_)  # the engine may tune its thresholds, and then fail

    def _check_same_head(self) -> None:
        if (settings := self._head_settings()) != self._fitted_settings:
            raise ValueError(
                f"A warm start cannot change the loss or head, from {self._fitted_settings} to "
                f"{settings}. Set warm_start=False."
            )

    def _head_settings(self) -> dict[str, object]:
        """Return the plain parameters that decide what the raw scores mean."""
        if self.head is None:
            return {name: getattr(self, name) for name in self._head_parameters}
        parameters = self.head.get_params().items()  # type: ignore[no-untyped-call]
        plain = {name: np.asarray(value).tolist() for name, value in parameters if _is_plain(value)}
        return {"head": type(self.head).__name__, **plain}

    def _training_weights(self, y: Target, weights: Floats | None) -> Floats | None:
        return weights

    def _validation_weights(self, y: Target, weights: Floats | None) -> Floats | None:
        return weights


def _is_plain(value: object) -> bool:
    """Tell whether a parameter is a constant or a flat sequence of numbers."""
    if isinstance(value, list | tuple):
        return all(isinstance(item, Real) for item in value)
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "iuf"
    return isinstance(value, str | Real | None)


def check_length(y: Target, n_rows: int) -> None:
    shape = (len(y),) if isinstance(y, Labels | list | tuple) else np.shape(y)
    if shape[:1] != (n_rows,):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: X has {n_rows} rows, "
            f"and y has shape {shape}."
        )
    if not n_rows:
        raise ValueError("X and y have 0 samples, while a minimum of 1 is required.")
