"""Streaming convolutions, as matrix products over tiles of rows.

Each carries the input rows that later outputs need, so nothing is computed twice, and is padded with zeros
only at the two ends of the whole signal. ONNX Runtime's own Conv is avoided: Winograd's form needs two to
four times fewer multiplications.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from legato.models.piper import winograd
from legato.models.piper.graph import Graph, Signal, Span
from legato.models.piper.weights import Conv, Floats


@dataclass(frozen=True)
class Method:
    tile: int = 1
    """Output rows made together."""
    fast: bool = False
    """Winograd's form. It does less arithmetic on larger weights, so it pays only over many rows."""


DIRECT = Method()


def fast(layer: Conv, products: int) -> Method:
    """Winograd's form with `products` multiplications a tile, if the kernel has one."""
    taps = len(layer.kernel)
    tile = products - taps + 1
    return Method(tile, fast=True) if taps > 1 and tile > 1 else DIRECT


def reach(layer: Conv) -> int:
    """Rows that a convolution of stride 1 sees on each side."""
    return (len(layer.kernel) - 1) // 2 * layer.dilation


class Window:
    """A signal with the rows around it: its carried past, and zeros beyond its ends.

    Step `i` of a convolution reads the `extent + 1` rows that start at row `i`.
    """

    def __init__(self, graph: Graph, x: Signal, extent: int, padding: int, grain: int, hold: int = 0) -> None:
        """`hold` delays the steps further. The rows are filled out to a whole number of `grain` steps."""
        self._graph, self._grain, self._padding = graph, grain, padding
        self.steps = replace(x, lag=x.lag + extent - padding + hold)
        self._extra_steps = 2 * padding - extent

        def known(span: Span) -> int:
            return (padding if span.first else extent + hold) + x.rows(span)

        def zeros(span: Span) -> Floats:
            rows = (self.tiles(span) - hold // -grain) * grain + extent
            return np.zeros((rows - known(span), x.channels), np.float32)

        past = graph.carry(np.zeros((padding, x.channels), np.float32))
        self.rows = graph.op("Concat", past, x.name, graph.derive(zeros, np.float32), axis=0)
        graph.keep(past, self.rows, graph.derive(self.count), graph.derive(known))

    def count(self, span: Span) -> int:
        return self.steps.rows(span) + self._extra_steps * span.last

    def tiles(self, span: Span) -> int:
        return -(self.count(span) // -self._grain)

    def shifted(self, offset: int) -> Signal:
        """The row at `offset` in each step."""
        stop = self._graph.derive(lambda span: offset + self.count(span))
        return replace(self.steps, name=self._graph.op("Slice", self.rows, self._graph.ints(offset), stop))

    def centre(self) -> Signal:
        """The signal itself, delayed to keep time with the convolution's output."""
        return self.shifted(self._padding)


def in_step(graph: Graph, x: Signal, later: Signal) -> Signal:
    """`x`, held back to keep time with a signal that lags more."""
    return Window(graph, x, extent=0, padding=0, grain=1, hold=later.lag - x.lag).centre()


def convolve(
    graph: Graph, x: Signal, layer: Conv, method: Method, *, leak: float | None = None, hold: int = 0
) -> tuple[Signal, Window]:
    """`layer` over `x`, after a leaky ReLU if `leak` is given. The window holds `x` as it was."""
    padding = reach(layer)
    window = Window(graph, x, 2 * padding, padding, method.tile * layer.dilation, hold)
    y = replace(window.steps, channels=layer.kernel.shape[2])
    rows = graph.reshape(_tiled(graph, window, layer, method, leak), -1, y.channels)
    if method.tile * layer.dilation > 1:
        rows = graph.op("Slice", rows, graph.ints(0), graph.derive(y.rows))
    return replace(y, name=rows), window


def upsample(graph: Graph, x: Signal, layer: Conv, method: Method, *, leak: float) -> Signal:
    """A transposed convolution, as a plain one that makes `stride` rows side by side at each step."""
    width, inputs, outputs = layer.kernel.shape
    taps, crop = width // layer.stride, (width - layer.stride) // 2
    kernel = layer.kernel.reshape(taps, layer.stride, inputs, outputs)[::-1].transpose(0, 2, 1, 3)
    phases = Conv(kernel.reshape(taps, inputs, -1), np.tile(layer.bias, layer.stride))
    window = Window(graph, x, taps - 1, taps - 1, method.tile)
    y = Signal("", outputs, x.rate * layer.stride, x.lag * layer.stride + crop)
    rows = graph.reshape(_tiled(graph, window, phases, method, leak), -1, outputs)
    start = graph.derive(lambda span: crop * span.first)
    stop = graph.derive(lambda span: crop * span.first + y.rows(span))
    return replace(y, name=graph.op("Slice", rows, start, stop))


def depthwise(graph: Graph, x: Signal, layer: Conv) -> Signal:
    padding = reach(layer)
    window = Window(graph, x, 2 * padding, padding, grain=1)
    terms = [
        graph.op("Mul", window.shifted(tap * layer.dilation).name, graph.constant(gains))
        for tap, gains in enumerate(layer.kernel)
    ]
    return replace(window.steps, name=graph.sum(*terms, graph.bias(layer.bias)))


def _tiled(graph: Graph, window: Window, layer: Conv, method: Method, leak: float | None) -> str:
    """`[tiles, tile * dilation * outputs]`: the output rows in order, and then some that mean nothing."""
    taps, inputs, outputs = layer.kernel.shape
    tile, dilation = method.tile, layer.dilation
    size = tile + taps - 1
    rows = window.rows if leak is None else graph.op("LeakyRelu", window.rows, alpha=leak)
    bias = graph.bias(np.tile(layer.bias, tile * dilation))
    # With `dilation` rows laid side by side, a dilated convolution is a plain one.
    rows = graph.reshape(rows, -1, dilation * inputs)

    def positions(span: Span) -> NDArray[np.int64]:  # [size, tiles]
        return np.arange(size)[:, None] + np.arange(window.tiles(span)) * tile

    if not method.fast and dilation == 1:
        tiles = graph.op("Gather", rows, graph.derive(lambda span: positions(span).T, np.int32))
        matrix = graph.constant(_banded(layer.kernel, tile))
        return graph.op("Gemm", graph.reshape(tiles, -1, size * inputs), matrix, bias)

    forms = winograd.transforms(tile, taps)
    kernel = np.tensordot(forms.kernel, layer.kernel, 1)  # [size, inputs, outputs]
    tiles = graph.op("Gather", rows, graph.derive(positions, np.int32))
    spectra = graph.op("MatMul", graph.constant(forms.inputs), graph.reshape(tiles, size, -1))
    if kernel[0].size >= SPLIT:
        parts = graph.split(graph.reshape(spectra, size, -1, inputs), [1] * size, axis=0)
        products = graph.op(
            "Concat", *(graph.op("MatMul", p, graph.constant(k)) for p, k in zip(parts, kernel)), axis=0
        )
    else:
        products = graph.op("MatMul", graph.reshape(spectra, size, -1, inputs), graph.constant(kernel))
    phases = graph.op("MatMul", graph.constant(forms.outputs), graph.reshape(products, size, -1))
    ordered = graph.op("Transpose", graph.reshape(phases, tile, -1, dilation * outputs), perm=(1, 0, 2))
    return graph.op("Add", graph.reshape(ordered, -1, tile * dilation * outputs), bias)


SPLIT = 128 * 128


def _banded(kernel: Floats, tile: int) -> Floats:
    """`[(tile + taps - 1) * inputs, tile * outputs]`: the kernel once for each row of a tile."""
    taps, inputs, outputs = kernel.shape
    matrix = np.zeros((tile + taps - 1, inputs, tile, outputs), np.float32)
    for row in range(tile):
        matrix[row : row + taps, :, row] = kernel
    return matrix.reshape(-1, tile * outputs)
