"""From raw scores to a head's answers, as nodes."""

import json

import numpy as np

from .. import heads
from ..heads import Head
from ..heads.base import drop_single_axis
from ..heads.calibration import CalibratedHead
from ..heads.classification import ClassificationHead, ThresholdHead
from ..heads.links import MAX_EXPONENT, MAX_LOGIT
from ..heads.regression import NumericHead
from ..typing import Array
from .graph import Output, Value


def head_outputs(head: Head, raw: Value) -> dict[str, Output]:
    """Return what the estimator's predicting methods would, in their types and shapes."""
    if getattr(heads, type(head).__name__, None) is not type(head):
        raise ValueError(
            f"to_onnx cannot export the head {type(head).__name__}: it is Python code, which an "
            "ONNX graph cannot run. Only the classes in headwood.heads can be exported."
        )
    if isinstance(head, ClassificationHead):
        outputs = {"prediction": _classes(head, raw)}
        if head.has_probabilities:
            outputs["probabilities"] = _probabilities(head, raw)
    else:
        shape = head.predict(drop_single_axis(np.zeros((1, head.n_outputs_)))).shape[1:]
        outputs = {"prediction": _shaped(_numbers(head, raw), shape)}
    return outputs | {"raw": _shaped(raw, (head.n_outputs_,) if head.n_outputs_ > 1 else ())}


def describe(head: Head) -> dict[str, str]:
    """Return the metadata that names the columns of a classifier's outputs."""
    if isinstance(head, heads.MultiLabelHead):
        return {"labels": json.dumps(head.labels_.tolist(), default=str)}
    if isinstance(head, ClassificationHead):
        return {"classes": json.dumps(_portable(head.classes_).tolist())}
    return {}


def _classes(head: ClassificationHead, raw: Value) -> Output:
    if not isinstance(head, ThresholdHead):
        chosen = raw.then("ArgMax", axis=1, keepdims=0)
    elif isinstance(head, heads.MultiLabelHead):
        dtype = _portable(np.zeros(0, getattr(head, "_dtype", np.int64))).dtype  # as y had it
        return Output(raw.then("Greater", head._cutoffs).cast(dtype), dtype, (head.n_outputs_,))
    else:
        chosen = raw.then("Greater", head._cutoffs).cast(np.int64).take(0)
    classes = _portable(head.classes_)
    return Output(chosen.rows_of(classes), classes.dtype, ())


def _portable(classes: Array) -> Array:
    """Return classes in a type that ONNX has: numbers as they are, and all else as text."""
    if classes.dtype.kind in "biuf":
        return classes.astype(f"{classes.dtype.kind}{min(classes.itemsize, 8)}")
    texts = [
        c.decode(errors="surrogateescape") if isinstance(c, bytes) else str(c) for c in classes
    ]
    return np.array(texts, dtype=object)


def _probabilities(head: ClassificationHead, raw: Value) -> Output:
    if isinstance(head, heads.MultiLabelHead):
        return _shaped(_sigmoid(raw), (head.n_outputs_,))
    if isinstance(head, heads.BinaryHead):
        return _shaped(_invert_odds(raw * [1.0, -1.0]), (2,))
    return _shaped(raw.then("Softmax", axis=1), (head.n_outputs_,))


def _numbers(head: Head, raw: Value) -> Value:
    """Return a regressor's prediction as a matrix."""
    if isinstance(head, NumericHead):
        return raw.then("Exp") if head.has_log_link else raw
    assert isinstance(head, CalibratedHead)
    scores = raw * head.slopes_ + head.shifts_
    first = scores.take([0])
    match head:
        case heads.QuantileHead():
            return scores.then("TopK", [head.n_outputs_], largest=0)
        case heads.LogNormalHead():
            return (first + (scores.take([1]) * 2.0).then("Exp") * 0.5).then("Exp")
        case heads.NormalHead() | heads.StudentTHead():
            return first
        case heads.GammaHead() | heads.PoissonHead() | heads.NegativeBinomialHead():
            return first.then("Exp")
        case heads.BetaHead() | heads.BinomialHead():
            return _sigmoid(first)
        case heads.DirichletHead() | heads.DirichletMultinomialHead():
            return scores.take(range(head.n_outputs_ - 1)).then("Softmax", axis=1)
        case heads.MultivariateNormalHead():
            return scores.take(range(head.n_columns_))
    raise ValueError(f"to_onnx has no nodes for the head {type(head).__name__}.")


def _sigmoid(raw: Value) -> Value:
    return _invert_odds(raw.then("Neg").then("Max", -MAX_LOGIT))


def _invert_odds(exponents: Value) -> Value:
    """Return 1 / (1 + exp(x)). A runtime's own Sigmoid may round small probabilities to zero."""
    return (exponents.then("Min", MAX_EXPONENT).then("Exp") + 1.0).then("Reciprocal")


def _shaped(matrix: Value, shape: tuple[int, ...]) -> Output:
    return Output(matrix if shape else matrix.take(0), np.float64, shape)
