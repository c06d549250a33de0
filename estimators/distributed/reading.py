"""From Dask collections to checked partitions, as `Estimator._read_training` reads local rows."""

import re
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.base import compute
from distributed import Future
from scipy.sparse import issparse
from sklearn.base import is_classifier

from ..base import Estimator
from ..heads import Head
from ..heads.classes import SingleLabelHead
from ..heads.labels import read_labels
from ..inputs import Labelled, Schema
from ..inputs.sampling import MAX_SAMPLE
from ..reading import check_length
from ..typing import Array, Features, Floats, Target, Weights
from .alignment import Given, Local, align, bundle
from .cluster import Cluster
from .dispatch import is_dask
from .survey import Survey, located, weights_of

PRINTED_TAGS = re.compile(r"""(\[(\d+(,? +\d+)*)?\]|[\[{]["'].*[\]}]|set\(\))$""")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Partitions on the cluster, in the order of their rows. Dask recomputes one that is lost.

    Attributes
    ----------
    parts, given : list of Future
        Each partition as engines take it, and as the user passed it.
    lengths : ndarray
        The rows of positive weight in each. None is without.
    """

    parts: list[Future[Labelled]]
    given: list[Future[Given]]
    lengths: Array

    @property
    def n_rows(self) -> int:
        """The rows of positive weight."""
        return int(self.lengths.sum())


def read_training(
    estimator: Estimator,
    cluster: Cluster,
    X: Features,
    y: Target,
    sample_weight: Weights,
    *,
    categorical_features: Any = "from_dtype",
    keep: bool = False,
) -> Dataset:
    """Check the shared parameters, give the estimator its schema and head, and read the rows.

    With `keep`, as in a warm start, the rows must suit the schema and head already fitted.
    """
    estimator._check_shared_parameters()
    estimator._require_y(y)
    options = None if keep else estimator._schema_options(categorical_features)
    survey = Survey(cluster, align(cluster, X, y, sample_weight), is_classifier(estimator), options)
    sample, weights = survey.sample()
    if keep:
        estimator._check_same_offset()
    else:
        estimator._adopt_schema(survey.schema())
    with located("a sample of y") if survey.n_rows > MAX_SAMPLE else nullcontext():
        (estimator._keep_head if keep else estimator._learn_y)(estimator._read_y(sample), weights)
    if survey.has_labels:
        _refuse_printed_tags(getattr(estimator, "classes_", ()))
        witnesses, totals = survey.witnesses()
        estimator._training_weights(estimator._read_y(witnesses), totals)  # learns class weights
    return read_surveyed(estimator, survey)


def _refuse_printed_tags(classes: Any) -> None:
    if len(classes) and all(isinstance(name, str) and PRINTED_TAGS.match(name) for name in classes):
        raise ValueError(
            f"The classes of y look like printed lists, such as {str(classes[0])!r}. Dask turns "
            'lists into strings unless you call dask.config.set({"dataframe.convert-string": '
            "False}) before making y. If they are meant as classes, rename them."
        )


def read_validation(
    estimator: Estimator, cluster: Cluster, X: Features, y: Target, sample_weight: Weights
) -> Dataset:
    """Read validation rows under the fitted schema and head. X may be a local table."""
    if X is None or y is None:
        raise ValueError("X_val and y_val must be passed together.")
    try:
        if is_dask(X):
            given = align(cluster, X, y, sample_weight)
        else:
            given = [
                cluster.submit(bundle, *map(Local, compute(X, y, sample_weight, traverse=False)))
            ]
        return read_surveyed(estimator, Survey(cluster, given, False, None))
    except ValueError as error:
        raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error


def read_surveyed(estimator: Estimator, survey: Survey) -> Dataset:
    """Read partitions under the estimator's schema, head and class weights."""
    cluster, head = survey.cluster, estimator.head_
    reader = Reader(estimator._schema, head, getattr(estimator, "_class_weights", None))
    parts = cluster.map(reader.read, survey.given, survey.numbers)
    tallies: list[Tally] = cluster.collect(_tally, parts)
    widths = {tally.n_targets for tally in tallies} | {estimator._n_targets or tallies[0].n_targets}
    if len(widths) > 1:
        raise ValueError(f"y must keep one number of columns, but has had {sorted(widths)}.")
    estimator._n_targets = widths.pop()
    if len({tally.is_sparse for tally in tallies}) > 1:
        raise ValueError("X has both sparse and dense chunks. Convert them with X.map_blocks.")
    kept = [i for i, tally in enumerate(tallies) if tally.n_rows]
    if not kept:
        raise ValueError("No row has a class that was seen at fit and a class_weight above zero.")
    lengths = np.array([tallies[i].n_rows for i in kept])
    if reader.class_weights is None and (n_unseen := survey.n_rows - lengths.sum()):
        warnings.warn(
            f"{n_unseen} rows have a class that was not seen at fit. "
            "They are left out of the loss.",
            stacklevel=2,
        )
    return Dataset([parts[i] for i in kept], [survey.given[i] for i in kept], lengths)


@dataclass(frozen=True, eq=False)
class Reader:
    """What a worker needs of a fitted estimator to read a partition."""

    schema: Schema
    head: Head
    class_weights: Floats | None

    def read(self, given: Given, number: int) -> Labelled:
        with located(f"partition {number}"):
            table, y, weights = self.schema.read(given.X), given.y, weights_of(given)
            if isinstance(self.head, SingleLabelHead):
                y = read_labels(y)
            targets = self.head.targets(y)
            check_length(targets, table.n_rows)
            if (factors := self._class_factors(y)) is not None:
                weights = factors if weights is None else factors * weights
            return Labelled(table, targets, weights)

    def _class_factors(self, y: Target) -> Floats | None:
        if not isinstance(self.head, SingleLabelHead):
            return None
        if self.class_weights is not None:
            return self.head.spread(self.class_weights, y)
        unseen = self.head.unseen(y)
        return np.where(unseen, 0.0, 1.0) if unseen.any() else None


class Tally(NamedTuple):
    n_rows: int
    n_targets: int
    is_sparse: bool


def count_weighted(data: Labelled) -> int:
    """Return the number of rows of positive weight."""
    return data.table.n_rows if data.weights is None else int(np.count_nonzero(data.weights))


def _tally(data: Labelled) -> Tally:
    return Tally(count_weighted(data), data.targets.shape[1], issparse(data.table.values))
