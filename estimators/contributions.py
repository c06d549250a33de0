"""Splitting raw scores into a term for each column of X."""

from collections.abc import Sequence

import numpy as np

from .base import Estimator
from .distributed import per_partition
from .inputs import Schema, Table
from .inputs.design import column_starts, design_matrix, design_width, refuse_non_finite
from .typing import Features, Floats


class Explainable(Estimator):
    """An estimator whose engine can tell what each column adds to a raw score."""

    @per_partition
    def predict_contributions(self, X: Features) -> Floats:
        """Split each row's raw scores among its columns.

        Trees give exact Shapley values (path-dependent TreeSHAP) around their mean score in
        training. Linear models give each coefficient times its value, around the intercept.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.

        Returns
        -------
        ndarray of shape (n_rows, n_features + 1) or (n_rows, n_outputs, n_features + 1)
            A term for each column of X, and last the baseline. They sum to `predict_raw`. A
            categorical column has one term, and that of the offset column is its value.
        """
        table = self._read_table(X)
        terms = np.zeros((table.n_rows, self.head_.n_outputs_, table.n_columns + 1))
        if table.n_rows:
            self._fill_contributions(table, terms)
        if table.offset is not None:
            terms[:, :, self._schema.offset_position] = np.outer(
                table.offset, self.head_.offset_mask
            )
        return terms[:, 0] if terms.shape[1] == 1 else terms

    def _fill_contributions(self, table: Table, terms: Floats) -> None:
        """Fill zeros of shape (n_rows, n_outputs, n_columns + 1), but for the offset's column."""
        raise NotImplementedError


class LinearContributions(Explainable):
    """For an estimator whose raw scores are the design matrix times `coef_`, plus `intercept_`."""

    def _fill_contributions(self, table: Table, terms: Floats) -> None:
        coef, intercept = linear_weights(self)
        _fill_products(table, self._schema, coef, terms)
        terms[:, :, -1] = intercept


def column_names(schema: Schema) -> Sequence[str]:
    """Return the names of the columns of X, which are `x0`, `x1`, ... if it had none."""
    return schema.names or [f"x{position}" for position in range(schema.n_columns)]


def linear_weights(model: Estimator) -> tuple[Floats, Floats]:
    """Return a linear model's coefficients, with a row for each output, and its intercepts.

    They are checked, since a user may have assigned them.
    """
    coef = np.array(model.coef_, np.float64, copy=None, ndmin=2)  # type: ignore[attr-defined]
    if coef.shape != (shape := (model.head_.n_outputs_, design_width(model._schema))):
        raise ValueError(f"coef_ has shape {coef.shape}, but the model needs {shape}.")
    return coef, np.atleast_1d(model.intercept_)  # type: ignore[attr-defined]


def _fill_products(table: Table, schema: Schema, coef: Floats, terms: Floats) -> None:
    design = design_matrix(table, schema)
    refuse_non_finite(design, schema)
    if isinstance(design, np.ndarray):
        np.multiply(design[:, np.newaxis], coef, out=terms[:, :, :-1])
        return
    # A row stores at most one entry for a column of X, even if that has many levels.
    rows = np.repeat(np.arange(table.n_rows), np.diff(design.indptr))
    columns = np.searchsorted(column_starts(schema), design.indices, side="right") - 1
    terms[rows, :, columns] = design.data[:, np.newaxis] * coef.T[design.indices]
