"""Streaming convolutions, as matrix products over tiles of rows.

Each carries the input rows that later outputs need, so nothing is computed twice, and is padded with zeros
only at the two ends of the whole signal. ONNX Runtime's own Conv is not used: Winograd's form needs two to
four times fewer multiplications.

A run's tiles start at its first row. Runs of whole tiles therefore round alike however they are grouped.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from legato.models.piper import winograd
from legato.models.piper.graph import Graph, Signal, Span
from legato.models.piper.weights import Conv, Floats

# ONNX Runtime packs a matrix ahead of time only if it has a node of its own. For weights this large, that
# saves more than it costs to split their input and join their outputs.
_WORTH_PACKING = 128 * 128


@dataclass(frozen=True)
class Direct:
    """One product with the kernel, for `tile` rows abreast. Only for a layer with no dilation."""

    tile: int = 1


@dataclass(frozen=True)
class Winograd:
    """Less arithmetic on larger weights, which pays over many rows. `tile + taps` must be odd."""

    tile: int


Method = Direct | Winograd


def reach(layer: Conv) -> int:
    """Rows that a convolution of stride 1 sees on each side."""
    return (len(layer.kernel) - 1) // 2 * layer.dilation


class Window:
    """A signal with the rows around it: its carried past, and `padding` zeros beyond each end.

    Step `i` of a convolution reads the `extent + 1` rows that start at row `i`.
    """

    def __init__(self, graph: Graph, x: Signal, extent: int, padding: int, grain: int, hold: int = 0) -> None:
        """`hold` delays the steps by that many rows. Zeros fill out the last tile of `grain` steps."""
        self._graph, self._grain, self._padding = graph, grain, padding
        self.steps = replace(x, lag=x.lag + extent - padding + hold)
        self._extra_steps = 2 * padding - extent

        def known(span: Span) -> int:
            return (padding if span.first else extent + hold) + x.rows(span)

        def zeros(span: Span) -> Floats:
            rows = (self.tiles(span) + _divide_up(hold, grain)) * grain + extent
            return np.zeros((rows - known(span), x.channels), np.float32)

        past = graph.carry(np.zeros((padding, x.channels), np.float32))
        self.rows = graph.op("Concat", past, x.name, graph.derive(zeros, np.float32), axis=0)
        graph.keep(past, self.rows, graph.derive(self._count), graph.derive(known))

    def tiles(self, span: Span) -> int:
        return _divide_up(self._count(span), self._grain)

    def shifted(self, offset: int) -> Signal:
        """The row at `offset` in each step."""
        stop = self._graph.derive(lambda span: offset + self._count(span))
        return replace(self.steps, name=self._graph.op("Slice", self.rows, self._graph.ints(offset), stop))

    def centre(self) -> Signal:
        """The signal itself, delayed to keep time with the convolution's output."""
        return self.shifted(self._padding)

    def _count(self, span: Span) -> int:
        return self.steps.rows(span) + self._extra_steps * span.last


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
    return _apply(graph, window, layer, method, leak, y, crop=0), window


def upsample(graph: Graph, x: Signal, layer: Conv, method: Method, *, leak: float) -> Signal:
    """A transposed convolution, as a plain one that makes `stride` rows side by side at each step."""
    width, inputs, outputs = layer.kernel.shape
    taps, crop = width // layer.stride, (width - layer.stride) // 2
    kernel = layer.kernel.reshape(taps, layer.stride, inputs, outputs)[::-1].transpose(0, 2, 1, 3)
    plain = Conv(kernel.reshape(taps, inputs, -1), np.tile(layer.bias, layer.stride))
    window = Window(graph, x, taps - 1, taps - 1, method.tile)
    y = replace(x, channels=outputs, rate=x.rate * layer.stride, lag=x.lag * layer.stride + crop)
    return _apply(graph, window, plain, method, leak, y, crop)


