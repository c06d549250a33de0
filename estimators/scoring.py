"""scikit-learn scorers made from the metrics that `evaluate` reports."""

from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from .typing import Features, Target, Weights

LOWER_IS_BETTER = ("loss", "error", "deviance", "mae", "mse", "rmse", "nll", "width")


@dataclass(frozen=True)
class Scorer:
    """One metric of an estimator's head, signed so that greater is better."""

    name: str
    greater_is_better: bool

    def __call__(
        self, estimator: Any, X: Features, y: Target, sample_weight: Weights = None
    ) -> float:
        estimator, X = _unwrap(estimator, X)
        metrics = estimator.evaluate(X, y, sample_weight)
        if self.name not in metrics:
            raise ValueError(
                f"{type(estimator.head_).__name__} has no metric {self.name!r}. "
                f"It has {', '.join(map(repr, metrics))}."
            )
        value = float(metrics[self.name])
        return value if self.greater_is_better else -value


def scorer(name: str, *, greater_is_better: bool | None = None) -> Scorer:
    """Make a scikit-learn scorer from a key of `evaluate`.

    Unlike scikit-learn's own scorers, it accepts lists of tags and unknown label cells.

    Parameters
    ----------
    name : str
        A key of the dictionary that the estimator's `evaluate` returns.
    greater_is_better : bool, optional
        If False, the metric is negated. By default that happens when the last word of the name
        is "loss", "error", "deviance", "mae", "mse", "rmse", "nll" or "width".

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sample_weight=None)``. The estimator may be the last step of a
        pipeline, or the best of a search.
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be the name of a metric, got {name!r}.")
    if greater_is_better is None:
        greater_is_better = name.rpartition("_")[2] not in LOWER_IS_BETTER
    return Scorer(name, greater_is_better)


def _unwrap(estimator: Any, X: Features) -> tuple[Any, Features]:
    """Find the estimator inside pipelines and searches, and X as it arrives there."""
    if hasattr(estimator, "evaluate"):
        return estimator, X
    if isinstance(estimator, Pipeline):
        return _unwrap(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return _unwrap(estimator.best_estimator_, X)
    raise TypeError(f"This scorer needs a headwood estimator, got {type(estimator).__name__}.")
