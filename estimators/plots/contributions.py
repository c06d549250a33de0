"""How one row's raw score comes about."""

from collections.abc import Sequence
from typing import Any, Self, cast

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing, indexable

from ..inputs.columns import as_array, is_missing
from ..inputs.frames import is_frame
from ..typing import Features
from ..wrappers import unwrap
from .base import FALL, NEUTRAL, PLAIN, RISE, Display, check_position, largest, name_output, shorten


class ContributionDisplay(Display):
    """A waterfall that leads from the baseline to one row's raw score.

    Parameters
    ----------
    contributions : array-like of shape (n_features + 1,)
        One row and output of `predict_contributions`, with the baseline last.
    feature_names : sequence of str
        The name of each column.
    feature_values : sequence, optional
        The row's cells, to be shown beside the names.
    score_name : str
        The label of the axis.

    Attributes
    ----------
    bars_ : matplotlib.container.BarContainer
        The bars, longest first, and then one for the sum of any others.
    """

    def __init__(
        self,
        *,
        contributions: ArrayLike,
        feature_names: Sequence[str],
        feature_values: Sequence[Any] | None = None,
        score_name: str = "Raw score",
    ) -> None:
        self.contributions, self.score_name = np.asarray(contributions, float), score_name
        self.feature_names, self.feature_values = feature_names, feature_values

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Features,
        *,
        row: int = 0,
        output: int | None = None,
        max_features: int | None = 12,
        ax: Axes | None = None,
    ) -> Self:
        """Explain one row of X.

        Parameters
        ----------
        estimator : estimator
            A fitted model, or a pipeline or search that ends in one.
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.
        row : int, default=0
            The position of the row to explain.
        output : int, optional
            Which of several raw scores: by default a classifier's highest, or else the first.
        max_features : int or None, default=12
            The most columns that get a bar of their own.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, a new figure.
        """
        X = indexable(X)[0]
        row = check_position("row", row, X.shape[0] if hasattr(X, "shape") else len(X))
        estimator, one, _ = inner = unwrap(estimator, _safe_indexing(X, [row]))
        terms = np.atleast_2d(estimator.predict_contributions(one)[0])
        if output is None:
            output = int(terms.sum(axis=1).argmax()) if hasattr(estimator, "classes_") else 0
        output = check_position("output", output, len(terms))
        return cls(
            contributions=terms[output],
            feature_names=inner.names(),
            feature_values=_cells(one),
            score_name="Raw score" + name_output(estimator, output),
        ).plot(ax, max_features=max_features)

    def plot(self, ax: Axes | None = None, *, max_features: int | None = 12) -> Self:
        """Draw on `ax`, or in a new figure."""
        terms, baseline = self.contributions[:-1], self.contributions[-1]
        shown, rest = largest(terms, max_features)
        labels, steps = [self._label(j) for j in shown.tolist()], terms[shown]
        if len(rest):
            labels, steps = [*labels, f"{len(rest):,} more"], np.append(steps, terms[rest].sum())
        ends, rows = baseline + steps.cumsum(), np.arange(len(steps))
        ax = self._open_bars(ax, labels)
        colours = np.where(steps > 0, RISE, FALL).tolist()
        self.bars_ = ax.barh(rows, steps, 0.7, left=ends - steps, color=colours)
        ax.vlines(ends[:-1], rows[:-1] - 0.35, rows[1:] + 0.35, NEUTRAL, linewidth=0.6)
        for y, step, end in zip(rows.tolist(), steps, ends, strict=True):
            ax.text(max(end, end - step), y, f" {step:+.3g}", size="small", va="center")
        for x, name, dashes in (baseline, "Baseline", ":"), (ends[-1], "This row", "--"):
            ax.axvline(x, color=NEUTRAL, ls=dashes, lw=0.8, zorder=0, label=f"{name}: {x:.4g}")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        ax.use_sticky_edges = False
        ax.margins(x=0.15)
        ax.set_xlabel(self.score_name, **PLAIN)
        return self

    def _label(self, column: int) -> str:
        name = shorten(self.feature_names[column])
        if self.feature_values is None:
            return name
        if is_missing(cell := self.feature_values[column]):
            return f"{name} is missing"
        return f"{name} = {shorten(f'{cell:.6g}' if isinstance(cell, float) else cell, 20)}"


def _cells(row: Features) -> Sequence[Any]:
    if is_frame(row):
        return list(nw.from_native(row, eager_only=True).row(0))
    return list(as_array(cast(Any, row).toarray() if issparse(row) else row)[0].tolist())
