"""The graph's inputs, and the nodes that read them as the schema reads X."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..contributions import column_names
from ..inputs import Schema
from ..inputs.columns import exceeds_floats
from .graph import Graph, Value

FLOAT, TEXT = np.dtype(np.float64), np.dtype(object)
NUMBER_TYPES = [np.dtype(code) for code in "?bhiqBHIQfd"]
HALF = 2**32  # of a 64-bit integer


class Columns:
    """One input for unnamed columns that have one type, and otherwise an input for each."""

    def __init__(
        self, graph: Graph, schema: Schema, dtype: DTypeLike | Mapping[str, DTypeLike] | None
    ) -> None:
        self.graph, self.schema = graph, schema
        self._types = _choose_types(schema, dtype)
        self._codes: dict[int, Value] = {}
        self._matrix = None
        if schema.names is None and len(set(self._types)) == 1:
            self._matrix = graph.input("X", self._types[0], schema.n_columns)
        else:
            names = column_names(schema)
            self._inputs = [graph.input(*pair, 1) for pair in zip(names, self._types, strict=True)]

    def numbers(self, positions: Sequence[int]) -> Value:
        """Return some columns that are not categorical, as a float64 matrix."""
        parts = []
        for is_shifted, run in groupby(positions, self.schema.origins.__contains__):
            if is_shifted or self._matrix is None:
                parts += [self._shifted(position) for position in run]
            elif (chosen := list(run)) == list(range(self.schema.n_columns)):
                parts.append(self._matrix.cast(FLOAT))
            else:
                parts.append(self._matrix.take(chosen).cast(FLOAT))
        return self.graph.side_by_side(parts)

    def codes(self, position: int) -> Value:
        """Return a categorical's levels as a vector, counted from 1; 0 is missing or unseen."""
        if position not in self._codes:
            values, dtype = self._column(position).take(0), self._types[position]
            if dtype != TEXT:  # the operator has no other keys; unsigned ones wrap on both sides
                values = values.cast(dtype := FLOAT if dtype.kind == "f" else np.dtype(np.int64))
            self._codes[position] = values.position_in(self.schema.levels[position].astype(dtype))
        return self._codes[position]

    def describe(self) -> dict[str, str]:
        """Return the metadata that tells how to feed a gap, since a string tensor has no null."""
        texts = [j for j in self.schema.levels if self._types[j] == TEXT]
        taken = {level for j in texts for level in self.schema.levels[j].tolist()}
        gap = ""
        while gap in taken:
            gap += "?"
        return {"missing_text": gap}

    def _column(self, position: int) -> Value:
        return self._inputs[position] if self._matrix is None else self._matrix.take([position])

    def _shifted(self, position: int) -> Value:
        values, dtype = self._column(position), self._types[position]
        if not (origin := self.schema.origins.get(position, 0)):
            return values.cast(FLOAT)
        if dtype.kind not in "iu" or dtype.itemsize < 8:
            return values.cast(FLOAT) - float(origin)
        # By halves, which neither overflow nor round before the one final addition.
        low = values.then("Mod", dtype.type(HALF))
        high = (values - low).cast(FLOAT) - float(origin - origin % HALF)
        return high + (low.cast(FLOAT) - float(origin % HALF))


def _choose_types(schema: Schema, dtype: Any) -> list[np.dtype[Any]]:
    """Return each column's type. One `dtype` for all applies to the columns of numbers."""
    is_common = dtype is not None and not isinstance(dtype, Mapping)
    types = [_number_type(dtype) if is_common else FLOAT] * schema.n_columns
    if not is_common:
        for position, origin in schema.origins.items():
            types[position] = np.dtype(np.int64 if origin < 2**63 else np.uint64)
        for position, levels in schema.levels.items():
            types[position] = levels.dtype if exceeds_floats(levels) else FLOAT
    for position, kind in schema.kinds.items():
        types[position] = TEXT if kind == "strings" else FLOAT
    if isinstance(dtype, Mapping):
        positions = {name: position for position, name in enumerate(column_names(schema))}
        for name, wanted in dtype.items():
            if name not in positions or positions[name] in schema.kinds:
                raise ValueError(f"dtype names {name!r}, which is not a column of numbers in X.")
            types[positions[name]] = _number_type(wanted)
    for position, levels in schema.levels.items():
        with np.errstate(invalid="ignore", over="ignore"):
            if levels.astype(types[position]).tolist() != levels.tolist():
                column = schema.describe(position)
                raise ValueError(f"dtype {types[position]} cannot hold the levels of {column}.")
    return types


def _number_type(dtype: DTypeLike) -> np.dtype[Any]:
    if (found := np.dtype(dtype)) not in NUMBER_TYPES:
        raise ValueError(f"dtype must be float32, float64, an integer type or bool, got {found}.")
    return found
