"""Which columns a model relies on."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..typing import Features
from ..wrappers import unwrap
from .base import FALL, PLAIN, Display, largest, shorten


class ImportanceDisplay(Display):
    """A bar for each of the most important columns.

    Parameters
    ----------
    importances : array-like of shape (n_features,)
        Any measure, such as the `importances_mean` of `permutation_importance`.
    feature_names : sequence of str
        The name of each column.
    measure_name : str
        The label of the axis.

    Attributes
    ----------
    bars_ : matplotlib.container.BarContainer
        The bars, longest first.
    """

    def __init__(
        self,
        *,
        importances: ArrayLike,
        feature_names: Sequence[str],
        measure_name: str = "Importance",
    ) -> None:
        self.importances, self.feature_names = np.asarray(importances, float), feature_names
        self.measure_name = measure_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Features = None,
        *,
        max_features: int | None = 20,
        ax: Axes | None = None,
    ) -> Self:
        """Plot the importances of a fitted model.

        Parameters
        ----------
        estimator : estimator
            A fitted model, or a pipeline or search that ends in one. Only trees need no X.
        X : array-like, sparse matrix or data frame, optional
            With rows, a column's importance is the mean distance of its contributions from
            their mean, averaged over the outputs. Without, it is `feature_importances_`.
        max_features : int or None, default=20
            The most columns that get a bar.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, a new figure.
        """
        estimator, X, _ = inner = unwrap(estimator, X)
        if X is not None:
            terms = estimator.predict_contributions(X)[..., :-1]
            if not len(terms):
                raise ValueError("X has no rows from which to judge importances.")
            terms -= terms.mean(axis=0)  # or a linear term would grow with its column's origin
            importances = np.atleast_2d(np.abs(terms, out=terms).mean(axis=0)).mean(axis=0)
            measure = "Mean absolute contribution, centred"
        elif hasattr(estimator, "feature_importances_"):
            importances, measure = estimator.feature_importances_, "Share of the splits' gain"
        else:
            raise ValueError(f"The importances of {type(estimator).__name__} need rows. Pass X.")
        display = cls(importances=importances, feature_names=inner.names(), measure_name=measure)
        return display.plot(ax, max_features=max_features)

    def plot(self, ax: Axes | None = None, *, max_features: int | None = 20) -> Self:
        """Draw on `ax`, or in a new figure."""
        shown, rest = largest(self.importances, max_features)
        ax = self._open_bars(ax, [shorten(self.feature_names[j]) for j in shown])
        self.bars_ = ax.barh(range(len(shown)), self.importances[shown], 0.7, color=FALL)
        ax.bar_label(self.bars_, fmt="{:.3g}", padding=3, fontsize="small")
        ax.margins(x=0.12)
        left_out = f" ({len(shown)} of {len(self.importances):,} columns)" if len(rest) else ""
        ax.set_xlabel(self.measure_name + left_out, **PLAIN)
        return self