def depthwise(graph: Graph, x: Signal, layer: Conv) -> Signal:
    padding = reach(layer)
    window = Window(graph, x, 2 * padding, padding, grain=1)
    terms = [
        graph.op("Mul", window.shifted(tap * layer.dilation).name, graph.constant(gains))
        for tap, gains in enumerate(layer.kernel)
    ]
    return replace(window.steps, name=graph.sum(*terms, graph.bias(layer.bias)))


def _apply(
    graph: Graph, window: Window, layer: Conv, method: Method, leak: float | None, y: Signal, crop: int
) -> Signal:
    """Computes `y`, which starts `crop` rows into what the first step makes."""
    taps, inputs, outputs = layer.kernel.shape
    tile, dilation = method.tile, layer.dilation
    rows = window.rows if leak is None else graph.op("LeakyRelu", window.rows, alpha=leak)
    # With `dilation` rows laid side by side, a dilated convolution is a plain one.
    rows = graph.reshape(rows, -1, dilation * inputs)
    bias = graph.bias(np.tile(layer.bias, tile * dilation))

    def sources(span: Span) -> NDArray[np.int64]:  # [tile + taps - 1, tiles]
        return np.arange(tile + taps - 1)[:, None] + np.arange(window.tiles(span)) * tile

    if isinstance(method, Direct):
        matrix = _banded(layer.kernel, tile)
        tiles = graph.op("Gather", rows, graph.derive(lambda span: sources(span).T, np.int32))
        made = graph.op("Gemm", graph.reshape(tiles, -1, len(matrix)), graph.constant(matrix), bias)
        start = graph.derive(lambda span: crop * span.first)
        stop = graph.derive(lambda span: crop * span.first + y.rows(span))
        return replace(y, name=graph.op("Slice", graph.reshape(made, -1, y.channels), start, stop))

    def in_order(span: Span) -> NDArray[np.int64]:
        places = np.arange(tile * window.tiles(span) * dilation * outputs // y.channels)
        by_tile = places.reshape(tile, window.tiles(span), -1).transpose(1, 0, 2)
        return by_tile.ravel()[crop * span.first :][: y.rows(span)]

    made = _winograd(graph, graph.op("Gather", rows, graph.derive(sources, np.int32)), layer.kernel, tile)
    made = graph.op("Add", graph.reshape(made, -1, tile * dilation * outputs), bias)
    made = graph.op("Gather", graph.reshape(made, -1, y.channels), graph.derive(in_order, np.int32))
    return replace(y, name=made)


def _winograd(graph: Graph, tiles: str, kernel: Floats, tile: int) -> str:
    """`[tile + taps - 1, n * inputs]` to `[tile, n * outputs]`, for any `n` tiles."""
    forms = winograd.transforms(tile, len(kernel))
    kernel = np.tensordot(forms.kernel, kernel, 1).astype(np.float32)
    points, inputs, outputs = kernel.shape
    values = graph.op("MatMul", graph.constant(forms.inputs), graph.reshape(tiles, points, -1))
    values = graph.reshape(values, points, -1, inputs)
    if inputs * outputs < _WORTH_PACKING:
        products = graph.op("MatMul", values, graph.constant(kernel))
    else:
        parts = zip(graph.split(values, [1] * points, axis=0), kernel, strict=True)
        products = graph.op("Concat", *(graph.op("MatMul", x, graph.constant(w)) for x, w in parts), axis=0)
    return graph.op("MatMul", graph.constant(forms.outputs), graph.reshape(products, points, -1))


def _banded(kernel: Floats, tile: int) -> Floats:
    """`[(tile + taps - 1) * inputs, tile * outputs]`: the kernel once for each row of a tile."""
    taps, inputs, outputs = kernel.shape
    matrix = np.zeros((tile + taps - 1, inputs, tile, outputs), np.float32)
    for row in range(tile):
        matrix[row : row + taps, :, row] = kernel
    return matrix.reshape(-1, tile * outputs)


def _divide_up(count: int, size: int) -> int:
    return -(count // -size)
