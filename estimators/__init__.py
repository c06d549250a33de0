"""Fast boosted trees and certified linear models for scikit-learn."""

from typing import TYPE_CHECKING

from ._core.dispatch import LEVEL as SIMD_LEVEL
from .lazy import import_part as _import_part

if TYPE_CHECKING:
    from .bayes import BayesianLinearClassifier, BayesianLinearRegressor
    from .boosting import BoostedTreesClassifier, BoostedTreesRegressor
    from .files.loading import load
    from .linear import SDCAClassifier, SDCAClassifierCV, SDCARegressor, SDCARegressorCV
    from .online import OnlineClassifier, OnlineRegressor
    from .scoring import scorer

__all__ = [
    "SIMD_LEVEL",
    "BayesianLinearClassifier",
    "BayesianLinearRegressor",
    "BoostedTreesClassifier",
    "BoostedTreesRegressor",
    "OnlineClassifier",
    "OnlineRegressor",
    "SDCAClassifier",
    "SDCAClassifierCV",
    "SDCARegressor",
    "SDCARegressorCV",
    "load",
    "scorer",
]

# Most programs use one engine, so each is imported when it is first named.
_HOMES = {
    **dict.fromkeys(("BayesianLinearClassifier", "BayesianLinearRegressor"), "bayes"),
    **dict.fromkeys(("BoostedTreesClassifier", "BoostedTreesRegressor"), "boosting"),
    **dict.fromkeys(("OnlineClassifier", "OnlineRegressor"), "online"),
    **dict.fromkeys(("SDCAClassifier", "SDCAClassifierCV"), "linear"),
    **dict.fromkeys(("SDCARegressor", "SDCARegressorCV"), "linear"),
    "load": "files.loading",
    "scorer": "scoring",
}
_PACKAGES = ("heads", "inputs", "mcmc", "optimizers")

if not TYPE_CHECKING:  # which would take any name for granted

    def __getattr__(name: str) -> object:
        if name in _PACKAGES:
            return _import_part(name)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(_import_part(_HOMES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_PACKAGES})
