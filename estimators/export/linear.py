"""The raw scores of a linear model, as nodes."""

import numpy as np

from ..inputs.design import column_starts
from ..typing import Floats
from .columns import Columns
from .graph import Graph, Value


def linear_scores(graph: Graph, columns: Columns, coef: Floats, intercept: Floats) -> Value:
    """Multiply the numbers by their coefficients, and look up that of each level."""
    schema, raw = columns.schema, graph.constant(intercept.astype(np.float64))
    starts, weights = column_starts(schema), coef.T.astype(np.float64, order="C")
    if schema.offset_position is not None:
        weights[starts[schema.offset_position]] = 0
    if numeric := [j for j in range(schema.n_columns) if j not in schema.levels]:
        raw += columns.numbers(numeric).then("MatMul", weights[starts[numeric]])
    for j in schema.levels:
        table = np.pad(weights[starts[j] : starts[j + 1]], [(1, 0), (0, 0)])
        raw += columns.codes(j).rows_of(table)
    return raw
