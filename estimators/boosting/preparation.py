"""From selected rows to bins. Fits on the same rows share this work."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._core.trees import MOST_BINS, MOST_LEVELS, Columns
from ..heads import Head
from ..inputs import Schema
from ..typing import Array, Floats, Integers
from .binning import Bins, learn_bins, select_rows
from .forest import Forest
from .selection import Selection
from .settings import Settings
from .statistics import has_many_levels, learn_statistics, plan_statistics

ROWS_PER_LEVEL = 10


class Split(NamedTuple):
    """Rows to train on, and rows to judge by, if there are any."""

    train: Selection
    held_out: Selection | None


class Binned(NamedTuple):
    """Rows as `columns` of bins. `derived` are the statistics' columns for their whole table."""

    selection: Selection
    derived: list[Array]
    columns: Columns


class Prepared(NamedTuple):
    """The forest to add to, and a split's rows in the bins of its training rows."""

    start: Forest
    bins: Bins
    train: Binned
    held_out: Binned | None


def prepare(
    split: Split, schema: Schema, head: Head, settings: Settings, start: Forest | None
) -> Prepared:
    """Bin a split, for a fit that continues `start` or, if that is None, the best constant."""
    (train, held_out), n_threads = split, settings.n_threads
    start, derived = _prepare_start(train, schema, head, settings, start)
    rows = select_rows(train.table, derived, train.rows)
    n_levels = _count_levels(schema, len(derived), train.n_rows)
    bins = learn_bins(rows, n_levels, settings.max_bins, settings.min_rows, n_threads)
    binned = Binned(train, derived, bins.apply(rows, n_threads))
    if held_out is None:
        return Prepared(start, bins, binned, None)
    if held_out.table is not train.table:
        derived = start.statistics.derive(held_out.table, n_threads)
    columns = bins.apply(select_rows(held_out.table, derived, held_out.rows), n_threads)
    return Prepared(start, bins, binned, Binned(held_out, derived, columns))


def _prepare_start(
    train: Selection, schema: Schema, head: Head, settings: Settings, start: Forest | None
) -> tuple[Forest, list[Array]]:
    """Return the forest to add to, with statistics of these rows, and their derived columns."""
    if start is None:
        baseline = head.baseline(train.targets, train.weights, train.offset)
    else:
        baseline = start.baseline

    def differentiate(rows: Selection) -> tuple[Floats, Floats]:
        return rows.level_derivatives(head, baseline)

    if start is None:
        may_pair = settings.constraints.may_interact if settings.pairs_levels else None
        plan = plan_statistics(train, schema, differentiate, may_pair, settings.seed)
        start = Forest.empty(baseline, schema.n_columns, plan, settings.shared)
    if train.n_rows < start.n_rows:  # statistics of fewer rows would mislead the old trees
        return start, start.statistics.derive(train.table, settings.n_threads)
    statistics, derived = learn_statistics(
        start.statistics, train, differentiate, settings.seed, settings.n_threads
    )
    return replace(start, statistics=statistics), derived


def _count_levels(schema: Schema, n_derived: int, n_rows: int) -> Integers:
    """Return each column's number of levels: 0 if it is numeric, and -1 if it is not split.

    Statistics miss a level that acts only together with other columns. So a categorical whose
    levels each have a bin and enough rows is also split itself: by subsets if it can be, and
    otherwise as a number.
    """
    n_levels = np.zeros(schema.n_columns + n_derived, dtype=np.intp)
    for column, levels in schema.levels.items():
        if not has_many_levels(schema, column):
            n_levels[column] = len(levels) or -1
        elif len(levels) > min(MOST_BINS, n_rows // ROWS_PER_LEVEL):
            n_levels[column] = -1
        elif len(levels) <= MOST_LEVELS:
            n_levels[column] = len(levels)
    if schema.offset_position is not None:
        n_levels[schema.offset_position] = -1
    return n_levels
