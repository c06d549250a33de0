"""A linear model whose weights are just its public `coef_` and `intercept_`."""

from .contributions import LinearContributions, linear_weights
from .export import LinearExport
from .inputs.design import coefficient_names, offset_columns
from .inputs.table import Values
from .products import LinearScores
from .typing import Array, Floats, Integers


class PublishedWeights(LinearScores, LinearContributions, LinearExport):
    """Predicts from those attributes as they stand, so a user may assign to them."""

    coef_: Floats
    intercept_: Floats | float

    @property
    def coef_names_(self) -> Array:
        """The name of each coefficient. A level of a category is named `column=level`."""
        return coefficient_names(self._schema)

    def _coefficients(self, columns: Integers | None = None) -> Floats:
        lines = linear_weights(self)[0].T
        lines = lines if columns is None else lines[columns]
        for offset in offset_columns(self._schema):  # whose published coefficient is 1
            lines = lines.copy()
            lines[offset if columns is None else columns == offset] = 0
        return lines

    def _intercepts(self) -> Floats | float:
        return self.intercept_

    def _score_row(self, values: Values) -> Floats | None:
        raw = self._schema.one_row.scores(values, self.coef_, self.intercept_)
        return raw if raw is not None and raw.size == self.head_.n_outputs_ else None
