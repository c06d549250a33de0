"""A round's derivatives on one machine's rows, and from them each tree's integer terms."""

from typing import NamedTuple, Self

import numpy as np

from .._core import trees as core
from .._core.losses import Likelihood
from ..heads import Head
from ..typing import Array, Floats
from .forest import Forest
from .selection import Selected, output_units
from .settings import Settings
from .sketch import Sketch
from .tracking import Tracked

SAMPLED_CELLS = 100_000  # from which the scale of the derivatives is judged
# With just a location and a spread, they take turns to choose a shared tree's splits. That is as
# accurate as a sketch of both, and its histograms are a quarter of the size.
TURNS = (0, 0, 0, 1)

Scales = tuple[float, float]  # what gradients and hessians are multiplied by before rounding


class Outline(NamedTuple):
    """What all the machines of a fit must agree on.

    Attributes
    ----------
    n_rows, width : int
        The training rows on all machines, and the outputs of one tree.
    gradient_unit, hessians : float and ndarray
        The mean size of a gradient at the baseline, and each output's mean hessian there.
    units : ndarray or None
        For a likelihood, the units in which those hold: there, a row's hessian is about its weight.
    """

    n_rows: int
    width: int
    gradient_unit: float
    hessians: Floats
    units: Floats | None

    @classmethod
    def of(cls, train: Selected, head: Head, start: Forest) -> Self:
        """Judge the units by a sample of the training rows."""
        n_outputs, shape = len(start.baseline), (train.n_rows, start.width)
        sample = train.thinned(max(SAMPLED_CELLS // n_outputs, 1000))
        gradient, hessian = sample.derivatives(head, sample.constant_raw(head, start.baseline))
        if isinstance(head.compiled_loss(), Likelihood):
            weight = 1.0 if sample.weights is None else float(sample.weights.mean())
            units = output_units(gradient / weight, hessian / weight)
            return cls(*shape, weight, np.full(n_outputs, weight), units)
        # A few enormous weights must not set the penalty for all the other rows.
        rank = int(0.99 * (hessian.size - 1))  # below the greatest, however few there are
        hessian = np.minimum(hessian, np.partition(hessian.ravel(), rank)[rank] or np.inf)
        hessians = hessian.mean(axis=0) if hessian.any() else np.ones(n_outputs)
        return cls(*shape, float(np.abs(gradient).mean() or hessians.mean()), hessians, None)

    @property
    def hessian_unit(self) -> float:
        return float(self.hessians.mean())


class Derivatives:
    """Those of `n_rows` rows, which have these `numbers` among all, or are all if that is None."""

    def __init__(
        self, outline: Outline, settings: Settings, n_rows: int, numbers: Array | None = None
    ) -> None:
        n_total, width, gradient_unit, hessians, units = outline
        self.settings, self.trees_per_round = settings, len(hessians) // width
        self.gradients = core.Gradients(
            n_rows, len(hessians), width > 1, gradient_unit, outline.hessian_unit, units
        )
        self.takes_turns = units is not None and width == 2
        is_sketched = width > 1 and not self.takes_turns
        self.terms = core.Terms(self.gradients, is_sketched, settings.n_threads, n_total, numbers)
        self.sketch = Sketch(hessians, settings.seed) if is_sketched else None

    def compute(self, rows: Tracked, added_hessian: float | None = None) -> None:
        """Differentiate the loss at the rows' current scores."""
        if rows.loss is None:
            self.gradients.assign(*rows.selection.derivatives(rows.head, rows.raw, added_hessian))
        else:
            self.gradients.compute(rows.scores)

    def measure(self, round: int, output: int) -> tuple[float, float, float, float]:
        """Take the values that an output's tree grows on, and return their sizes."""
        if self.sketch is not None:
            return self.terms.sketch(*self.sketch.draw(round))
        return self.terms.pick(TURNS[round % len(TURNS)] if self.takes_turns else output)

    def adopt(self, round: int, output: int, scales: Scales) -> None:
        """Settle that tree's bag, draws and units."""
        self.terms.draw(self.settings.seed, round, self.settings.subsample)
        self.terms.adopt(output, *scales)

    def quantise(self, round: int, output: int, scales: Scales) -> bool:
        """Round the measured values, or return False if the scales are too large for them."""
        self.adopt(round, output, scales)
        return self.terms.round(round * self.trees_per_round + output)
