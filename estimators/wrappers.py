"""Reach the model inside searches and pipelines, which is where users tend to have it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .contributions import column_names
from .typing import Features


class Unwrapped(NamedTuple):
    """A fitted model, the rows as they reach it, and the steps that they have passed."""

    model: Any
    X: Features
    steps: list[Any]

    def names(self) -> Sequence[str]:
        """Return the names of the model's columns."""
        names = None
        for step in self.steps:
            try:
                names = list(step.get_feature_names_out(names))
            except AttributeError:  # how a pipeline says that one of its steps names nothing
                names = None
        schema = self.model._schema
        return column_names(schema) if names is None or schema.names else names


def unwrap(estimator: Any, X: Features = None) -> Unwrapped:
    """Follow `best_estimator_` and the last steps of pipelines, which transform X on the way."""
    steps = []
    while not hasattr(estimator, "evaluate"):
        check_is_fitted(estimator)
        if hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif isinstance(estimator, Pipeline):
            if len(estimator) > 1:
                X = None if X is None else estimator[:-1].transform(X)
                steps.append(estimator[:-1])
            estimator = estimator[-1]
        else:
            raise TypeError(
                "estimator must be one of headwood's, or a pipeline or refitted search that ends "
                f"in one, got {type(estimator).__name__}."
            )
    check_is_fitted(estimator)
    return Unwrapped(estimator, X, steps)
