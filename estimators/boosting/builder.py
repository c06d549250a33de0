"""From one round's raw scores to its trees."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .._core import trees as core
from ..typing import Array, Floats, Integers
from .binning import Bins
from .derivatives import Derivatives, Outline
from .layout import lay_out
from .settings import Settings
from .tracking import Followed, Tracked

POOL_BYTES = 256 << 20  # of histograms; a leaf that has lost its own rebuilds both children's
MIN_HESSIAN = 1e-3  # of a leaf, in rows at the baseline; it slows scores that run to infinity


class Tree(NamedTuple):
    """Splits on the training bins, and each leaf's unweighted values and number of rows."""

    splits: Array
    values: Floats
    counts: Array


class Builder:
    """Grows trees on the training rows. A subclass takes the sums, wherever those rows are.

    Attributes
    ----------
    rules : dict
        For each kind of tree: True for one that is free of the monotone constraints, as is that of
        a spread that does not enter the prediction.
    """

    derivatives: Derivatives

    def __init__(self, tracked: Followed, bins: Bins, settings: Settings, rate: float) -> None:
        head, start, self.rate = tracked.head, tracked.start, rate
        self.loss, self.trees_per_round = head.compiled_loss(), start.trees_per_round
        self.outline = Outline.of(tracked.selection, head, start)
        origins, directions = start.origins[bins.sources], settings.constraints.directions
        self.is_monotone = directions is not None
        self.free_outputs = head.side_outputs if self.is_monotone else range(0)
        self.rules = {False: _make_rules(settings, directions, origins, self.outline)}
        if self.free_outputs:
            self.rules[True] = _make_rules(settings, None, origins, self.outline)
        self.takes_quantiles = self.loss is not None and not math.isnan(self.loss.quantile)

    def grow(self, round: int) -> Iterator[Tree]:
        """Yield a round's trees. Each time, the training rows are left in that tree's leaves."""
        self._differentiate()
        # A distribution's parameters differ in unit, and the information about them grows as the
        # spread shrinks. Once they are standardised, one penalty and one gain suit them all.
        units = None if self.outline.units is None else self._standardise()
        for output in range(self.trees_per_round):
            is_free = output in self.free_outputs
            splits, counts = self._grow_tree(round, output, is_free)
            values = self._leaf_values(output, counts)
            if self.is_monotone and not is_free:
                core.make_monotone(splits, values, counts, self.rules[False])
            if units is not None:
                values *= units[output : output + values.shape[1]]
            yield Tree(splits, values, counts)

    def _leaf_values(self, output: int, counts: Array) -> Floats:
        if self.takes_quantiles:
            return self._leaf_quantiles(output, counts)
        limit = math.inf if self.loss is None else self.loss.max_step / self.rate
        sums = self._leaf_sums(output, len(counts))
        return core.newton_values(self.derivatives.gradients, sums, self.rules[False], limit)

    def _differentiate(self) -> None:
        raise NotImplementedError

    def _standardise(self) -> Floats:
        raise NotImplementedError

    def _grow_tree(self, round: int, output: int, is_free: bool) -> tuple[Array, Array]:
        """Return a tree's splits, and the number of rows in each leaf."""
        raise NotImplementedError

    def _leaf_sums(self, output: int, n_leaves: int) -> Floats:
        raise NotImplementedError

    def _leaf_quantiles(self, output: int, counts: Array) -> Floats:
        raise NotImplementedError


class LocalBuilder(Builder):
    """For rows in memory."""

    def __init__(self, tracked: Tracked, bins: Bins, settings: Settings, rate: float) -> None:
        super().__init__(tracked, bins, settings, rate)
        n_rows, self.tracked = self.outline.n_rows, tracked
        self.derivatives = Derivatives(self.outline, settings, n_rows)
        layout = lay_out(tracked.columns, bins, settings.most_leaves(n_rows), settings.n_threads)
        terms = self.derivatives.terms
        self.growers = {
            is_free: core.LocalGrower(layout, tracked.partition, terms, rules, POOL_BYTES)
            for is_free, rules in self.rules.items()
        }

    def _differentiate(self) -> None:
        self.derivatives.compute(self.tracked)

    def _standardise(self) -> Floats:
        gradients = self.derivatives.gradients
        return gradients.standardise(gradients.moments(), self.outline.n_rows)

    def _grow_tree(self, round: int, output: int, is_free: bool) -> tuple[Array, Array]:
        derivatives = self.derivatives
        scales = derivatives.terms.choose_scales(derivatives.measure(round, output))
        derivatives.quantise(round, output, scales)
        splits = self.growers[is_free].grow()
        self.tracked.is_routed = True
        return splits, self.tracked.partition.count_rows(len(splits) + 1)

    def _leaf_sums(self, output: int, n_leaves: int) -> Floats:
        return core.sum_leaves(self.derivatives.terms, output, self.tracked.partition, n_leaves)

    def _leaf_quantiles(self, output: int, counts: Array) -> Floats:
        scores, partition = self.tracked.scores, self.tracked.partition
        return core.quantile_values(scores, output, self.outline.width, partition, counts)


def _make_rules(
    settings: Settings, directions: Array | None, origins: Integers, outline: Outline
) -> core.Rules:
    """Put the settings in terms of features, each of which comes from two `origins` in X."""
    groups, hessian_per_row = settings.constraints.groups, outline.hessian_unit
    first, second = origins.T
    return core.Rules(
        max_leaves=settings.most_leaves(outline.n_rows),
        max_depth=min(settings.max_depth or outline.n_rows, outline.n_rows),
        min_rows=min(settings.min_rows, outline.n_rows),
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
