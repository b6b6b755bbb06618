"""Networks that need their whole signal at once, because they normalise over it or read it backwards.

Nothing lags in such a graph. It may have several inputs, and its run may pause between operations.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from legato.cpu.cores import Cores
from legato.cpu.graph import Graph, KernelCall, Operand, Setting, Signal, Storage
from legato.cpu.kernels import instance_norm, integer_convolution, lstm, rowwise
from legato.cpu.kernels.processor import Processor
from legato.cpu.layers import ConvLayer, Floats, LstmLayer
from legato.cpu.program import Memories, Operations, Span, finish

_ALL_STEPS = 1 << 30
_TASK_FLOATS = 16 << 10
_BLOCK_PAIRS = 96 << 10  # a block's transformed input stays in the second level of cache
_MOST_THREADS = 8
_SLICE_MULTIPLICATIONS = 2e9  # for each thread between two pauses: some 20 ms on a recent core
_SMALLEST_SCRATCH = 1 << 20

_NO_WEIGHTS = np.zeros((0, 0), np.float32)
_scratches = Memories(keep=2)  # a signal of ten seconds may need 100 MB


class _Norm(NamedTuple):
    """What remains to be done to each row of a signal once its gains and shifts are known."""

    scales: Operand | None
    leak: float | None
    snake: Floats


@dataclass(frozen=True)
class _Normalised(Signal):
    """The storage holds it as it was before the norm."""

    norm: _Norm = field(kw_only=True)


class _Sums(NamedTuple):
    """Where a signal's sums lie, and how the operation that made them was cut into tasks."""

    signal: Signal
    block: int
    extra_steps: int


