"""The public method, for which an engine supplies the nodes of its raw scores."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from numpy.typing import DTypeLike
from sklearn.utils.validation import check_is_fitted

from ..base import Estimator
from ..contributions import linear_weights

if TYPE_CHECKING:
    from onnx import ModelProto

    from .columns import Columns
    from .graph import Graph, Output, Value


class Exportable(Estimator):
    """An estimator whose engine can state its raw scores as ONNX nodes."""

    def to_onnx(self, dtype: DTypeLike | Mapping[str, DTypeLike] | None = None) -> "ModelProto":
        """Return the fitted model as an ONNX graph. This needs the `onnx` extra.

        A model fitted on an array has one input, `X`. One fitted on a frame has an input of shape
        (n_rows, 1) for each column, under its name. Text is fed as strings, and datetimes and
        durations as float64 seconds. A missing number is NaN, and a missing string is any that is
        no level, such as the one under "missing_text" in the metadata.

        Parameters
        ----------
        dtype : dtype or dict, optional
            The type in which columns of numbers are fed, or a type for some columns by name.
            By default it is float64, or a 64-bit integer where float64 would round the values.
            The graph computes in float64 whatever it is.

        Returns
        -------
        onnx.ModelProto
            Its outputs are "prediction", "probabilities" if the model has them, and "raw": what
            `predict`, `predict_proba` and `predict_raw` return. A multi-label prediction is
            always a matrix, whose columns follow `labels_`.
        """
        from .columns import Columns
        from .graph import Graph
        from .heads import describe

        check_is_fitted(self)
        graph = Graph()
        columns = Columns(graph, self._schema, dtype)
        raw = self._raw_nodes(graph, columns)
        if (position := self._schema.offset_position) is not None:
            raw += columns.numbers([position]) * self.head_.offset_mask
        outputs = self._output_nodes(graph, columns, raw)
        return graph.finish(type(self).__name__, outputs, describe(self.head_) | columns.describe())

    def _output_nodes(
        self, graph: "Graph", columns: "Columns", raw: "Value"
    ) -> dict[str, "Output"]:
        """Return the graph's outputs, given the raw scores with their offset."""
        from .heads import head_outputs

        return head_outputs(self.head_, raw)

    def _raw_nodes(self, graph: "Graph", columns: "Columns") -> "Value":
        """Return float64 scores of shape (n_rows, n_outputs), without the offset."""
        raise NotImplementedError


class LinearExport(Exportable):
    """For an estimator whose raw scores are the design matrix times `coef_`, plus `intercept_`."""

    def _raw_nodes(self, graph: "Graph", columns: "Columns") -> "Value":
        from .linear import linear_scores

        return linear_scores(graph, columns, *linear_weights(self))
