"""Describes a network as a list of kernels over signals. `program.py` lays it out in memory and runs it.

Every signal is `[rows, channels]`, with time down the rows. A layer that looks ahead makes its output lag,
and one that looks back, or waits for a signal that lags more, makes its input keep history.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from legato.cpu.kernels import attention, convolution, rowwise
from legato.cpu.kernels.processor import Processor, Writer
from legato.cpu.layers import ConvLayer, Floats

_BLOCK_FLOATS = 96 << 10  # a block's transformed input stays in the second level of cache
_SMALL_MATRIX = 32 * 32  # weights that stay in cache, and so gain nothing from a tall block
_ROWWISE_FLOATS = 4 << 10  # in one task

Setting = int | Floats | NDArray[np.int32]
"""A number for a kernel, or an array whose address it gets."""


@dataclass(eq=False)
class Storage:
    """The rows that one node makes."""

    width: int
    rate: int
    """Rows for each row of the graph's input."""
    lag: int
    """Rows that wait for later input."""
    history: int = 0
    slack: int = 0
    """Rows that are touched before a span, and after it."""
    extra: int = 0
    """Rows beyond `rate` for each frame. Only a signal that is taken whole has any."""


@dataclass(frozen=True)
class Signal:
    """A range of columns of one node's output, as another node reads it."""

    storage: Storage
    channels: int
    column: int = 0
    skipped: int = 0
    """Rows of the storage that lie before the signal's first."""

    @property
    def rate(self) -> int:
        return self.storage.rate

    @property
    def lag(self) -> int:
        return self.storage.lag

    def split(self, count: int) -> list["Signal"]:
        size = self.channels // count
        return [Signal(self.storage, size, self.column + index * size) for index in range(count)]

    def delayed(self, rows: int, slack: int = 0) -> "Operand":
        self.storage.history = max(self.storage.history, rows)
        self.storage.slack = max(self.storage.slack, slack)
        return Operand(self, rows - self.skipped)


@dataclass(frozen=True)
class Operand:
    """A signal that a kernel reads, and how far behind."""

    signal: Signal
    delay: int
    """A span's first step reads from this many rows back."""


@dataclass(frozen=True, eq=False)
class KernelCall:
    """See `runner.Operation`. The graph's input is a node with no steps."""

    output: Storage
    kernel: int = 0
    settings: list[Setting] = field(default_factory=list)
    operands: Sequence[Operand | None] = ()
    rate: int = 0
    lag: int = 0
    extra_steps: int = 0
    block: int = 1
    parts: int = 1
    multiplications: float = 0
    """That its products make for each frame, if it is a convolution."""
    overwritable: Sequence[Storage] = ()
    """Operands whose place the output may take, if nothing reads them later."""