@dataclass
class WholeGraph(Graph):
    """A `Graph` with the layers that cannot be streamed."""

    integers: bool = False
    """Its convolutions are `integer_convolution`'s, so a tile and its taps must span a size that it has."""
    _sums: dict[tuple[Storage, int], _Sums] = field(default_factory=dict)

    def upsample(self, x: Signal, layer: ConvLayer, *, tile: int, leak: float) -> Signal:
        """The result serves only as a residual, because the rows that lie just outside it are not zeros."""
        y = super().upsample(x, layer, tile=tile, leak=leak)
        cropped, y.storage.lag, y.storage.extra = y.lag, 0, len(layer.kernel) - layer.stride
        return replace(y, skipped=cropped)

    def double(self, x: Signal, layer: ConvLayer) -> Signal:
        """Twice the rows, by a depthwise transposed convolution of three taps."""
        weights = np.vstack([layer.kernel[:, :, 0], layer.bias])
        y = self._rowwise(rowwise.double, (), [self._written(x)], weights)
        y.storage.rate *= 2
        return y

    def tanh_gelu(self, x: Signal) -> Signal:
        return self._rowwise(rowwise.tanh_gelu, (), [x], _NO_WEIGHTS)

    def modulate(self, x: Signal, gain_and_shift: Signal) -> Signal:
        """`x` times the first half of the other's channels, plus the second half."""
        self._check_whole_panels(x.channels)
        if gain_and_shift.channels != 2 * x.channels:
            raise ValueError(f"{gain_and_shift.channels} gains and shifts do not fit {x.channels} channels")
        return self._rowwise(rowwise.modulate, (), [x, *gain_and_shift.split(2)], _NO_WEIGHTS)

    def join(self, x: Signal, y: Signal) -> Signal:
        """The channels of `x`, and then those of `y`."""
        self._check_whole_panels(x.channels)
        width = x.channels + self.target.padded(y.channels)
        settings: list[Setting] = [0, x.channels, width, 0]
        operands, block = [x.delayed(0), y.delayed(0)], max(1, _TASK_FLOATS // width)
        output, kernel = Storage(width, x.rate, 0), self.target.address(rowwise.join)
        self.nodes.append(KernelCall(output, kernel, settings, operands, x.rate, block=block))
        return Signal(output, x.channels + y.channels)

    def lstm(self, x: Signal, layer: LstmLayer, *, leak: float = 1) -> Signal:
        """Both directions' states, side by side, over the leaky ReLU of `x`."""
        size = layer.recurrent.shape[2]
        self._check_whole_panels(size)
        inputs = ConvLayer(layer.input.reshape(8 * size, -1).T[None], layer.bias.reshape(1, -1))
        gates = self.convolve(x, inputs, leak=leak)
        self.local_floats = max(self.local_floats, 2 * size)
        output, kernel = Storage(2 * size, x.rate, 0), self.target.address(lstm.lstm)
        settings: list[Setting] = [lstm.pack_weights(self.target, layer.recurrent), size]
        self.nodes.append(
            KernelCall(output, kernel, settings, [gates.delayed(0)], x.rate, 0, 0, _ALL_STEPS, 2)
        )
        return Signal(output, 2 * size)

    def instance_norm(self, x: Signal, style: Signal, layer: ConvLayer, activation: float | Floats) -> Signal:
        """Normalises each channel over all its rows, styles it and activates it.

        `layer` takes the first row of `style` to a gain for each channel, and then a shift for each.
        `activation` is the leak of a ReLU, or a Snake's frequency for each channel.
        The result is for `convolve` or `double` alone, since an integer convolution makes it as it reads.
        """
        width, sums = self.target.padded(x.channels), self._sums.get((x.storage, x.column)) or self._sum(x)
        weights = np.vstack([layer.kernel[0], layer.bias]).reshape(style.channels + 1, 2, x.channels)
        packed = instance_norm.pack_style_weights(self.target, self._pad(weights))
        scales = KernelCall(
            Storage(2 * width, 1, 0),
            self.target.address(instance_norm.styled_scales),
            [packed, width, x.rate, x.storage.extra, sums.block, sums.extra_steps, style.channels],
            [sums.signal.delayed(0), style.delayed(0)],
            rate=1,
            block=_ALL_STEPS,
            parts=width // self.target.panel,
        )
        self.nodes.append(scales)
        if isinstance(activation, np.ndarray):
            leak, snake = None, self._pad(instance_norm.pack_snake_weights(activation.reshape(x.channels)))
        else:
            leak, snake = activation, _NO_WEIGHTS
        norm = _Norm(Signal(scales.output, 2 * width).delayed(0), leak, snake)
        return _Normalised(x.storage, x.channels, x.column, norm=norm)

    def _written(self, x: Signal) -> Signal:
        """`x` in memory, as any layer but an integer convolution needs it."""
        if not isinstance(x, _Normalised):
            return x
        width, extra = self.target.padded(x.channels), x.storage.extra
        output = Storage(width, x.rate, 0, extra=extra)
        kernel = self.target.address(instance_norm.normalise, x.norm.leak)
        settings: list[Setting] = [x.norm.snake, width, 0, 0, 0, 0, 0]
        operands, block = [x.delayed(0), None, None, x.norm.scales], max(1, _TASK_FLOATS // width)
        self.nodes.append(KernelCall(output, kernel, settings, operands, x.rate, 0, extra, block))
        return Signal(output, x.channels)

    def _sum(self, x: Signal) -> _Sums:
        width, extra = self.target.padded(x.channels), x.storage.extra
        sums = self._room_for_sums(x, block=max(2 * x.rate, _TASK_FLOATS // width), extra_steps=extra)
        settings: list[Setting] = [0, width, 0, 0, sums.block, 0, 0]
        operands = [x.delayed(0), None, None, None, sums.signal.delayed(0)]
        kernel = self.target.address(instance_norm.block_sums)
        self.nodes.append(
            KernelCall(Storage(1, 1, 0), kernel, settings, operands, x.rate, 0, extra, sums.block)
        )
        return sums

    def _room_for_sums(self, x: Signal, block: int, extra_steps: int) -> _Sums:
        """A row for each block, of which a frame must not hold several."""
        assert block >= x.rate
        self.nodes.append(KernelCall(storage := Storage(2 * self.target.padded(x.channels), 1, 0)))
        self._sums[x.storage, x.column] = _Sums(Signal(storage, storage.width), block, extra_steps)
        return self._sums[x.storage, x.column]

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
        if not self.integers:
            x = self._written(x)
            return super()._convolution(x, layer, residuals, tile, leak, output, lag, behind, extra_steps)
        layer.check_fits(x.channels)
        target, (taps, _, outputs), inputs = self.target, layer.kernel.shape, self.target.padded(x.channels)
        norm = x.norm if isinstance(x, _Normalised) else _Norm(None, leak, _NO_WEIGHTS)
        form = integer_convolution.Form(taps, tile, norm.leak, len(residuals), norm.scales is not None)
        groups = min(max(1, _BLOCK_PAIRS // (form.points * inputs // 2 * target.rows)), 8)
        tiles, grain = max(groups * target.rows, -(x.rate // -tile)), tile * layer.dilation
        output.slack = grain * output.rate // x.rate
        self.local_floats = max(
            self.local_floats, integer_convolution.local_floats(target, form, tiles, inputs)
        )

        kernel = np.pad(layer.kernel, ((0, 0), (0, inputs - x.channels), (0, 0)))
        weights, scales = integer_convolution.pack_weights(target, form, kernel)
        settings: list[Setting] = [
            weights,
            np.vstack([scales, layer.bias]),
            norm.snake,
            inputs,
            outputs // target.panel,
        ]
        settings += [layer.dilation, behind, x.rate, x.storage.extra, extra_steps, tiles]
        extra_steps += grain - tile  # the last tiles may begin after the last step, but interleave with it
        operands: list[Operand | None] = [
            x.delayed(0),
            *(y.delayed(0, grain) for y in residuals),
            None,
            None,
        ][:3]
        if norm.scales:
            sums = self._room_for_sums(Signal(output, outputs), tiles * tile, extra_steps)
            operands += [norm.scales, sums.signal.delayed(0)]
        address = target.address(integer_convolution.integer_convolution, form)
        tasks = (x.rate, 0, extra_steps, tiles * tile, outputs // target.panel)
        multiplications = x.rate * form.points * inputs * outputs / tile
        spent = [
            y.storage for y in residuals if y == Signal(y.storage, outputs) and y.storage is not x.storage
        ]
        return self.nodes.append(
            KernelCall(output, address, settings, operands, *tasks, multiplications, spent)
        )

    def _lag_after(self, x: Signal, reach: int) -> int:
        return 0

    def _check_whole_panels(self, channels: int) -> None:
        if channels % self.target.panel:
            raise ValueError(f"{channels} channels are not a multiple of {self.target.panel}")


class WholeProgram(Operations):
    """A `WholeGraph`, ready to run. Its first input has a row for each frame."""

    def __init__(
        self, target: Processor, build: Callable[[WholeGraph], Sequence[Signal]], *, integers: bool = False
    ) -> None:
        """`integers` allows 16-bit products, where the processor is faster at them."""
        graph = WholeGraph(target, integers=integers and target.multiplies_pairs)
        outputs = build(graph)
        super().__init__(graph, outputs)
        self._extra = outputs[0].storage.extra
        self._spare_frames = 1 + max(node.extra_steps // node.rate for node in graph.nodes if node.rate)
        self._costs = np.array([0, *accumulate(node.multiplications for node in graph.nodes)])

    def __call__(self, signals: Sequence[Floats], cores: Cores) -> Floats:
        return finish(self.run(signals, cores))

    def run(self, signals: Sequence[Floats], cores: Cores) -> Generator[float, None, Floats]:
        """Pauses now and then, and yields the share of the work that it has just done."""
        total, state = len(signals[0]), np.zeros(self.state_floats, np.float32)
        frames = total + self._spare_frames
        # Pages that are never touched cost nothing, and a block that is large enough is not made again.
        floats = max(_SMALLEST_SCRATCH, 1 << self._scratch_floats(frames).bit_length())
        with _scratches.lend(floats) as scratch:
            self._write_inputs(scratch, frames, signals)
            for start, stop in pairwise(self._pauses(total, cores.for_one_row(_MOST_THREADS))):
                threads = cores.for_one_row(_MOST_THREADS)
                self._execute(slice(start, stop), scratch, state, Span(0, frames, total), cores, threads)
                if stop < len(self._operations):
                    yield (self._costs[stop] - self._costs[start]) / self._costs[-1]
            return self._read_outputs(scratch, frames)[: total * self.rate + self._extra]

    def _pauses(self, frames: int, threads: int) -> list[int]:
        """Where the table is cut into slices of about equal cost, with both its ends."""
        slices = round(self._costs[-1] * frames / (_SLICE_MULTIPLICATIONS * threads))
        cuts = np.searchsorted(self._costs, np.linspace(0, self._costs[-1], max(slices, 1) + 1)[:-1])
        return sorted({*cuts.tolist(), len(self._operations)})
