"""Learning from one chunk after another, at a cost per call that suits a single row."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from operator import attrgetter, is_
from typing import Any, Self

from ..distributed import is_dask
from ..inputs import Table, read_weights
from ..inputs.design import added_columns
from ..reading import check_length
from ..typing import Features, Floats, Target, Weights
from .base import OnlineModel
from .training import Plan, Rows


class StreamModel(OnlineModel):
    """Reads chunks, which may bring new levels, and makes one pass over each."""

    # The plan, with the objects that it was made from. Pickles leave it out.
    _planned: tuple[list[object], Plan] | None = None

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()  # type: ignore[no-untyped-call]
        return {name: value for name, value in state.items() if name != "_planned"}

    def _partial_fit(self, X: Features, y: Target, sample_weight: Weights, classes: Target) -> Self:
        if is_dask(X):
            raise TypeError(
                "partial_fit takes a chunk in memory, and got a Dask collection. Use fit, with "
                "warm_start=True to go on from the present model, or pass one computed partition."
            )
        with self._all_or_nothing():
            is_warm = self.__sklearn_is_fitted__()
            if is_warm:
                plan, table = self._current_plan(), self._read_more(X, sample_weight)
            else:
                plan, table = self._open_stream(X, y, sample_weight, classes)
            weights = read_weights(sample_weight, table.n_rows)
            targets, weights = self._read_targets(plan, y, weights, table.n_rows)
            n_threads = self._n_threads() if table.n_rows > 1 else 1  # to count them costs a row
            rows = Rows.read(self._schema, table, targets, weights, n_threads)
            self._n_targets, self.n_iter_ = rows.targets.shape[1], 1
            restore = self._prepare(plan, rows, is_warm)
            try:
                self._run_pass(plan, rows, rows.weighty(), is_repeat=False)
                self._calibrate_progressively()
            except BaseException:
                restore()
                raise
        return self

    # What the classifier redefines.

    def _learn_first_y(self, y: Target, weights: Floats | None, classes: Target) -> None:
        self._learn_y(y, weights)

    def _read_targets(
        self, plan: Plan, y: Target, weights: Floats | None, n_rows: int
    ) -> tuple[Floats, Floats | None]:
        """Return a chunk's encoded targets, and the weights to train with."""
        return self._encode(self._read_y(y), n_rows), weights

    def _plan_chunks(self) -> Plan:
        return self._make_plan()

    # The steps of reading.

    def _open_stream(
        self, X: Features, y: Target, sample_weight: Weights, classes: Target
    ) -> tuple[Plan, Table]:
        self._check_shared_parameters()
        table = self._learn_x(X, "from_dtype", sample_weight)
        y = self._read_y(y)
        check_length(y, table.n_rows)
        self._learn_first_y(y, read_weights(sample_weight, table.n_rows), classes)
        return self._plan_chunks(), table

    def _read_more(self, X: Features, sample_weight: Weights) -> Table:
        """Read a later chunk, and make room for the levels that it brings."""
        schema, table = self._schema.read_and_grow(X, sample_weight)
        if schema is not self._schema:
            self._table = self._table.with_columns(added_columns(self._schema, schema))
            self._schema = schema
        return table

    def _current_plan(self) -> Plan:
        """Check the parameters only if one has been replaced: that costs more than a row does."""
        objects = self._plan_sources()
        if self._planned is not None:
            earlier, plan = self._planned
            if len(objects) == len(earlier) and all(map(is_, objects, earlier)):
                return plan
        self._check_shared_parameters()
        self._check_same_offset()
        self._check_same_head()
        self._planned = objects, self._plan_chunks()
        return self._planned[1]

    def _plan_sources(self) -> list[object]:
        kind: type = type(self)
        objects = [*_parameter_getter(kind)(self), self.head_]
        for part in (self.optimizer, self.head):
            if part is not None:
                objects += vars(part).values()
        return objects


@cache
def _parameter_getter(kind: type) -> Callable[[object], tuple[object, ...]]:
    return attrgetter(*signature(kind).parameters)
