"""Reads a voice's weights, and the shape of its layers, out of its ONNX file.

Node and tensor names differ from one export to the next, and weights that were normalised have none. Biases
keep their PyTorch names, so a convolution is known by its bias, and its geometry is read from its node.
"""

from collections.abc import Callable
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from legato.cpu.layers import ConvLayer, Floats
from legato.errors import ConfigurationError

_UNBIASED = "dec.conv_post"  # the only convolution with no bias to name it
_FOLDED: dict[str, Callable[[Floats], Floats]] = {"Identity": np.asarray, "Neg": np.negative, "Exp": np.exp}


class VoiceWeights:
    """A voice's layers, by the names that they have in Piper's training code."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            graph = onnx.load(path, format="protobuf", load_external_data=False).graph
        except (OSError, DecodeError) as error:
            raise ConfigurationError(f"cannot read {path} as an ONNX model: {error}") from error
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._nodes = list(graph.node)
        self._producers = {name: node for node in self._nodes for name in node.output}
        self._convs = {
            node.input[2].removesuffix(".bias") if len(node.input) > 2 else _UNBIASED: node
            for node in self._nodes
            if node.op_type in ("Conv", "ConvTranspose")
        }
        self._unread = set(self._convs)

    def tensor(self, name: str) -> Floats:
        """A parameter, or a constant that the exporter left to be derived from one."""
        if name in self._tensors:
            return numpy_helper.to_array(self._tensors[name])
        node = self._producers.get(name)
        if node is None or node.op_type not in _FOLDED:
            raise self._unsupported(f"it has no weights named {name}")
        return _FOLDED[node.op_type](self.tensor(node.input[0]))

    def conv(self, name: str) -> ConvLayer:
        if name not in self._convs:
            raise self._unsupported(f"it has no convolution named {name}")
        self._unread.discard(name)
        node = self._convs[name]
        geometry = {attribute.name: attribute.ints[0] for attribute in node.attribute if attribute.ints}
        axes = (2, 0, 1) if node.op_type == "ConvTranspose" else (2, 1, 0)
        kernel = self.tensor(node.input[1]).transpose(axes)
        bias = np.zeros(kernel.shape[2], np.float32) if name == _UNBIASED else self.tensor(node.input[2])
        return ConvLayer(kernel, bias[None], geometry.get("dilations", 1), geometry.get("strides", 1))

    def norm(self, name: str) -> Floats:
        """`[2, channels]`: a layer norm's gain and shift."""
        return np.stack([self.tensor(f"{name}.{part}") for part in ("gamma", "beta")])

    def has_conv(self, name: str) -> bool:
        return name in self._convs

    def depth(self, pattern: str) -> int:
        """How many convolutions there are in a row, with 0, 1, 2... for the `{}` in `pattern`."""
        return len(list(takewhile(self.has_conv, map(pattern.format, count()))))

    def numbered(self, pattern: str) -> list[int]:
        """The numbers that fit the `{}` in a convolution's name, in ascending order."""
        before, _, after = pattern.partition("{}")
        middles = (name.removeprefix(before).removesuffix(after) for name in self._convs)
        return sorted(int(middle) for middle in middles if middle.isdigit())

    def phoneme_table(self) -> Floats:
        """`[symbols, width]`."""
        return self.tensor(self._reader("input", "Gather").input[0])

    def speaker_count(self) -> int:
        return len(self._speaker_table()) if self.has_conv("dec.cond") else 1

    def speaker_bias(self, name: str) -> Floats:
        """`[speakers, outputs]`: what the layer `name` makes of each speaker. A lone speaker adds zero."""
        if not self.has_conv(name):
            return np.zeros((1, 1), np.float32)
        layer = self.conv(name)
        return self._speaker_table() @ layer.kernel[0] + layer.bias

    def duration_affine(self) -> tuple[float, float]:
        """The shift and the scale that turn the duration flow's output into a log duration."""
        centred = self._reader("dp.flows.0.m", "Sub")
        scaled = self._reader(centred.output[0], "Mul")
        return float(self.tensor(centred.input[1])[0, 0]), float(self.tensor(scaled.input[1])[0, 0])

    def check_all_read(self, prefix: str) -> None:
        """Refuse a variant of the architecture, which would load and then speak noise."""
        if unread := sorted(name for name in self._unread if name.startswith(prefix)):
            raise self._unsupported(f"it has a layer that Piper's VITS lacks, {unread[0]}")

    def _speaker_table(self) -> Floats:
        return self.tensor(self._reader("sid", "Gather").input[0])

    def _reader(self, name: str, op_type: str) -> onnx.NodeProto:
        for node in self._nodes:
            if node.op_type == op_type and name in node.input:
                return node
        raise self._unsupported(f"no {op_type} node reads '{name}'")

    def _unsupported(self, reason: str) -> ConfigurationError:
        return ConfigurationError(f"{self._path} is not a Piper voice that Legato can run: {reason}")
