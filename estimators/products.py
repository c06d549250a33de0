"""The raw scores of a linear model, from rows in whichever layout they came."""

from typing import Any, NamedTuple

import numpy as np

from ._core.linear import Matrix, column_scores, scores
from .base import Estimator
from .inputs import Table
from .inputs.design import Design, column_starts, design_matrix, lies_by_column, refuse_non_finite
from .inputs.sparse import COMPRESSED_TYPES, can_multiply
from .inputs.table import Values
from .typing import Array, Features, Floats, Integers

MANY_ENTRIES = 4096  # of a sparse matrix, from which it pays not to check their order


class LinearScores(Estimator):
    """For an estimator whose raw scores are the design matrix times weights."""

    # What an engine defines.

    def _coefficients(self, columns: Integers | None = None) -> Floats:
        """Return a line of weights for each of these columns of the design, or for all of them.

        The offset's line is zero. The caller does not write to the result.
        """
        raise NotImplementedError

    def _intercepts(self) -> Floats | float:
        raise NotImplementedError

    def _score_row(self, values: Values) -> Floats | None:
        """Score a table of one row by means of `Schema.one_row`, unless that declines."""
        raise NotImplementedError

    # What it gets.

    def _weights(self) -> Floats:
        """Return the coefficients, and the intercepts as a last line."""
        return _stack(self._coefficients(), self._intercepts())

    def _predict_raw(self, X: Features) -> Floats:
        if type(X) in COMPRESSED_TYPES and (raw := self._score_in_place(X)) is not None:
            return raw
        return super()._predict_raw(X)

    def _raw_scores(self, table: Table) -> Floats:
        if table.n_rows == 1 and (raw := self._score_row(table.values)) is not None:
            return raw
        schema, columns = self._schema, _long_columns(table)
        if columns is None:
            raw = self._multiply(design_matrix(table, schema))
        else:
            layout = column_starts(schema), schema.levels
            raw = column_scores(columns, *layout, self._weights(), self._n_threads())
        if not np.isfinite(raw).all():
            refuse_non_finite(design_matrix(table, schema), schema)
        return raw

    def _multiply(self, design: Design) -> Floats:
        """Score a design. A few rows cost less than a copy of all the weights would."""
        n_rows, n_columns = design.shape
        if isinstance(design, np.ndarray):
            if n_rows < self.head_.n_outputs_:
                with np.errstate(invalid="ignore"):
                    return design @ self._coefficients() + self._intercepts()
        elif (n_entries := len(design.data)) < n_columns:
            lines = self._coefficients(design.indices.astype(np.intp))
            places = np.arange(n_entries, dtype=design.indptr.dtype)
            packed = _Packed(design.data, places, design.indptr, (n_rows, n_entries))
            return scores(Matrix(packed), _stack(lines, self._intercepts()))
        return scores(Matrix(design, self._n_threads()), self._weights())

    def _score_in_place(self, X: Any) -> Floats | None:
        """Score a long CSR or CSC matrix as it is. None leaves it to be tidied, or refused."""
        if getattr(X.data, "size", 0) < MANY_ENTRIES or not self.__sklearn_is_fitted__():
            return None
        schema = self._schema
        is_bare = schema.is_bare and schema.offset_position is None
        if not is_bare or not can_multiply(X, schema.n_columns):
            return None
        if X.format == "csr":
            raw = self._multiply(X)
        else:
            raw = X @ self._coefficients()
            raw += self._intercepts()
        return raw if np.isfinite(raw).all() else None


class _Packed(NamedTuple):
    """CSR rows with a column for each entry."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]


def _stack(coefficients: Floats, intercepts: Floats | float) -> Floats:
    weights = np.empty((len(coefficients) + 1, coefficients.shape[1]))
    weights[:-1], weights[-1] = coefficients, intercepts
    return weights


def _long_columns(table: Table) -> list[Array] | None:
    """Return the columns of a table, if they are best read where they lie."""
    values = table.values
    if isinstance(values, list):
        return values
    return list(values.T) if isinstance(values, np.ndarray) and lies_by_column(values) else None
