"""Decide how each feature is stored for the histogram kernels.

A feature gets a byte in every row, shares a byte with others in a bundle, or is listed only in
the rows where it leaves its default bin. The histograms are the same whichever it is, so this is
purely a matter of speed, and cannot change the model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.trees import GROUP_DTYPE, GROUP_SIZE, Bundler, Columns, Layout, interleave
from ..typing import Array, Integers
from .binning import Bins

DENSE_FROM = 0.25  # the share of rows outside the default bin at which a byte per row is quicker
FEW_BINS = 16  # two such features always fit in a bundle
FEW_LANES = 8  # rare bundles that cost less as bytes than the sparse kernel would
MANY_FEATURES = 1000  # beyond this, those too rare to fill a bundle are not tried
UPDATES_PER_CODE = 80  # what one more code of a bundle costs, in every histogram
ENTRIES_PER_SECTION = 4  # per row, that make a further sparse section worth its row pointers


class Lane(NamedTuple):
    """One feature, or a bundle of several with each row's code and what the codes mean."""

    members: list[int]
    codes: Array | None = None
    meanings: Array | None = None


def lay_out(columns: Columns, bins: Bins, max_leaves: int, n_threads: int) -> Layout:
    """Store the training rows for a grower with this many leaves and threads."""
    # A tree visits each row about three times, whatever its size.
    lanes, listed = _choose_lanes(columns, bins, rows_per_split=3 * columns.n_rows / max_leaves)
    plan = _Plan(columns, bins)
    lanes.sort(key=plan.count_lines, reverse=True)  # a group is as long as its longest feature
    n_dense = -(-len(lanes) // GROUP_SIZE)
    n_dense += n_dense % 2 and n_dense > 1
    width = 2 * -(-len(lanes) // (2 * max(n_dense, 1)))
    dense = [lanes[start : start + width] for start in range(0, len(lanes), max(width, 1))]
    n_sparse = int(np.clip(bins.density[listed].sum() // ENTRIES_PER_SECTION, 1, n_threads))
    return plan.build(dense, width, plan.into_groups(listed), n_sparse, n_threads)


def lay_out_sums(bins: Bins) -> Layout:
    """Return a layout without rows, in which to search the sums of other machines' rows."""
    plan = _Plan(Columns(0, bins.commonest.astype(np.uint8)), bins)
    plan.first_bins[:] = 0
    groups = plan.describe(plan.into_groups(np.arange(len(bins.sources))))
    groups["omits_defaults"] = False
    layout = Layout(groups, plan.place(groups), 1, n_pairs=0)
    if len(groups):
        layout.add_unfilled(0, len(groups))
    return layout


def _choose_lanes(columns: Columns, bins: Bins, rows_per_split: float) -> tuple[list[Lane], Array]:
    """Return the lanes of the dense rows, and the features that are left to the sparse kernel."""
    density = bins.density
    candidates = (density < DENSE_FROM) | (bins.n_edges < FEW_BINS)
    lanes = [Lane([feature]) for feature in np.flatnonzero(~candidates).tolist()]
    too_rare = (density < DENSE_FROM / 255) & (candidates.sum() > MANY_FEATURES)
    rare: list[Lane] = []
    n_rare = 0
    for bundle in _bundles(columns, np.flatnonzero(candidates & ~too_rare), rows_per_split):
        if density[bundle.members].sum() >= DENSE_FROM:
            lanes.append(bundle)
        else:
            n_rare += 1
            rare.append(bundle if n_rare <= FEW_LANES else Lane(bundle.members))
    if n_rare <= FEW_LANES and not too_rare.any():
        return lanes + rare, np.array([], dtype=np.intp)
    listed = [feature for bundle in rare for feature in bundle.members]
    return lanes, np.concatenate([np.array(listed, dtype=np.intp), np.flatnonzero(too_rare)])


def _bundles(columns: Columns, features: Integers, rows_per_split: float) -> Iterator[Lane]:
    """Pack features in their own order, which keeps the columns of a one-hot block together."""
    if not len(features):
        return
    # A member saves one update per row, and may add only as many codes as that pays for.
    bundler = Bundler(columns, max_new_codes=int(rows_per_split / UPDATES_PER_CODE))
    members: list[int] = []
    for feature in features.tolist():
        if members and bundler.add(feature):
            members.append(feature)
            continue
        if members:
            yield _close(bundler, members)
        bundler.start(feature)
        members = [feature]
    yield _close(bundler, members)


def _close(bundler: Bundler, members: list[int]) -> Lane:
    return Lane(members, *bundler.contents()) if len(members) > 1 else Lane(members)


@dataclass
class _Plan:
    """Arranges features in groups of lanes, and groups in sections."""

    columns: Columns
    bins: Bins

    def __post_init__(self) -> None:
        defaults, has_missing = self.columns.describe()
        # One more entry, at index -1, describes a lane that holds no feature.
        self.defaults = np.append(defaults, [1])
        self.first_bins = np.append(~has_missing, 1)
        self.stop_bins = np.append(self.bins.n_edges + 2, 2)
        self.categorical = np.append(self.bins.categorical, False)

    def count_lines(self, lane: Lane) -> int:
        return int(self.stop_bins[lane.members[0]]) if lane.meanings is None else len(lane.meanings)

    def into_groups(self, features: Array) -> Array:
        """Return rows of sixteen features of similar length, padded with -1."""
        ordered = features[np.argsort(-self.stop_bins[features], kind="stable")]
        padding = np.full(-len(features) % GROUP_SIZE, -1)
        return np.concatenate([ordered, padding]).reshape(-1, GROUP_SIZE)

    def build(
        self, dense: list[list[Lane]], width: int, listed: Array, n_sparse: int, n_threads: int
    ) -> Layout:
        sections = [self._dense_groups(lanes) for lanes in dense]
        sections += [self.describe(listed[i::n_sparse]) for i in range(min(n_sparse, len(listed)))]
        groups = np.concatenate([np.empty(0, GROUP_DTYPE), *sections])
        places = self.place(groups)
        cells = GROUP_SIZE * groups["origin"][places // GROUP_SIZE] + places % GROUP_SIZE
        layout = Layout(groups, places, len(sections), n_pairs=len(dense) // 2)
        rows = self._dense_rows(dense, width, n_threads)
        first = 0
        for number, section in enumerate(sections):
            if number < len(dense):
                spreads = _spreads(dense[number], groups["origin"][first], cells)
                layout.add_dense(first, first + len(section), next(rows), spreads)
            else:
                layout.add_sparse(first, first + len(section), self.columns)
            first += len(section)
        return layout

    def place(self, groups: Array) -> Integers:
        """Give each group its origin, and return each feature's place among their lanes."""
        lengths = groups["stop_bin"] - groups["first_bin"]
        groups["origin"] = np.cumsum(lengths) - lengths - groups["first_bin"]
        features = groups["features"].ravel()
        places = np.zeros(len(self.bins.sources) + 1, dtype=np.intp)
        places[features] = np.arange(len(features))
        return places[:-1]  # without the entry of the empty lanes

    def _dense_groups(self, lanes: list[Lane]) -> Array:
        """Return the group that rows fill, then those that its bundles spread over."""
        features = np.full((1, GROUP_SIZE), -1)
        features[0, : len(lanes)] = [
            lane.members[0] if lane.codes is None else -1 for lane in lanes
        ]
        bundles = [lane for lane in lanes if lane.codes is not None]
        members = np.array([member for lane in bundles for member in lane.members], dtype=np.intp)
        groups = self.describe(np.concatenate([features, self.into_groups(members)]))
        groups["omits_defaults"][0] = False
        if bundles:
            groups["first_bin"][0] = 0
            groups["stop_bin"][0] = max(map(self.count_lines, lanes))
        return groups

    def describe(self, features: Array) -> Array:
        groups = np.zeros(len(features), GROUP_DTYPE)
        categorical, bits = self.categorical[features], 1 << np.arange(GROUP_SIZE)
        groups["features"], groups["defaults"] = features, self.defaults[features]
        groups["first_bin"] = self.first_bins[features].min(axis=1)
        groups["stop_bin"] = self.stop_bins[features].max(axis=1)
        kinds = {"numeric": (features >= 0) & ~categorical, "categorical": categorical}
        for kind, lanes in kinds.items():
            stops = (self.stop_bins[features] * lanes).reshape(-1, GROUP_SIZE // 4, 4)
            groups[f"{kind}_lanes"], groups[f"{kind}_stops"] = lanes @ bits, stops.max(axis=2)
        groups["omits_defaults"] = True
        return groups

    def _dense_rows(self, dense: list[list[Lane]], width: int, n_threads: int) -> Iterator[Array]:
        """Yield each dense section's bytes. Two sections share a row, and so its cache line."""
        for first in range(0, len(dense), 2):
            pair = dense[first : first + 2]
            sources: list[int | Array | None] = []
            for lanes in pair:
                sources += [lane.members[0] if lane.codes is None else lane.codes for lane in lanes]
                sources += [None] * (width - len(lanes))
            rows = interleave(self.columns, sources, len(dense) <= 2, n_threads)
            for i in range(len(pair)):
                yield rows[:, i * width : (i + 1) * width]


def _spreads(lanes: list[Lane], origin: int, cells: Integers) -> Array:
    """List the cells of each bundled code, of its parent, and of the bin that it sets."""
    spreads = [np.empty((0, 3), dtype=np.int64)]
    for position, lane in enumerate(lanes):
        if lane.meanings is not None:
            parents, features, bins = lane.meanings[1:].T
            codes = np.stack([np.arange(1, len(lane.meanings)), parents])
            own = GROUP_SIZE * (origin + codes) + position
            spreads.append(np.column_stack([*own, cells[features] + GROUP_SIZE * bins]))
    return np.concatenate(spreads)
