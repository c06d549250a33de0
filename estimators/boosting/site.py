"""Where the rows of a fit are. `LocalSite` has them in memory, and `remote/` on a cluster."""

from typing import Any, Protocol

from sklearn.utils import _safe_indexing, indexable  # both public, despite the underscore

from ..heads import Head
from ..holdout import fold_rows, split_rows
from ..inputs import Labelled, Schema
from ..typing import Features, Target
from .binning import Bins
from .builder import Builder, LocalBuilder
from .forest import Forest
from .preparation import Binned, Prepared, Split, prepare
from .selection import Selected, Selection
from .settings import Settings
from .tracking import Followed, Tracked

Given = tuple[Features, Target]  # X and y as the user passed them


class Site(Protocol):
    """All that a fit asks of its rows. What one method returns, only this site's others take."""

    @property
    def everything(self) -> Selected:
        """The rows of X that have a weight."""

    @property
    def validation(self) -> Selected | None:
        """Those of X_val."""

    def split(self, size: float, seed: int, stratify: bool) -> Split:
        """Hold out a fraction, or a number, of the rows."""

    def folds(self, n_folds: int, size: float, seed: int) -> list[Split]:
        """Do that up to `n_folds` times, and never hold a row out twice."""

    def as_given(self, rows: Any, step: int) -> Given:
        """Return one in `step` of some selected rows, as the user passed them."""

    def prepare(
        self, split: Split, schema: Schema, head: Head, settings: Settings, start: Forest | None
    ) -> Prepared:
        """Bin a split, for a fit that continues `start` or, if that is None, the best constant."""

    def track(
        self, rows: Any, head: Head, start: Forest, n_threads: int, max_leaves: int
    ) -> Followed:
        """Give binned rows the raw scores of `start`."""

    def builder(self, rows: Any, bins: Bins, settings: Settings, rate: float) -> Builder:
        """Return what grows trees on tracked rows."""


class LocalSite:
    """Rows in this process's memory. `given` has the training rows, then the validation rows."""

    prepare = staticmethod(prepare)

    def __init__(
        self, data: Labelled, validation: Labelled | None, given: tuple[Given, Given]
    ) -> None:
        self.data, self.given = data, given
        self.everything = Selection.of(data)
        self.validation = None if validation is None else Selection.of(validation)

    def split(self, size: float, seed: int, stratify: bool) -> Split:
        parts = split_rows(self.data, size, seed, stratify)
        return Split(*(Selection.of(self.data, rows) for rows in parts))

    def folds(self, n_folds: int, size: float, seed: int) -> list[Split]:
        folds = fold_rows(self.data, n_folds, size, seed)
        return [Split(*(Selection.of(self.data, rows) for rows in fold)) for fold in folds]

    def as_given(self, rows: Selection, step: int) -> Given:
        X, y = (
            _safe_indexing(indexable(data)[0], rows.positions[::step])
            for data in self.given[rows is self.validation]
        )
        return X, y

    def track(
        self, rows: Binned, head: Head, start: Forest, n_threads: int, max_leaves: int
    ) -> Tracked:
        return Tracked(rows, head, start, n_threads, max_leaves)

    def builder(self, rows: Tracked, bins: Bins, settings: Settings, rate: float) -> Builder:
        return LocalBuilder(rows, bins, settings, rate)
