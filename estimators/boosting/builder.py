"""From one round's raw scores to its trees."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core import trees as core
from .._core.losses import Likelihood
from ..heads import Head
from ..typing import Array, Floats, Integers
from .binning import Bins
from .layout import lay_out
from .selection import Selection, output_units
from .settings import Settings
from .sketch import Sketch
from .tracking import Tracked

POOL_BYTES = 256 << 20  # of histograms; a leaf that has lost its own rebuilds both children's
SAMPLED_CELLS = 100_000  # from which the scale of the derivatives is judged
# With just a location and a spread, they take turns to choose a shared tree's splits. That is as
# accurate as a sketch of both, and its histograms are a quarter of the size.
TURNS = (0, 0, 0, 1)
MIN_HESSIAN = 1e-3  # of a leaf, in rows at the baseline; it slows scores that run to infinity


class Tree(NamedTuple):
    """Splits on the training bins, and each leaf's unweighted values and number of rows."""

    splits: Array
    values: Floats
    counts: Array


class Builder:
    """Grows trees on the training rows, which `tracked` follows."""

    def __init__(
        self,
        tracked: Tracked,
        columns: core.Columns,
        bins: Bins,
        settings: Settings,
        rate: float,
    ) -> None:
        head, start, self.rate = tracked.head, tracked.start, rate
        self.tracked, self.head, self.settings = tracked, head, settings
        self.loss, self.trees_per_round = head.compiled_loss(), start.trees_per_round
        train = tracked.selection
        gradient_unit, hessians, units = _typical_derivatives(train, head, start.baseline)
        hessian_unit = float(hessians.mean())
        origins, directions = start.origins[bins.sources], settings.constraints.directions
        self.rules = _make_rules(settings, directions, train, origins, hessian_unit)
        self.gradients = core.Gradients(
            train.n_rows, len(hessians), start.width > 1, gradient_unit, hessian_unit, units
        )
        self.takes_turns = isinstance(self.loss, Likelihood) and start.width == 2
        is_sketched = start.width > 1 and not self.takes_turns
        self.terms = core.Terms(self.gradients, is_sketched, settings.n_threads)
        self.sketch = Sketch(hessians, settings.seed) if is_sketched else None
        layout = lay_out(columns, bins, settings.most_leaves(train.n_rows), settings.n_threads)
        self.grower = core.Grower(layout, tracked.partition, self.terms, self.rules, POOL_BYTES)
        # A spread that does not enter the prediction is free of the monotone constraints.
        self.free_outputs = range(0) if directions is None else head.side_outputs
        if self.free_outputs:
            rules = _make_rules(settings, None, train, origins, hessian_unit)
            self.free_grower = core.Grower(layout, tracked.partition, self.terms, rules, POOL_BYTES)

    def grow(self, round: int) -> Iterator[Tree]:
        """Yield a round's trees. Each time, the training partition holds that tree's leaves."""
        if self.loss is None:
            self.gradients.assign(*self.tracked.selection.derivatives(self.head, self.tracked.raw))
        else:
            self.gradients.compute(self.tracked.scores)
        # A distribution's parameters differ in unit, and the information about them grows as the
        # spread shrinks. Once they are standardised, one penalty and one gain suit them all.
        units = self.gradients.standardise() if isinstance(self.loss, Likelihood) else None
        self.terms.draw(self.settings.seed, round, self.settings.subsample)
        for output in range(self.trees_per_round):
            if self.takes_turns:
                self.terms.quantise(TURNS[round % len(TURNS)], round)
            elif self.sketch is None:
                self.terms.quantise(output, round * self.trees_per_round + output)
            else:
                self.terms.sketch(*self.sketch.draw(round), round)
            is_free = output in self.free_outputs
            splits = (self.free_grower if is_free else self.grower).grow()
            counts = self.tracked.partition.count_rows(len(splits) + 1)
            values = self._leaf_values(output, counts)
            if self.settings.constraints.directions is not None and not is_free:
                core.make_monotone(splits, values, counts, self.rules)
            if units is not None:
                values *= units[output : output + values.shape[1]]
            yield Tree(splits, values, counts)

    def _leaf_values(self, output: int, counts: Array) -> Floats:
        partition, loss = self.tracked.partition, self.loss
        if loss is not None and not math.isnan(loss.quantile):
            width = self.gradients.width
            return core.quantile_values(self.tracked.scores, output, width, partition, counts)
        limit = math.inf if loss is None else loss.max_step / self.rate
        return core.newton_values(self.gradients, output, partition, len(counts), self.rules, limit)


def _typical_derivatives(
    train: Selection, head: Head, baseline: Floats
) -> tuple[float, Floats, Floats | None]:
    """Return the mean size of a gradient at the baseline, each output's mean hessian, and for a
    likelihood the units in which those hold: there, a row's hessian is about its weight.
    """
    sample = train.thinned(max(SAMPLED_CELLS // len(baseline), 1000))
    gradient, hessian = sample.derivatives(head, sample.constant_raw(head, baseline))
    if isinstance(head.compiled_loss(), Likelihood):
        weight = 1.0 if sample.weights is None else float(sample.weights.mean())
        return (
            weight,
            np.full(len(baseline), weight),
            output_units(gradient / weight, hessian / weight),
        )
    # A few enormous weights must not set the penalty for all the other rows.
    hessian = np.minimum(hessian, np.quantile(hessian, 0.99, method="lower") or np.inf)
    hessians = hessian.mean(axis=0) if hessian.any() else np.ones(len(baseline))
    return float(np.abs(gradient).mean() or hessians.mean()), hessians, None


def _make_rules(
    settings: Settings,
    directions: Array | None,
    train: Selection,
    origins: Integers,
    hessian_per_row: float,
) -> core.Rules:
    """Put the settings in terms of features, each of which comes from two `origins` in X."""
    groups = settings.constraints.groups
    first, second = origins.T
    return core.Rules(
        max_leaves=settings.most_leaves(train.n_rows),
        max_depth=min(settings.max_depth or train.n_rows, train.n_rows),
        min_rows=min(settings.min_rows, train.n_rows),
        l2=settings.l2 + settings.l2_rows * hessian_per_row,
        l1=settings.l1,
        min_hessian=MIN_HESSIAN * hessian_per_row,
        noise=settings.split_noise,
        origins=origins,
        n_sampled=settings.count_sampled(len(origins)),
        directions=None if directions is None else directions[first],
        groups=None if groups is None else groups[first] & groups[second],
        most_columns=settings.constraints.most_columns,
    )
