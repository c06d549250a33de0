"""The averages of `scoring.py`, as ONNX nodes."""

import numpy as np

from .._core.losses import Logistic, Loss, Softmax
from ..export.columns import Columns
from ..export.graph import Graph, Value
from ..export.linear import linear_scores
from ..heads.links import MAX_EXPONENT
from ..typing import Floats


def averaged_scores(
    graph: Graph, columns: Columns, loss: Loss, coef: Floats, intercept: Floats
) -> Value:
    """Return the link of the mean prediction, from weights by draw and output."""
    coef, intercept = coef.swapaxes(0, 1), intercept.T
    scores = linear_scores(graph, columns, coef.reshape(intercept.size, -1), intercept.ravel())
    if (position := columns.schema.offset_position) is not None:
        scores += columns.numbers([position])
    scores = scores.then("Reshape", np.array([0, *intercept.shape]))  # 0 keeps the rows
    if isinstance(loss, Softmax):
        return _log_mean(scores.then("Softmax", axis=1))
    odds = scores.then("Max", -MAX_EXPONENT).then("Min", MAX_EXPONENT).then("Exp")
    if not isinstance(loss, Logistic):
        return _log_mean(odds)
    against = (odds + 1.0).then("Reciprocal")
    return _log_mean(odds * against) - _log_mean(against)


def _log_mean(values: Value) -> Value:
    return values.then("ReduceMean", np.array([2]), keepdims=0).then("Log")
