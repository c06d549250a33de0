"""From selected rows to bins. Fits on the same rows share this work."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from .._core.trees import MOST_BINS, MOST_LEVELS, Columns
from ..heads import Head
from ..inputs import Schema
from ..typing import Integers
from .binning import Bins, Piece, Sampled, learn_bins, select_rows
from .forest import Forest
from .selection import Selected, Selection
from .settings import Settings
from .statistics import Differentiate, has_many_levels, learn_statistics, plan_statistics

ROWS_PER_LEVEL = 10


class Split(NamedTuple):
    """Rows to train on, and rows to judge by, if there are any."""

    train: Selected
    held_out: Selected | None


class Binned(NamedTuple):
    """Rows as `columns` of bins, and the pieces of tables that they came from."""

    selection: Selection
    pieces: list[Piece]
    columns: Columns


class Prepared(NamedTuple):
    """The forest to add to, and a split's rows in the bins of its training rows.

    The rows are `Binned`, or whatever stands for them on another site.
    """

    start: Forest
    bins: Bins
    train: Any
    held_out: Any | None


def prepare(
    split: Split, schema: Schema, head: Head, settings: Settings, start: Forest | None
) -> Prepared:
    """Bin a split, for a fit that continues `start` or, if that is None, the best constant."""
    train, held_out = cast(tuple[Selection, Selection | None], split)
    n_threads = settings.n_threads
    start, differentiate = plan_start(train, schema, head, settings, start)
    if differentiate is None:
        derived = start.statistics.derive(train.table, n_threads)
    else:
        statistics, derived = learn_statistics(
            start.statistics, train, differentiate, settings.seed, n_threads
        )
        start = replace(start, statistics=statistics)
    pieces = [Piece(train.table, derived, train.rows)]
    rows = select_rows(pieces)
    bins = choose_bins(rows, schema, start, settings)
    binned = Binned(train, pieces, bins.apply(rows, n_threads))
    if held_out is None:
        return Prepared(start, bins, binned, None)
    if held_out.table is not train.table:
        derived = start.statistics.derive(held_out.table, n_threads)
    pieces = [Piece(held_out.table, derived, held_out.rows)]
    columns = bins.apply(select_rows(pieces), n_threads)
    return Prepared(start, bins, binned, Binned(held_out, pieces, columns))


def plan_start(
    train: Selected, schema: Schema, head: Head, settings: Settings, start: Forest | None
) -> tuple[Forest, Differentiate | None]:
    """Return the forest to add to and, if its statistics are to be learnt, what from.

    The baseline is that of a sample, which is the same wherever the rows are.
    """
    sample = train.sampled()
    if start is None:
        best = head.baseline(sample.targets, sample.weights, sample.offset)
        baseline = np.ascontiguousarray(best, np.float64)
    else:
        baseline = start.baseline
    differentiate = partial(
        Selection.level_derivatives, head=head, baseline=baseline, sample=sample
    )
    if start is None:
        may_pair = settings.constraints.may_interact if settings.pairs_levels else None
        plan = plan_statistics(train, schema, differentiate, may_pair, settings.seed)
        start = Forest.empty(baseline, schema.n_columns, plan, settings.shared)
    # Statistics of fewer rows would mislead the old trees.
    learns = len(start.statistics.crosses) and train.n_rows >= start.n_rows
    return start, differentiate if learns else None


def choose_bins(rows: Sampled, schema: Schema, start: Forest, settings: Settings) -> Bins:
    """Learn the bins of the columns of X, and of those that the statistics of `start` derive."""
    n_levels = _count_levels(schema, len(start.statistics.origins), rows.n_rows)
    return learn_bins(rows, n_levels, settings.max_bins, settings.min_rows, settings.n_threads)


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
