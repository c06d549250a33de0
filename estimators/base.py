"""What all estimators share. Nothing here knows an engine.

An engine subclasses `Estimator` with `fit` and `_raw_scores`, and mixes that with `Classifier`
and `Regressor`. Fitted state is replaced and never changed in place, so that a failed `fit` can
put the earlier state back.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config  # type: ignore[attr-defined]
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags, check_random_state

from .distributed import over_partitions, per_partition
from .feedback import Feedback
from .files.pickles import reduce_model
from .heads.base import drop_single_axis
from .inputs import Table, read_weights
from .reading import Reading
from .threads import count_threads
from .typing import Features, File, Floats, Seed, Target, Weights


class Estimator(CallbackSupportMixin, Reading):
    """Runs an engine's fit, and turns its raw scores into answers through the head."""

    n_jobs: int | None
    random_state: Seed
    verbose: int
    warm_start: bool

    _callback_count = 0  # which scikit-learn has no public way to tell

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
        from .files.saving import save_model  # whose checks know this class

        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        save_model(self, path)

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Replace the scikit-learn callbacks that hear of each fit and iteration."""
        super().set_callbacks(*callbacks)  # type: ignore[no-untyped-call]
        self._callback_count = len(callbacks)
        return self

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()  # type: ignore[no-untyped-call]
        if self._callback_count:
            twin._callback_count = self._callback_count
        return twin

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
        if not self._callback_count:  # a context per iteration would slow small fits
            with self._all_or_nothing():
                yield Feedback(self.verbose)
            return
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
