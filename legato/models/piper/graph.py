"""Builds ONNX graphs that run on one span of a signal at a time.

Every tensor is `[rows, channels]`, with time down the rows. Its length follows from the span alone, so the
graphs hold no shape arithmetic: slice bounds and gather indices are worked out here, and fed as inputs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from legato.models.piper.weights import Conv, Floats, Weights

SPEAKER = "speaker"
_OPSET, _IR_VERSION = 20, 9
_INLINE_SIZE = 1024


class Span(NamedTuple):
    """The input rows of one run."""

    rows: int
    first: bool = True
    last: bool = True


@dataclass(frozen=True)
class Signal:
    """A tensor of the graph, and how it keeps time with the graph's input."""

    name: str
    channels: int
    rate: int = 1
    """Rows for each row of input."""
    lag: int = 0
    """Rows that wait for later input. The first span is this much short, and the last makes it up."""

    def rows(self, span: Span) -> int:
        return span.rows * self.rate + self.lag * (span.last - span.first)


class Graph:
    source: Signal

    def __init__(self) -> None:
        self._constants: dict[str, NDArray[Any]] = {}
        self.derived: dict[str, Callable[[Span], NDArray[Any]]] = {}
        self.carried: dict[str, Floats] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: dict[str, type] = {}
        self._names = map("t{}".format, count())

    def input(self, name: str, dtype: type = np.float32) -> str:
        self._inputs[name] = dtype
        return name

    def signal(self, name: str, channels: int) -> Signal:
        """The input that sets the span. A graph has one."""
        self.source = Signal(self.input(name), channels)
        return self.source

    def derive(self, value: Callable[[Span], Any], dtype: type = np.int64) -> str:
        """An input that depends on the span alone. A scalar becomes a vector of one, as Slice wants."""
        name = self.input(next(self._names), dtype)
        self.derived[name] = lambda span: np.ascontiguousarray(value(span), dtype)
        return name

    def carry(self, initial: Floats) -> str:
        """An input that holds `initial` in the first run, and afterwards what the last one gave `keep`."""
        name = self.input(next(self._names))
        self.carried[name] = initial
        return name

    def keep(self, carried: str, tensor: str, start: str, stop: str) -> None:
        self._nodes.append(helper.make_node("Slice", [tensor, start, stop], [f"{carried}.next"]))

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = next(self._names)
        self._constants[name] = np.ascontiguousarray(value, dtype)
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._names)
        self._nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def split(self, tensor: str, sizes: Sequence[int], axis: int) -> list[str]:
        names = [next(self._names) for _ in sizes]
        self._nodes.append(helper.make_node("Split", [tensor, self.ints(*sizes)], names, axis=axis))
        return names

    def reshape(self, tensor: str, *shape: int) -> str:
        return self.op("Reshape", tensor, self.ints(*shape))

    def sum(self, *terms: str) -> str:
        # ONNX Runtime's Sum takes twice as long.
        return reduce(partial(self.op, "Add"), terms)

    def map(self, op_type: str, x: Signal, *operands: str, **attributes: Any) -> Signal:
        """An operation that keeps the shape of `x`."""
        return replace(x, name=self.op(op_type, x.name, *operands, **attributes))

    def bias(self, rows: Floats) -> str:
        """`[1, channels]`, from one row for all speakers or one for each."""
        table = self.constant(rows)
        return table if len(rows) == 1 else self.op("Gather", table, self.input(SPEAKER, np.int64))

    def linear(self, x: Signal, layer: Conv) -> Signal:
        (matrix,) = layer.kernel
        product = self.op("Gemm", x.name, self.constant(matrix), self.bias(layer.bias))
        return replace(x, name=product, channels=matrix.shape[1])

    def layer_norm(self, x: Signal, weights: Weights, name: str) -> Signal:
        gain, shift = (self.constant(weights.tensor(f"{name}.{part}")) for part in ("gamma", "beta"))
        return self.map("LayerNormalization", x, gain, shift)

    def export(self, outputs: Sequence[str]) -> tuple[bytes, dict[str, Floats]]:
        """The model and, apart, its large weights: a session holds on to the bytes that it was made from."""
        constants, self._constants = self._constants, {}
        matrices = {name: value for name, value in constants.items() if value.size > _INLINE_SIZE}
        graph = helper.make_graph(
            self._nodes,
            "piper",
            [_declare(name, dtype) for name, dtype in self._inputs.items()],
            [_declare(name, np.float32) for name in outputs],
            [
                _external(name, value) if name in matrices else numpy_helper.from_array(value, name)
                for name, value in constants.items()
            ],
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets)
        return model.SerializeToString(), matrices

    def takes(self, name: str) -> bool:
        return name in self._inputs


def _declare(name: str, dtype: type) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)


def _external(name: str, value: Floats) -> onnx.TensorProto:
    tensor = onnx.TensorProto(name=name, data_type=onnx.TensorProto.FLOAT, dims=value.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=name)
    return tensor
