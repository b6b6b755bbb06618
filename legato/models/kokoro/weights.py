"""Kokoro's weights, by the names and in the layouts that its PyTorch modules have.

The exporter folded weight normalisation and transposed the linear layers, and the results lost their names.
Biases kept theirs, so a layer is known by its bias, or failing that by the name of its node.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from legato.cpu.layers import ConvLayer, Floats, LstmLayer
from legato.errors import ConfigurationError
from legato.models.kokoro.onnx_file import Node, OnnxFile

_GATE_ORDER = [0, 2, 3, 1]  # ONNX has input, output, forget, cell


class Weights:
    """`tensors` holds a function for each name, so that a stage reads only what it uses.

    An LSTM has `input` `[2, 1024, inputs]`, `recurrent` `[2, 1024, 256]` and one summed `bias` `[2, 1024]`.
    """

    def __init__(self, tensors: Mapping[str, Callable[[], Floats]]) -> None:
        self.tensors = tensors

    def __getitem__(self, name: str) -> Floats:
        if name not in self.tensors:
            raise ValueError(f"it has no weights named {name}")
        return self.tensors[name]()

    def __contains__(self, name: str) -> bool:
        return name in self.tensors

    def conv(self, name: str, *, dilation: int = 1, gain: float = 1) -> ConvLayer:
        """A convolution or a linear layer, whose output is multiplied by `gain`."""
        kernel = np.atleast_3d(self[f"{name}.weight"]).transpose(2, 1, 0)
        bias = self[f"{name}.bias"] if f"{name}.bias" in self else np.zeros(kernel.shape[2], np.float32)
        return ConvLayer(kernel if gain == 1 else kernel * gain, bias[None] * gain, dilation)

    def transposed_conv(self, name: str, *, stride: int, input_gain: float = 1) -> ConvLayer:
        kernel = self[f"{name}.weight"].transpose(2, 0, 1) * input_gain
        return ConvLayer(kernel, self[f"{name}.bias"][None], stride=stride)

    def styling(self, name: str) -> ConvLayer:
        """From a style to the gains, and then the shifts, of an adaptive normalisation."""
        layer = self.conv(f"{name}.fc")
        return layer.plus(np.repeat(np.array([1, 0], np.float32), layer.bias.size // 2))

    def norm(self, name: str) -> Floats:
        """`[2, channels]`: a layer norm's gain and shift."""
        parts = ("gamma", "beta") if f"{name}.gamma" in self else ("weight", "bias")
        return np.stack([self[f"{name}.{part}"] for part in parts])

    def lstm(self, name: str) -> LstmLayer:
        return LstmLayer(*(self[f"{name}.{part}"] for part in ("input", "recurrent", "bias")))


@contextmanager
def read_weights(path: Path) -> Iterator[Weights]:
    """Whatever is found wrong with the weights while they are open is reported as the file's fault."""
    try:
        yield Weights(dict(_named_tensors(OnnxFile(path))))
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise ConfigurationError(f"cannot load {path} as Kokoro-82M v1.0 in float32: {error}") from error


def _named_tensors(file: OnnxFile) -> Iterator[tuple[str, Callable[[], Floats]]]:
    for name in file.names():
        if name.startswith(("encoder.", "decoder.")):  # the exporter's two wrappers
            yield name.partition(".")[2], partial(file.tensor, name)
    biases = {node.input[1]: node.input[0] for node in file.nodes if node.op_type == "Add"}
    for node in file.nodes:
        if node.op_type in ("Conv", "ConvTranspose"):
            layer = _biased_layer(node.input[2]) if len(node.input) > 2 else _node_layer(node)
            yield f"{layer}.weight", partial(file.tensor, node.input[1])
        elif node.op_type == "MatMul" and node.input[1] in file and node.output[0] in biases:
            yield f"{_biased_layer(biases[node.output[0]])}.weight", partial(_transposed, file, node.input[1])
        elif node.op_type == "LSTM":
            for part, name in zip(("input", "recurrent", "bias"), node.input[1:4], strict=True):
                yield f"{_node_layer(node)}.{part}", partial(_gates, file, name)


def _biased_layer(bias: str) -> str:
    return bias.partition(".")[2].removesuffix(".bias")


def _node_layer(node: Node) -> str:
    """`/encoder/F0.1/conv1x1/Conv` is `predictor.F0.1.conv1x1`."""
    layer = ".".join(node.name.split("/")[2:-1])
    return f"predictor.{layer}" if layer.startswith(("F0.", "N.", "shared")) else layer


def _transposed(file: OnnxFile, name: str) -> Floats:
    return file.tensor(name).T


def _gates(file: OnnxFile, name: str) -> Floats:
    tensor = file.tensor(name)
    if tensor.ndim == 2:  # the input's bias, and then the recurrence's
        tensor = tensor.reshape(2, 2, -1).sum(1)
    return tensor.reshape(2, 4, -1)[:, _GATE_ORDER].reshape(tensor.shape)
