"""Trees from the shards' histograms, in about one round trip for each level."""

from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..._core import trees as core
from ...distributed.shards import Fresh
from ...typing import Array, Floats, Integers
from ..binning import Bins
from ..builder import POOL_BYTES, Builder
from ..derivatives import Derivatives, Outline, Scales
from ..layout import lay_out, lay_out_sums
from ..selection import stand_in_hessian
from ..settings import Settings
from ..tracking import Tracked
from .link import N_THREADS
from .quantiles import Residuals, find_quantiles
from .selection import Share
from .tracking import RemoteTracked

TRIP_BYTES = 256 << 20  # of histograms from all the shards
GUESS_FROM = 0.75  # of the least gain in an output's last tree; a leaf below it is seldom split


class RemoteBuilder(Builder):
    """Chooses splits and values on the client, from the sums of each shard's `Bench`."""

    def __init__(self, tracked: RemoteTracked, bins: Bins, settings: Settings, rate: float) -> None:
        super().__init__(tracked, bins, settings, rate)
        self.link, self.max_leaves = tracked.link, settings.most_leaves(self.outline.n_rows)
        self.derivatives = Derivatives(self.outline, settings, 0)
        terms, layout = self.derivatives.terms, lay_out_sums(bins)
        positions = layout.positions(bins.n_edges + 2, terms.n_planes)
        most_ordered = TRIP_BYTES // max(4 * len(positions) * len(self.link), 1)
        self.planners = {
            is_free: core.Planner(layout, terms, rules, positions, POOL_BYTES, most_ordered)
            for is_free, rules in self.rules.items()
        }
        self.scales: list[Scales | None] = [None] * self.trees_per_round  # of the last trees
        self.least_gains = [0.0] * self.trees_per_round
        rows = tracked.tracked, tracked.selection.share
        self.bench = self.link.make(Bench, *rows, bins, self.outline, settings, N_THREADS)

    def _differentiate(self) -> None:
        self.link.begin_round()
        added_hessian = None
        if self.loss is None:
            added_hessian = stand_in_hessian(_total(self.link.ask(Bench.flatness, self.bench)))
        self.link.tell(Bench.differentiate, self.bench, added_hessian, lasts=False)

    def _standardise(self) -> Floats:
        moments, n_rows = _total(self.link.ask(Bench.moments, self.bench)), self.outline.n_rows
        self.link.tell(Bench.standardise, self.bench, moments, n_rows, lasts=False)
        return self.derivatives.gradients.standardise(moments, n_rows)

    def _grow_tree(self, round: int, output: int, is_free: bool) -> tuple[Array, Array]:
        link, planner = self.link, self.planners[is_free]
        planner.begin(self._sum_root(round, output))
        while (order := planner.order(self.least_gains[output])) is not None:
            planner.receive(_total(link.advance(Bench.sum_places, self.bench, *order)))
        splits, rest, owners = planner.finish()
        is_full = 0 < len(splits) == self.max_leaves - 1
        self.least_gains[output] = GUESS_FROM * splits["gain"].min() if is_full else 0.0
        summed = None if self.takes_quantiles else output
        answers = link.advance(Bench.finish, self.bench, rest, owners, len(splits) + 1, summed)
        counts, self._sums = map(_total, zip(*answers, strict=True))
        return splits, counts

    def _sum_root(self, round: int, output: int) -> Array:
        """Sum all the rows. The scales seldom change, so the shards first try the last ones."""
        terms = self.derivatives.terms
        while True:
            tried = self.scales[output]
            roots: list[Root] = self.link.advance(Bench.begin, self.bench, round, output, tried)
            sizes = np.array([root.sizes for root in roots])
            scales = terms.choose_scales((*sizes[:, :2].sum(axis=0), *sizes[:, 2:].max(axis=0)))
            self.scales[output] = scales
            if scales == tried:
                break
        self.derivatives.adopt(round, output, scales)
        terms.totals = np.sum([root.totals for root in roots], axis=0).tolist()
        cells: Array = _total([root.cells for root in roots])[0]
        return cells

    def _leaf_sums(self, output: int, n_leaves: int) -> Floats:
        return np.asarray(self._sums)

    def _leaf_quantiles(self, output: int, counts: Array) -> Floats:
        assert self.loss is not None
        link, width = self.link, self.outline.width
        largest = link.advance(Bench.gather_residuals, self.bench, output, width, len(counts))
        link.tell(Bench.sort_residuals, self.bench, np.max(largest, axis=0), lasts=False)
        return find_quantiles(
            lambda *digits: _total(link.ask(Bench.weigh_residuals, self.bench, *digits)),
            len(counts),
            core.quantiles_of(self.loss, output, width),
        )


