"""What the displays share: their axes, their colours, and the showing of users' text."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..base import Estimator
from ..typing import Floats, Integers

RISE, FALL, NEUTRAL = "#d6604d", "#4393c3", "#666666"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text of the user's
LONGEST_NAME = 32


class Display:
    """Holds what a picture shows, so that `plot` can draw it again.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes of the last `plot`.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """

    ax_: Axes
    figure_: Figure

    def _open(self, ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
        if ax is None:
            _, ax = plt.subplots(figsize=(width, height), layout="constrained")
        figure: Any = ax.figure
        self.ax_, self.figure_ = ax, figure
        ax.spines[["top", "right"]].set_visible(False)
        return ax

    def _open_bars(self, ax: Axes | None, labels: Sequence[str]) -> Axes:
        """Return axes with a row for each label, from the top down."""
        ax = self._open(ax, 5.0 + 0.08 * max(map(len, labels)), 1.0 + 0.3 * len(labels))
        ax.set_yticks(range(len(labels)), labels, **PLAIN)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        ax.tick_params(axis="y", length=0)
        return ax


def shorten(item: object, longest: int = LONGEST_NAME) -> str:
    """Return text on one line. A long one loses its middle, since names often differ at the end."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(item))
    kept = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:kept]}…{text[-kept:]}"


def largest(values: Floats, max_features: int | None) -> tuple[Integers, Integers]:
    """Return the positions of the values of greatest size, in order, and those of the rest."""
    if max_features is not None and not (isinstance(max_features, Integral) and max_features > 0):
        raise ValueError(f"max_features must be a positive integer or None, got {max_features!r}.")
    order = np.argsort(-np.abs(values), kind="stable")
    return order[:max_features], order[max_features or len(order) :]


def check_position(name: str, position: int, length: int) -> int:
    """Return a position from 0, which may have been counted from the end."""
    if not isinstance(position, Integral) or not -length <= position < length:
        raise ValueError(f"{name} must be an integer from 0 to {length - 1}, got {position!r}.")
    return int(position) % length


def name_output(estimator: Estimator, output: int) -> str:
    """Say what a raw score speaks for, as the end of a sentence."""
    if hasattr(estimator, "labels_"):
        return f" for label {shorten(estimator.labels_[output])}"
    n_outputs = estimator.head_.n_outputs_
    if hasattr(estimator, "classes_"):
        return f" for class {shorten(estimator.classes_[output if n_outputs > 1 else 1])}"
    return f" of output {output}" if n_outputs > 1 else ""