@dataclass
class Graph:
    """A network that takes its signal in spans of any length. `whole.py` has the kind that needs it all."""

    target: Processor
    nodes: list[KernelCall] = field(default_factory=list)
    inputs: list[Signal] = field(default_factory=list)
    local_floats: int = 0
    """What a thread needs of its own, beside a panel for each row of a signal that is attended to."""

    def input(self, channels: int, *, rate: int = 1, extra: int = 0) -> Signal:
        storage = Storage(self.target.padded(channels), rate, lag=0, extra=extra)
        self.nodes.insert(len(self.inputs), KernelCall(storage))  # it holds its memory from the start
        self.inputs.append(Signal(storage, channels))
        return self.inputs[-1]

    def convolve(
        self, x: Signal, layer: ConvLayer, *residuals: Signal, tile: int = 1, leak: float = 1
    ) -> Signal:
        """`layer` over the leaky ReLU of `x`, plus `residuals`.

        A `tile` above 1 takes Winograd's form: less arithmetic on larger weights. `tile + taps` must be odd.
        """
        outputs = layer.kernel.shape[2]
        if any(residual.channels != outputs for residual in residuals):
            raise ValueError(f"a layer of {outputs} channels is added to a signal of another width")
        lag = max(self._lag_after(x, layer.reach), *(residual.lag for residual in residuals), 0)
        padded = replace(layer, kernel=self._pad(layer.kernel), bias=self._pad(layer.bias))
        output = Storage(self.target.padded(outputs), x.rate, lag, extra=x.storage.extra)
        self._convolution(x, padded, residuals, tile, leak, output, lag, layer.reach, x.storage.extra)
        return Signal(output, outputs)

    def upsample(self, x: Signal, layer: ConvLayer, *, tile: int, leak: float) -> Signal:
        """A transposed convolution, as a plain one that makes `stride` rows side by side at each step."""
        width, inputs, outputs = layer.kernel.shape
        taps, crop = width // layer.stride, (width - layer.stride) // 2
        kernel = self._pad(layer.kernel).reshape(taps, layer.stride, inputs, -1)[::-1].transpose(0, 2, 1, 3)
        plain = ConvLayer(kernel.reshape(taps, inputs, -1), np.tile(self._pad(layer.bias), layer.stride))
        output = Storage(self.target.padded(outputs), x.rate * layer.stride, x.lag * layer.stride + crop)
        self._convolution(x, plain, (), tile, leak, output, x.lag, behind=taps - 1, extra_steps=taps - 1)
        return Signal(output, outputs)

    def to_one_channel(self, x: Signal, layer: ConvLayer, *, leak: float) -> Signal:
        taps = layer.kernel[:, :, 0]
        return self._rowwise(rowwise.to_one_channel, (len(taps), leak), [x], taps, layer, narrow=True)

    def depthwise(self, x: Signal, layer: ConvLayer) -> Signal:
        weights = np.vstack([layer.kernel[:, 0], layer.bias])
        return self._rowwise(rowwise.depthwise, (len(layer.kernel),), [x], weights, layer)

    def layer_norm(
        self, x: Signal, gain_and_shift: Floats, *residuals: Signal, gelu: bool = False, epsilon: float = 1e-5
    ) -> Signal:
        constants = (gelu, len(residuals), epsilon)
        return self._rowwise(rowwise.layer_norm, constants, [x, *residuals], gain_and_shift)

    def gate(self, x: Signal) -> Signal:
        """The tanh of the first half of the channels, times the sigmoid of the second."""
        return self._rowwise(rowwise.gate, (), x.split(2), np.zeros((0, 0), np.float32))

    def attend(self, x: Signal, offset_keys: Floats, offset_values: Floats) -> Signal:
        """`x` holds queries, keys and values. Only for a graph that takes its signal whole."""
        (band, size), thirds, panel = offset_keys.shape, x.split(3), self.target.panel
        heads, spare = thirds[0].channels // size, ((0, attention.ROWS), (0, 0))
        self.local_floats = max(self.local_floats, attention.local_floats(self.target, size, band))
        node = KernelCall(
            Storage(self.target.padded(heads * size), x.rate, x.lag),
            self.target.address(attention.attention),
            [np.pad(offset_keys, spare), np.pad(offset_values, spare), band, heads, size],
            [third.delayed(0, slack=panel) for third in thirds],
            x.rate,
            x.lag,
            block=panel,
            parts=heads,
        )
        self.nodes.append(node)
        return Signal(node.output, heads * size)

    def _lag_after(self, x: Signal, reach: int) -> int:
        """Of a layer that looks `reach` rows ahead in `x`."""
        return x.lag + reach

    def _convolution(
        self,
        x: Signal,
        layer: ConvLayer,
        residuals: Sequence[Signal],
        tile: int,
        leak: float,
        output: Storage,
        lag: int,
        behind: int,
        extra_steps: int = 0,
    ) -> None:
        target, (taps, inputs, outputs) = self.target, layer.kernel.shape
        layer.check_fits(x.channels)
        form, grain = convolution.Form(taps, tile, leak, len(residuals)), tile * layer.dilation
        small = inputs * outputs <= _SMALL_MATRIX
        groups = 1 if small else min(max(1, _BLOCK_FLOATS // (form.span * inputs * target.rows)), 8)
        tiles = max(1, groups * target.rows // layer.dilation) * layer.dilation
        slack = grain + layer.reach + extra_steps + 1  # a part of a row is read in whole vectors
        output.slack = grain * output.rate // x.rate
        self.local_floats = max(self.local_floats, convolution.local_floats(target, form, tiles, inputs))
        multiplications = x.rate * form.span * inputs * outputs / tile
        settings: list[Setting] = [
            convolution.pack_weights(target, layer.kernel, tile),
            layer.bias,
            outputs * (len(layer.bias) > 1),
            -(inputs // -target.lanes),
            outputs // target.panel,
            layer.dilation,
        ]
        operands = [
            x.delayed(lag - x.lag + behind, slack),
            *(y.delayed(lag - y.lag, slack) for y in residuals),
        ]
        kernel, parts = target.address(convolution.convolution, form), 1 if small else outputs // target.panel
        tasks = (x.rate, lag, extra_steps, tiles * tile, parts)
        self.nodes.append(KernelCall(output, kernel, settings, operands, *tasks, multiplications))

    def _rowwise(
        self,
        writer: Writer,
        constants: tuple[Hashable, ...],
        inputs: Sequence[Signal],
        weights: Floats,
        layer: ConvLayer | None = None,
        narrow: bool = False,
    ) -> Signal:
        x, *others = inputs
        reach, dilation = (layer.reach, layer.dilation) if layer else (0, 1)
        width, lag = self.target.padded(x.channels), self._lag_after(x, reach)
        if weights.size and weights.shape[-1] != x.channels:
            raise ValueError(f"weights of shape {weights.shape} do not fit {x.channels} channels")
        block = rowwise.ABREAST * max(1, _ROWWISE_FLOATS // (width * rowwise.ABREAST))
        slack = reach + rowwise.ABREAST
        node = KernelCall(
            Storage(1 if narrow else width, x.rate, lag, slack=rowwise.ABREAST, extra=x.storage.extra),
            self.target.address(writer, *constants),
            [self._pad(weights), x.channels, width, dilation],
            [x.delayed(lag - x.lag + reach, slack), *(y.delayed(lag - y.lag, slack) for y in others)],
            x.rate,
            lag,
            x.storage.extra,
            block,
        )
        self.nodes.append(node)
        return Signal(node.output, 1 if narrow else x.channels)

    def _pad(self, weights: Floats) -> Floats:
        """The last axis, to whole panels."""
        spare = -weights.shape[-1] % self.target.panel
        return np.pad(weights, [(0, 0)] * (weights.ndim - 1) + [(0, spare)]) if spare else weights