class Root(NamedTuple):
    """A shard's sizes and, unless the scales tried are too large for it, its sums."""

    sizes: tuple[float, ...]
    totals: Any = None
    cells: Any = None


class Bench:
    """A shard's side of the builder."""

    def __init__(
        self,
        tracked: Tracked,
        share: Share,
        bins: Bins,
        outline: Outline,
        settings: Settings,
        n_threads: int,
    ) -> None:
        self.tracked, settings = tracked, replace(settings, n_threads=n_threads)
        self.derivatives = Derivatives(outline, settings, len(share.numbers), share.numbers)
        self.terms = self.derivatives.terms
        layout = lay_out(tracked.columns, bins, settings.most_leaves(outline.n_rows), n_threads)
        positions = layout.positions(bins.n_edges + 2, self.terms.n_planes)
        self.follower = core.Follower(layout, tracked.partition, self.terms, positions)

    def flatness(self) -> Floats:
        return self.tracked.selection.flatness(self.tracked.head, self.tracked.raw)

    def differentiate(self, added_hessian: float | None) -> None:
        self.derivatives.compute(self.tracked, added_hessian)

    def moments(self) -> Floats:
        return self.derivatives.gradients.moments()

    def standardise(self, moments: Floats, n_rows: int) -> None:
        self.derivatives.gradients.standardise(moments, n_rows)

    def begin(self, round: int, output: int, scales: Scales | None) -> Root:
        """Start an output's tree."""
        sizes = self.derivatives.measure(round, output)
        if scales is None or not self.derivatives.quantise(round, output, scales):
            return Root(sizes)
        self.follower.begin()
        return Root(sizes, self.terms.totals, self.follower.sum(np.zeros(1, dtype=np.intp)))

    def sum_places(self, splits: Array, places: Integers) -> Fresh:
        self.follower.divide(splits)
        return Fresh(self.follower.sum(places))

    def finish(
        self, splits: Array, owners: Array, n_leaves: int, output: int | None
    ) -> tuple[Array, Floats]:
        """Put each row in its leaf. Return the leaves' counts, and their sums for an `output`."""
        partition = self.tracked.partition
        self.follower.divide(splits)
        self.follower.finish(owners)
        self.tracked.is_routed = True
        counts = np.bincount(owners, partition.count_rows(len(owners)), n_leaves).astype(np.uint32)
        if output is None:
            return counts, np.empty(0)
        return counts, core.sum_leaves(self.terms, output, partition, n_leaves)

    def gather_residuals(self, output: int, width: int, n_leaves: int) -> Floats:
        self.residuals = Residuals(self.tracked, slice(output, output + width), n_leaves)
        return self.residuals.largest_weights()

    def sort_residuals(self, largest_weights: Floats) -> None:
        self.residuals.sort(largest_weights)

    def weigh_residuals(self, prefixes: Array, shift: int) -> Floats:
        return self.residuals.weigh(prefixes, shift)


def _total(arrays: Any) -> Any:
    """Add up the shards' answers, in the first of them."""
    return reduce(lambda total, part: np.add(total, part, out=total), arrays)
