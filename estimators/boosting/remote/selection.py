"""Rows of a fit that are spread over the shards, numbered as if they were one table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.trees import take_columns
from ...distributed.shards import Part
from ...inputs import Table
from ...inputs.sampling import share_out, spread_sample
from ...typing import Array, Integers
from ..binning import Piece
from ..selection import Selection, step_for
from .link import Held, Link

Parts = dict[int, Selection]  # by the number of their partition, ascending; none is empty


class RemoteSelection:
    """The `Parts` that a step has chosen on each shard. `share` names their `Share`."""

    def __init__(self, link: Link, parts: Held, n_columns: int) -> None:
        lengths = dict(sorted(pair for own in link.ask(_count, parts) for pair in own))
        bounds = np.cumsum([0, *lengths.values()]).tolist()
        self.link, self.n_columns, self.n_rows = link, n_columns, int(bounds[-1])
        self.share = link.make(Share, parts, dict(zip(lengths, bounds, strict=False)))

    def sampled(self) -> Selection:
        return self._take(spread_sample(self.n_rows), ())

    def thinned(self, most_rows: int, columns: Sequence[int] = ()) -> Selection:
        return self._take(np.arange(0, self.n_rows, step_for(self.n_rows, most_rows)), columns)

    def _take(self, numbers: Integers, columns: Sequence[int]) -> Selection:
        answers = self.link.ask(Share.take, self.share, numbers.astype(np.uint32), columns)
        found, parts, cells = zip(*answers, strict=True)
        order = np.argsort(np.concatenate(found), kind="stable")
        values = [np.broadcast_to(np.nan, len(order))] * self.n_columns if columns else []
        for column, own in zip(columns, np.hstack(cells), strict=True):
            values[column] = own[order]
        table = Table(values, len(order), len(values))
        return Selection.join(parts).take(order)._replace(table=table, rows=None)


class Share:
    """One shard's rows of a selection, given the number of the first row of each part."""

    def __init__(self, parts: Parts, first_rows: dict[int, int]) -> None:
        self.parts, self.joined = parts, Selection.join(list(parts.values()))
        self.lengths = np.array([part.n_rows for part in parts.values()])
        starts = [first_rows[number] for number in parts]
        runs = zip(starts, starts + self.lengths, strict=True)
        self.numbers = np.concatenate([np.arange(*run, dtype=np.uint32) for run in runs])

    def places(self, numbers: Array) -> Integers:
        """Return where this shard keeps those of some ascending rows that it has."""
        places = np.searchsorted(self.numbers, numbers)
        return places.compress(self.numbers.take(places, mode="clip") == numbers)

    def positions(self, numbers: Array) -> dict[int, Integers]:
        """Return the positions of such rows in the table of each partition."""
        shares = zip(self.parts.items(), share_out(self.places(numbers), self.lengths), strict=True)
        return {number: own if p.rows is None else p.rows[own] for (number, p), own in shares}

    def take(self, numbers: Array, columns: Sequence[int]) -> tuple[Array, Selection, Array]:
        """Return which of some rows this shard has, those rows, and some of their columns."""
        places = self.places(numbers)
        cells = np.empty((0, len(places)))
        if columns:
            tables = (Piece(part.table, [], None).features() for part in self.parts.values())
            pairs = zip(tables, self.positions(numbers).values(), strict=True)
            cells = np.hstack([take_columns(*pair, np.array(columns)) for pair in pairs])
        return self.numbers[places], self.joined.take(places)._replace(rows=None), cells

    def select(self, choose: Callable[[int, Selection], Any]) -> Parts | None:
        """Return the rows that `choose` marks, given a partition's number and its rows here."""
        rows = {number: np.flatnonzero(choose(number, p)) for number, p in self.parts.items()}
        chosen = {n: self.parts[n].take(places) for n, places in rows.items() if len(places)}
        return chosen or None


def weighted_rows(parts: list[Part]) -> Parts | None:
    """Select the rows that have a weight."""
    return {part.number: Selection.of(part.data) for part in parts} or None


def _count(parts: Parts) -> list[tuple[int, int]]:
    return [(number, part.n_rows) for number, part in parts.items()]
