"""What all estimators share. Nothing here knows an engine.

An engine subclasses `Estimator` with `fit` and `_raw_scores`, and mixes that with `Classifier`
and `Regressor`. Fitted state is replaced and never changed in place, so that a failed `fit` can
put the earlier state back.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config  # type: ignore[attr-defined]
from sklearn.base import BaseEstimator, clone
from sklearn.callback import CallbackSupportMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from .distributed import is_dask, over_partitions, per_partition
from .feedback import Feedback
from .files.pickles import reduce_model
from .heads import Head
from .heads.base import drop_single_axis
from .heads.labels import Labels
from .inputs import Labelled, Schema, Table, learn_schema, read_weights
from .parameters import Either, Flag, Instance, Integer, Rule, check_parameters
from .threads import count_threads
from .typing import Array, Features, File, Floats, Seed, Target, Weights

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


class Estimator(CallbackSupportMixin, BaseEstimator):
    """Reads data for an engine, and turns its raw scores into answers through the head."""

    loss: str
    head: Head | None
    offset_column: str | int | None
    n_jobs: int | None
    random_state: Seed
    verbose: int
    warm_start: bool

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

    @per_partition
    def predict(self, X: Features) -> Any:
        """Predict the target.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.

        Returns
        -------
        ndarray, sparse matrix or list
            One prediction per row, in the form that y had.
        """
        return self._predictions(self._predict_raw(X))

    @per_partition
    def predict_raw(self, X: Features) -> Floats:
        """Return the scores before the link, with the offset added.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        return self._public_raw(self._predict_raw(X))

    @over_partitions
    def evaluate(self, X: Features, y: Target, sample_weight: Weights = None) -> dict[str, float]:
        """Compute the head's metrics.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.
        y : array-like
            Their targets, in any form that `fit` takes.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights. Class weights are not applied.

        Returns
        -------
        dict
            "loss" is the weighted mean loss, and the other keys depend on the head.
        """
        raw = self._predict_raw(X)
        targets = self._encode(self._read_y(y), len(raw))
        return self.head_.evaluate(targets, raw, read_weights(sample_weight, len(raw)))

    def save(self, path: File) -> None:
        """Write the fitted estimator to one file, which `headwood.load` opens in any later release.

        Parameters
        ----------
        path : str, path-like or binary file
            Exactly the file to write. An old one at a path is replaced atomically.

        Raises
        ------
        TypeError
            If a parameter or label is something that only pickle can hold, such as a function.
        """
        from .files.saving import save_model  # which imports every engine

        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        save_model(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_model(self)

    def __copy__(self) -> Self:
        """Share the attributes, where `copy` would otherwise rebuild them through `__reduce__`."""
        twin = object.__new__(type(self))
        vars(twin).update(self.__getstate__())  # type: ignore[no-untyped-call]
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "head_")

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    # What an engine defines.

    def _raw_scores(self, table: Table) -> Floats:
        """Return a new array of shape (n_rows, n_outputs), without the offset."""
        raise NotImplementedError

    # What an engine's `fit` calls.

    @contextmanager
    def _fitting(self, X: Features, y: Target, sample_weight: Weights) -> Iterator[Feedback]:
        """Bracket the body of a `fit` that has the decorator `with_callbacks`."""
        context = self._init_callback_context(max_subtasks=None)  # type: ignore[no-untyped-call]
        # While metadata is routed, scikit-learn refuses any that no callback has requested.
        is_withheld = sample_weight is None or get_config()["enable_metadata_routing"]
        metadata = {} if is_withheld else {"sample_weight": sample_weight}
        data = {"X": X, "y": y, "metadata": metadata}
        with self._all_or_nothing():
            context.call_on_fit_task_begin(estimator=self, **data)
            yield Feedback(self.verbose, self, context, data)
            context.call_on_fit_task_end(estimator=self, reconstruction_attributes={}, **data)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Put the estimator's attributes back if the block raises, or is interrupted."""
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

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

    def _n_threads(self) -> int:
        return count_threads(self.n_jobs)

    def _seed(self) -> int:
        """Draw a 32-bit seed from `random_state`."""
        if isinstance(self.random_state, Integral):
            # Scrambled, since the data may come from the same seed. A RandomState is slow to build.
            return (int(self.random_state) * 0x9E3779B1 + 0x7F4A7C15) % 2**32
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**32))
        return int(check_random_state(self.random_state).randint(2**32, dtype=np.uint32))

    # What an engine's staged prediction calls. Raw scores have shape (n_rows, n_outputs).

    def _read_table(self, X: Features) -> Table:
        """Read rows to predict."""
        try:
            schema = self._schema
        except AttributeError:
            raise self._not_fitted() from None
        return schema.read(X)

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _predict_raw(self, X: Features) -> Floats:
        table = self._read_table(X)
        if not table.n_rows:
            return np.empty((0, self.head_.n_outputs_))
        raw = self._raw_scores(table)
        if table.offset is None:
            return raw
        return raw + table.offset[:, np.newaxis] * self.head_.offset_mask

    def _predictions(self, raw: Floats) -> Any:
        return self.head_.predict(drop_single_axis(raw))

    def _public_raw(self, raw: Floats) -> Floats:
        return drop_single_axis(raw)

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
