"""The course of a fit."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ..wrappers import unwrap
from .base import FALL, NEUTRAL, RISE, Display


class TrainingCurveDisplay(Display):
    """The learning curves of one fit: its loss or score after each round or pass.

    Parameters
    ----------
    steps : array-like of shape (n_steps,)
        The rounds or passes made at each point.
    train, validation : array-like of shape (n_steps,) or None
        The measure on the training rows and on the held-out rows.
    step_name, measure_name : str
        The labels of the axes.

    Attributes
    ----------
    lines_ : list of matplotlib.lines.Line2D
        The curves that were drawn.
    """

    def __init__(
        self,
        *,
        steps: ArrayLike,
        train: ArrayLike | None = None,
        validation: ArrayLike | None = None,
        step_name: str = "Round",
        measure_name: str = "Loss",
    ) -> None:
        self.steps, self.train, self.validation = np.asarray(steps), train, validation
        self.step_name, self.measure_name = step_name, measure_name

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot what early stopping watched in a fitted tree or online model.

        Where trees were trained again on all the rows, these are the curves of the pilot fit.
        """
        estimator = unwrap(estimator).model
        train = getattr(estimator, "train_score_", np.empty(0))
        validation = getattr(estimator, "validation_score_", np.empty(0))
        if not len(train) and not len(validation):
            raise ValueError(
                f"This {type(estimator).__name__} recorded no scores. Fit a tree or online model "
                "with early_stopping=True or X_val; for SDCA, use DualityGapDisplay."
            )
        scoring, has_rounds = getattr(estimator, "scoring", "loss"), len(train) > 0
        sign = -1 if scoring == "loss" else 1
        return cls(
            steps=np.arange(len(train)) if has_rounds else np.arange(len(validation)) + 1,
            train=sign * train if has_rounds else None,
            validation=sign * validation if len(validation) else None,
            step_name="Round" if has_rounds else "Pass",
            measure_name=scoring.capitalize() if isinstance(scoring, str) else "Score",
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        ax, self.lines_ = self._open(ax), []
        marker = ".-" if len(self.steps) < 40 else "-"
        curves = ("Training", self.train, FALL), ("Validation", self.validation, RISE)
        for label, values, colour in curves:
            if values is not None:
                self.lines_ += ax.plot(self.steps, values, marker, color=colour, label=label)
        _finish(ax, self.step_name, self.measure_name)
        return self


class DualityGapDisplay(Display):
    """The duality gap of an SDCA fit, as a share of its objective, after each iteration.

    Parameters
    ----------
    gaps : array-like of shape (n_iterations,)
        The solver's estimates, and last the certified gap.
    tol : float, optional
        The gap at which the fit could stop.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
        The curve. A gap below rounding level is drawn at that level.
    """

    def __init__(self, *, gaps: ArrayLike, tol: float | None = None) -> None:
        self.gaps, self.tol = np.asarray(gaps), tol

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot the `gap_history_` of a fitted SDCA model."""
        estimator = unwrap(estimator).model
        if not hasattr(estimator, "gap_history_"):
            raise ValueError(f"{type(estimator).__name__} has no duality gap; only SDCA has one.")
        return cls(gaps=estimator.gap_history_, tol=estimator.tol).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        ax, gaps = self._open(ax), np.maximum(self.gaps, np.finfo(float).eps)
        (self.line_,) = ax.semilogy(np.arange(len(gaps)) + 1, gaps, color=FALL, label="Estimated")
        ax.plot(len(gaps), gaps[-1], "o", color=RISE, label="Certified")
        if self.tol:
            ax.axhline(self.tol, color=NEUTRAL, linestyle=":", label="tol")
        _finish(ax, "Iteration", "Duality gap / objective")
        return self


def _finish(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(frameon=False)
