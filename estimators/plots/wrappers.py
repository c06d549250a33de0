"""Reach the model inside searches and pipelines, which is where users tend to have it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..base import Estimator
from ..contributions import column_names
from ..typing import Features


class Unwrapped(NamedTuple):
    """A fitted model, the rows as they reach it, and the names of its columns."""

    model: Any
    X: Features
    names: Sequence[str]


def unwrap(estimator: Any, X: Features = None) -> Unwrapped:
    """Follow `best_estimator_` and the last steps of pipelines, which transform X on the way."""
    names = None
    while not isinstance(estimator, Estimator):
        check_is_fitted(estimator)
        if hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif isinstance(estimator, Pipeline):
            if len(estimator) > 1:
                X = None if X is None else estimator[:-1].transform(X)
                names = _names_out(estimator[:-1], names)
            estimator = estimator[-1]
        else:
            raise TypeError(
                "estimator must be one of headwood's, or a pipeline or refitted search that ends "
                f"in one, got {type(estimator).__name__}."
            )
    check_is_fitted(estimator)
    if names is None or estimator._schema.names:
        return Unwrapped(estimator, X, column_names(estimator._schema))
    return Unwrapped(estimator, X, names)


def _names_out(steps: Any, names: list[str] | None) -> list[str] | None:
    try:
        return list(steps.get_feature_names_out(names))
    except AttributeError:  # how a pipeline says that one of its steps names nothing
        return None
