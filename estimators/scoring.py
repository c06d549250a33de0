"""scikit-learn scorers made from the metrics that `evaluate` reports."""

from dataclasses import dataclass
from typing import Any

from .files.checks import checks
from .files.expectations import expect
from .parameters import Flag, Instance
from .typing import Features, Target, Weights
from .wrappers import unwrap

LOWER_IS_BETTER = ("loss", "error", "deviance", "mae", "mse", "rmse", "nll", "width")


@dataclass(frozen=True)
class Scorer:
    """One metric of an estimator's head, signed so that greater is better."""

    name: str
    greater_is_better: bool

    def __call__(
        self, estimator: Any, X: Features, y: Target, sample_weight: Weights = None
    ) -> float:
        estimator, X, _ = unwrap(estimator, X)
        metrics = estimator.evaluate(X, y, sample_weight)
        if self.name not in metrics:
            raise ValueError(
                f"{type(estimator.head_).__name__} has no metric {self.name!r}. "
                f"It has {', '.join(map(repr, metrics))}."
            )
        value = float(metrics[self.name])
        return value if self.greater_is_better else -value


@checks(Scorer)
def _check_scorer(scorer: Scorer) -> None:
    expect(scorer, name=Instance(str), greater_is_better=Flag())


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
