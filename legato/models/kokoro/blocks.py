"""The styled residual block that Kokoro's pitch predictor and its decoder share."""

import numpy as np

from legato.cpu.graph import Signal
from legato.cpu.layers import ConvLayer
from legato.cpu.whole import WholeGraph
from legato.models.kokoro.weights import Weights

_LEAK, _HALF_POWER = 0.2, 0.5**0.5
_TILE = 2  # at a row or two for each frame, larger tiles add more in reading weights than they save


def styled_block(graph: WholeGraph, weights: Weights, name: str, x: Signal, style: Signal) -> Signal:
    """`[rows, inputs]` to `[rows, outputs]`, or to twice the rows if the block has a `pool`."""
    zeros, ones = np.zeros((1, x.channels), np.float32), np.ones((1, 1, x.channels), np.float32)
    if f"{name}.conv1x1.weight" in weights:
        shortcut = graph.convolve(x, weights.conv(f"{name}.conv1x1", gain=_HALF_POWER))
    else:
        shortcut = graph.depthwise(x, ConvLayer(ones * _HALF_POWER, zeros))
    y = graph.instance_norm(x, style, weights.styling(f"{name}.norm1"), _LEAK)
    if f"{name}.pool.weight" in weights:
        y = graph.double(y, weights.transposed_conv(f"{name}.pool", stride=2))
        shortcut = graph.double(shortcut, _repeating(shortcut.channels))
    y = graph.convolve(y, weights.conv(f"{name}.conv1"), tile=_TILE)
    y = graph.instance_norm(y, style, weights.styling(f"{name}.norm2"), _LEAK)
    return graph.convolve(y, weights.conv(f"{name}.conv2", gain=_HALF_POWER), shortcut, tile=_TILE)


def _repeating(channels: int) -> ConvLayer:
    kernel = np.ones((3, channels, 1), np.float32)
    kernel[0] = 0
    return ConvLayer(kernel, np.zeros((1, channels), np.float32), stride=2)
