"""The raw scores of a linear model, from rows in whichever layout they came."""

import numpy as np

from ._core.linear import Matrix, column_scores, scores
from .inputs import Schema, Table
from .inputs.design import column_starts, design_matrix, refuse_non_finite
from .typing import Floats

LONG_COLUMN = 64  # rows, from which an array's columns are worth reading where they lie


def linear_product(table: Table, schema: Schema, weights: Floats, n_threads: int) -> Floats:
    """Return the design matrix times C-ordered weights, whose last line is the intercept."""
    values = table.values
    if isinstance(values, np.ndarray) and len(values) >= LONG_COLUMN:
        values = list(values.T) if values.strides[0] == values.itemsize else values
    if isinstance(values, list):
        raw = column_scores(values, column_starts(schema), schema.levels, weights, n_threads)
    else:
        raw = scores(Matrix(design_matrix(table, schema), n_threads), weights)
    if not np.isfinite(raw).all():
        refuse_non_finite(design_matrix(table, schema), schema)
    return raw
