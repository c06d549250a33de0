"""Level statistics from the shards' sums, and bins from their sample."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ...heads import Head
from ...inputs import Schema
from ...typing import Array, Integers
from ..binning import Bins, Piece, Rows, select_rows, sort_stretches
from ..forest import Forest
from ..preparation import Binned, Prepared, Split, choose_bins, plan_start
from ..settings import Settings
from ..statistics import (
    Differentiate,
    Folds,
    Statistics,
    Tables,
    Tally,
    deal,
    derive_training,
    with_tables,
)
from .link import N_THREADS, Held
from .selection import RemoteSelection, Share

SAMPLED_COLUMNS = 8  # of a dense X, that the client holds at a time


class RemoteBinned(NamedTuple):
    """A selection, and the name of each shard's `Binned`."""

    selection: RemoteSelection
    binned: Held


def prepare(
    split: Split, schema: Schema, head: Head, settings: Settings, start: Forest | None
) -> Prepared:
    """Do as the local `prepare` does."""
    train, held_out = cast(tuple[RemoteSelection, RemoteSelection | None], split)
    start, differentiate = plan_start(train, schema, head, settings, start)
    if differentiate is None:
        rows = _RemoteRows.derived(train, start.statistics)
    else:
        statistics, rows = _learn_statistics(start.statistics, train, differentiate, settings.seed)
        start = replace(start, statistics=statistics)
    bins = choose_bins(rows, schema, start, replace(settings, n_threads=1))
    binned = rows.binned(bins)
    if held_out is None:
        return Prepared(start, bins, binned, None)
    others = _RemoteRows.derived(held_out, start.statistics)
    return Prepared(start, bins, binned, others.binned(bins))


class _RemoteRows:
    """The shards' pieces, as `learn_bins` wants to see them."""

    def __init__(self, selection: RemoteSelection, pieces: Held) -> None:
        self.selection, self.link, self.n_rows = selection, selection.link, selection.n_rows
        self.pieces, self.rows = pieces, self.link.make(select_rows, pieces)
        self.places: Held | None = None  # of the sample, which is sent once

    @classmethod
    def derived(cls, selection: RemoteSelection, statistics: Statistics) -> "_RemoteRows":
        return cls(selection, selection.link.make(_derive, selection.share, statistics, N_THREADS))

    def count_candidates(self, columns: Integers) -> Integers:
        counts: Integers = np.sum(self.link.ask(_count_candidates, self.rows, columns), axis=0)
        return counts

    def batch_size(self, n_columns: int, n_threads: int) -> int:
        is_dense = self.link.ask(_is_dense, self.pieces)[0]
        return SAMPLED_COLUMNS if is_dense else n_columns

    def sorted_sample(self, sample: Integers, columns: Integers) -> tuple[Array, Integers]:
        if self.places is None:
            numbers = sample.astype(np.uint32)
            self.places = self.link.make(Share.places, self.selection.share, numbers)
        parts = self.link.ask(_sorted_sample, self.rows, self.places, columns)
        starts = np.sum([own for _, own in parts], axis=0)
        values = np.empty(starts[-1], np.result_type(*(part for part, _ in parts)))
        filled = starts[:-1].copy()
        for part, own in parts:
            lengths = np.diff(own)
            values[np.arange(len(part)) + np.repeat(filled - own[:-1], lengths)] = part
            filled += lengths
        return sort_stretches(values, starts)

    def binned(self, bins: Bins) -> RemoteBinned:
        share = self.selection.share
        binned = self.link.make(_bin, share, self.pieces, self.rows, bins, N_THREADS)
        return RemoteBinned(self.selection, binned)


def _learn_statistics(
    plan: Statistics, train: RemoteSelection, differentiate: Differentiate, seed: int
) -> tuple[Statistics, _RemoteRows]:
    link = train.link
    folds = link.make(_deal, train.share, plan.directions, differentiate, seed)
    tables = [Tally.merge(link.ask(_tally, folds, cross)).tables() for cross in plan.crosses]
    statistics = with_tables(plan, tables)
    pieces = link.make(_derive_out_of_fold, train.share, folds, statistics, tables, N_THREADS)
    return statistics, _RemoteRows(train, pieces)


# On the workers.


def _deal(share: Share, directions: Array, differentiate: Differentiate, seed: int) -> list[Folds]:
    numbers = np.split(share.numbers, np.cumsum(share.lengths)[:-1])
    dealt = []
    for rows, own in zip(share.parts.values(), numbers, strict=True):
        gradient, hessian = differentiate(rows)
        dealt.append(Folds(rows, gradient @ directions, hessian, deal(own, seed)))
    return dealt


def _tally(folds: list[Folds], cross: Array) -> Tally:
    return Tally.merge([part.tally(cross)[0] for part in folds])


def _derive_out_of_fold(
    share: Share, folds: list[Folds], statistics: Statistics, tables: list[Tables], n_threads: int
) -> list[Piece]:
    pieces = []
    for rows, dealt in zip(share.parts.values(), folds, strict=True):
        own = list(map(dealt.look_up, statistics.crosses, tables))
        derived = derive_training(statistics, rows, own, n_threads)
        pieces.append(Piece(rows.table, derived, rows.rows))
    return pieces


def _derive(share: Share, statistics: Statistics, n_threads: int) -> list[Piece]:
    parts = share.parts.values()
    return [Piece(p.table, statistics.derive(p.table, n_threads), p.rows) for p in parts]


def _is_dense(pieces: list[Piece]) -> bool:
    return isinstance(pieces[0].table.values, np.ndarray | list)


def _count_candidates(rows: Rows, columns: Integers) -> Integers:
    return rows.count_candidates(columns)


def _sorted_sample(rows: Rows, places: Integers, columns: Integers) -> tuple[Array, Integers]:
    return rows.sorted_sample(places, columns)


def _bin(share: Share, pieces: list[Piece], rows: Rows, bins: Bins, n_threads: int) -> Binned:
    return Binned(share.joined, pieces, bins.apply(rows, n_threads))
