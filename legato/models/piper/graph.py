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
from onnx import helper

from legato.models.piper.weights import Conv, Floats, Weights

SPEAKER = "speaker"
_OPSET, _IR_VERSION = 20, 9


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


@dataclass(frozen=True, eq=False)
class Carried:
    """Rows that one run leaves to the next: the output `name + ".next"` is then the input `name`."""

    name: str
    initial: Floats


class Graph:
    def __init__(self) -> None:
        self.constants: dict[str, NDArray[Any]] = {}
        self.derived: dict[str, Callable[[Span], NDArray[Any]]] = {}
        self.signals: list[Signal] = []
        self.carried: list[Carried] = []
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: dict[str, np.dtype[Any]] = {}
        self._names = map("t{}".format, count())

    def input(self, name: str, dtype: type = np.float32) -> str:
        self._inputs[name] = np.dtype(dtype)
        return name

    def signal(self, name: str, channels: int) -> Signal:
        self.signals.append(Signal(self.input(name), channels))
        return self.signals[-1]

    def derive(self, value: Callable[[Span], Any], dtype: type = np.int64) -> str:
        """An input that depends on the span alone."""
        name = self.input(next(self._names), dtype)
        self.derived[name] = lambda span: np.ascontiguousarray(value(span), dtype)
        return name

    def carry(self, initial: Floats) -> str:
        """An input that holds `initial` in the first run, and afterwards what the last one gave `keep`."""
        self.carried.append(Carried(self.input(next(self._names)), initial))
        return self.carried[-1].name

    def keep(self, carried: str, tensor: str, start: str, stop: str) -> None:
        self._nodes.append(helper.make_node("Slice", [tensor, start, stop], [f"{carried}.next"]))

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = next(self._names)
        self.constants[name] = np.ascontiguousarray(value, dtype)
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

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        """The graph, with every constant named but left out, for the session to take from `constants`."""
        graph = helper.make_graph(
            self._nodes,
            "piper",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
                for name, dtype in self._inputs.items()
            ],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            [onnx.numpy_helper.from_array(value, name) for name, value in self.constants.items()],
        )
        return helper.make_model(
            graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", _OPSET)]
        )

    def takes(self, name: str) -> bool:
        return name in self._inputs
