"""What all the partitions hold together: their columns, classes and tags, and a sample of y."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from ..heads.labels import read_labels
from ..inputs import Schema, learn_schema, read_weights
from ..inputs.columns import read_floats
from ..inputs.sampling import share_out, spread_sample
from ..typing import Array, Floats, Integers, Target
from .alignment import Given
from .blocks import count_rows, join_rows, take_rows
from .cluster import Cluster


class Findings(NamedTuple):
    """What one partition holds in its `n_rows` rows of positive weight.

    `witnesses` are rows of y that between them show every class or tag. With one class per row,
    `totals` has the weight of each witness's class.
    """

    n_rows: int
    schema: Schema | None = None
    witnesses: Target = None
    totals: Floats | None = None


class Survey:
    """Looks at every partition, and keeps as `given` those that have a row of positive weight.

    `options` are those of `learn_schema`, or None if the schema is not wanted.
    """

    def __init__(
        self,
        cluster: Cluster,
        given: Sequence[Future[Given]],
        has_labels: bool,
        options: dict[str, Any] | None,
    ) -> None:
        numbers = range(len(given))
        found = cluster.collect(_inspect, given, numbers, has_labels=has_labels, options=options)
        self.numbers = [number for number in numbers if found[number].n_rows]
        if not self.numbers:
            raise ValueError(
                "sample_weight is zero for every row. At least one weight must be positive."
            )
        self.cluster, self.has_labels = cluster, has_labels
        self.given = [given[number] for number in self.numbers]
        self._found: list[Findings] = [found[number] for number in self.numbers]
        self.n_rows = sum(findings.n_rows for findings in self._found)

    def schema(self) -> Schema:
        """Return the schema that all the rows would have in one table."""
        return merge_schemas([found.schema for found in self._found if found.schema is not None])

    def witnesses(self) -> tuple[Target, Floats]:
        """Return rows of y, and weights, that have the classes and class totals of all the rows."""
        y = join_rows([found.witnesses for found in self._found])
        return y, join_rows([found.totals for found in self._found])

    def sample(self) -> tuple[Target, Floats | None]:
        """Return the sampled rows of y with their weights, and witnesses for what they may lack."""
        lengths = np.array([found.n_rows for found in self._found])
        rows = spread_sample(self.n_rows)
        parts = self.cluster.collect(_sample, self.given, share_out(rows, lengths))
        y, weights = (join_rows(column) for column in zip(*parts, strict=True))
        if not self.has_labels or len(rows) == self.n_rows:
            return y, weights
        witnesses, _ = self.witnesses()
        if weights is not None:
            weights = np.append(weights, np.full(count_rows(witnesses), weights.mean()))
        return join_rows([y, witnesses]), weights


def merge_schemas(schemas: Sequence[Schema]) -> Schema:
    """Unite the levels. A partition in which a column has only gaps says nothing of its kind."""
    first = schemas[0]
    for schema in schemas:
        if (schema.n_columns, schema.names) != (first.n_columns, first.names):
            raise ValueError(
                "The partitions of X have different columns: "
                f"{first.names or first.n_columns} and {schema.names or schema.n_columns}."
            )
    levels, kinds, origins = {}, {}, {}
    for j in sorted({j for schema in schemas for j in (*schema.levels, *schema.kinds)}):
        telling = [schema for schema in schemas if len(schema.levels.get(j, [None]))] or [first]
        if found := [schema.kinds[j] for schema in telling if j in schema.kinds]:
            kinds[j] = found[0]
        alike = [schema for schema in telling if schema.kinds.get(j) == kinds.get(j)]
        if lists := [schema.levels[j] for schema in alike if j in schema.levels]:
            levels[j] = _unite(lists)
    for j in sorted({j for schema in schemas for j in schema.origins}):
        medians = sorted(schema.origins[j] for schema in schemas if j in schema.origins)
        origins[j] = medians[len(medians) // 2]
    return replace(first, levels=levels, kinds=kinds, origins=origins)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where bad input lies, since messages count rows from the start of what they saw."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In {place}: {error}") from error


def weights_of(given: Given) -> Floats | None:
    """Check a partition's weights, which may all be zero."""
    n_rows = count_rows(given.X)
    if given.weights is not None and not read_floats(given.weights, "sample_weight").any():
        return np.zeros(n_rows)
    return read_weights(given.weights, n_rows)


def _unite(lists: Sequence[Array]) -> Array:
    joined = np.concatenate(lists)
    return np.array(sorted(set(joined.tolist())), dtype=joined.dtype)


def _inspect(
    given: Given, number: int, has_labels: bool, options: dict[str, Any] | None
) -> Findings:
    with located(f"partition {number}"):
        weights = weights_of(given)
        n_rows = count_rows(given.X) if weights is None else int(np.count_nonzero(weights))
        if not n_rows:
            return Findings(0)
        schema = None
        if options is not None:
            schema, _ = learn_schema(given.X, sample_weight=weights, **options)
        if not has_labels:
            return Findings(n_rows, schema)
        rows, totals = _find_witnesses(given.y, weights)
        return Findings(n_rows, schema, take_rows(given.y, rows), totals)


def _find_witnesses(y: Target, weights: Floats | None) -> tuple[Integers, Floats]:
    labels = read_labels(y)
    live = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
    if labels.rows is not None and not labels.is_single:
        rows, tags = labels.tags
        counted = slice(None) if weights is None else weights[rows] > 0
        firsts = np.unique(tags.codes[counted], return_index=True)[1]
        chosen = np.union1d(rows[counted][firsts], live[:1])
        return chosen, np.ones(len(chosen))
    if not labels.is_single or _has_unknown_cells(labels.array):
        return live[:1], np.ones(1)
    codes = labels.classes.codes
    totals = np.bincount(codes, weights).astype(np.float64)
    examples = np.zeros(len(totals), dtype=np.intp)
    examples[codes] = np.arange(len(codes))
    return examples[totals > 0], totals[totals > 0]


def _has_unknown_cells(column: Any) -> Any:
    """Tell whether one column can only be a label matrix; if it is not, encoding refuses it."""
    return isinstance(column, np.ndarray) and column.dtype.kind == "f" and np.isnan(column).any()


def _sample(given: Given, places: Integers) -> tuple[Target, Floats | None]:
    if (weights := weights_of(given)) is None:
        return take_rows(given.y, places), None
    rows = np.flatnonzero(weights)[places]
    return take_rows(given.y, rows), weights[rows]
