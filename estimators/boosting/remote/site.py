"""The `Site` of a fit on Dask collections."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...base import Estimator
from ...distributed.alignment import Given
from ...distributed.blocks import join_rows, take_rows
from ...distributed.cluster import Cluster
from ...distributed.reading import Dataset, read_training, read_validation
from ...heads import Head
from ...typing import Features, Integers, Target
from ..binning import Bins
from ..forest import Forest
from ..preparation import Split
from ..settings import Settings
from . import holdout
from .builder import RemoteBuilder
from .link import TRAINING, VALIDATION, Link
from .preparation import RemoteBinned, prepare
from .selection import RemoteSelection, Share, weighted_rows
from .tracking import RemoteTracked


@contextmanager
def open_site(
    estimator: Estimator,
    rows: tuple[Any, Any, Any],
    validation: tuple[Any, Any, Any] | None,
    options: dict[str, Any],
) -> Iterator["RemoteSite"]:
    """Read X, y and weights into shards that last as long as the block."""
    with Cluster() as cluster:
        datasets = [read_training(estimator, cluster, *rows, **options)]
        if validation is not None:
            datasets.append(read_validation(estimator, cluster, *validation))
        yield RemoteSite(cluster, datasets, estimator)


class RemoteSite:
    """The training rows, and perhaps validation rows, on a cluster."""

    prepare = staticmethod(prepare)

    def __init__(self, cluster: Cluster, datasets: list[Dataset], estimator: Estimator) -> None:
        self.cluster, self.datasets = cluster, datasets
        link = Link(cluster, datasets, estimator.n_jobs)
        self.everything, *others = (
            RemoteSelection(link, link.make(weighted_rows, name), estimator.n_features_in_)
            for name in (TRAINING, VALIDATION)[: len(datasets)]
        )
        self.validation = others[0] if others else None

    def split(self, size: float, seed: int, stratify: bool) -> Split:
        return holdout.split(self.everything, size, seed, stratify)

    def folds(self, n_folds: int, size: float, seed: int) -> list[Split]:
        return holdout.folds(self.everything, n_folds, size, seed)

    def as_given(self, rows: RemoteSelection, step: int) -> tuple[Features, Target]:
        numbers = np.arange(0, rows.n_rows, step, dtype=np.uint32)
        answers = rows.link.ask(Share.positions, rows.share, numbers)
        positions = dict(sorted(pair for own in answers for pair in own.items()))
        given = self.datasets[rows is self.validation].given
        parts = self.cluster.collect(_take, [given[i] for i in positions], positions.values())
        X, y = map(join_rows, zip(*parts, strict=True))
        return X, y

    def track(
        self, rows: RemoteBinned, head: Head, start: Forest, n_threads: int, max_leaves: int
    ) -> RemoteTracked:
        return RemoteTracked(rows, head, start, max_leaves)

    def builder(
        self, rows: RemoteTracked, bins: Bins, settings: Settings, rate: float
    ) -> RemoteBuilder:
        return RemoteBuilder(rows, bins, settings, rate)


def _take(given: Given, rows: Integers) -> tuple[Features, Target]:
    return take_rows(given.X, rows), take_rows(given.y, rows)
