"""A small builder of ONNX graphs, in which arithmetic on values adds nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from ..typing import Array

# The first versions that have `TreeEnsemble`. Left to itself, onnx stamps a model with its own
# latest, which runtimes often cannot load yet.
IR_VERSION = 10
OPSETS = {"": 21, "ai.onnx.ml": 5}
ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
ROWS = "n_rows"


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. The other operand may be a value, an array or a number."""

    graph: "Graph"
    name: str

    def then(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        """Apply an operator whose first input is this value."""
        return self.graph.apply(operator, self, *others, **attributes)

    def cast(self, dtype: DTypeLike) -> "Value":
        return self.then("Cast", to=element_type(dtype))

    def take(self, positions: Any) -> "Value":
        """Return some columns of a matrix, or a single one as a vector."""
        return self.then("Gather", np.asarray(positions, np.int64), axis=1)

    def rows_of(self, table: Array) -> "Value":
        """Return `table[self]`."""
        return self.graph.apply("Gather", table, self)

    def position_in(self, keys: Array) -> "Value":
        """Return each entry's position among the keys, counted from 1, or 0 if it is not there."""
        positions, absent = np.arange(1, len(keys) + 1), np.array([0])
        if not len(keys):  # the operator needs at least one
            keys, positions = np.array(["" if keys.dtype == object else 0], keys.dtype), absent
        return self.then(
            "LabelEncoder", keys_tensor=keys, values_tensor=positions, default_tensor=absent
        )

    def __add__(self, other: Any) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.then("Mul", other)


class Output(NamedTuple):
    """A result, with its type and its shape within a row."""

    value: Value
    dtype: DTypeLike
    shape: tuple[int, ...]


class Graph:
    """Inputs, constants and nodes. Inputs are declared first, and so keep their names."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._names = {""}  # which ONNX reads as an absent input
        self._numbers = count()

    def input(self, name: str, dtype: DTypeLike, n_columns: int) -> Value:
        """Declare a matrix that the caller feeds."""
        name = self._claim(name)
        shape = ROWS, n_columns
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return Value(self, name)

    def constant(self, array: Any) -> Value:
        tensor = _tensor(np.asarray(array))
        tensor.name = self._claim(f"constant_{next(self._numbers)}")
        self._constants.append(tensor)
        return Value(self, tensor.name)

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Add a node. Inputs that are not values become constants, and arrays become tensors."""
        names = [(item if isinstance(item, Value) else self.constant(item)).name for item in inputs]
        n_results = 2 if operator == "TopK" else 1  # its indices must be named too
        results = [self._claim(f"{operator}_{next(self._numbers)}") for _ in range(n_results)]
        for key, item in attributes.items():
            attributes[key] = _tensor(item) if isinstance(item, np.ndarray) else item
        domain = "ai.onnx.ml" if operator in ML_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return Value(self, results[0])

    def side_by_side(self, matrices: Sequence[Value]) -> Value:
        return matrices[0] if len(matrices) == 1 else self.apply("Concat", *matrices, axis=1)

    def finish(
        self, title: str, outputs: Mapping[str, Output], metadata: dict[str, str]
    ) -> onnx.ModelProto:
        """Return the model that has these outputs."""
        declared = []
        for wanted, (value, dtype, shape) in outputs.items():
            name = self._claim(wanted)
            self._nodes.append(helper.make_node("Identity", [value.name], [name]))
            declared.append(
                helper.make_tensor_value_info(name, element_type(dtype), (ROWS, *shape))
            )
        model = helper.make_model(
            helper.make_graph(self._nodes, title, self._inputs, declared, self._constants),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            producer_name="headwood",
            producer_version=version("headwood"),
        )
        helper.set_model_props(model, metadata)
        return model

    def _claim(self, name: str) -> str:
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def _tensor(array: Array) -> onnx.TensorProto:
    if array.dtype != object:
        return numpy_helper.from_array(array)
    # Levels that came as bytes go back to those very bytes.
    texts = [text.encode(errors="surrogateescape") for text in array.ravel().tolist()]
    return onnx.TensorProto(data_type=onnx.TensorProto.STRING, dims=array.shape, string_data=texts)
