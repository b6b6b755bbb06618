"""Networks that need their whole signal at once, because they normalise over it or read it backwards.

Nothing lags in such a graph. It may have several inputs, and its run may pause between operations.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

import numpy as np

from legato.cpu.cores import Cores
from legato.cpu.graph import Graph, KernelCall, Signal, Storage
from legato.cpu.kernels import instance_norm, lstm, rowwise
from legato.cpu.kernels.processor import Processor
from legato.cpu.layers import ConvLayer, Floats, LstmLayer
from legato.cpu.program import Memories, Operations, Span, finish

_ALL_STEPS = 1 << 30
_TASK_FLOATS = 16 << 10
_MOST_THREADS = 8
_SLICE_MULTIPLICATIONS = 2e9  # for each thread between two pauses: some 20 ms on a recent core
_SMALLEST_SCRATCH = 1 << 20

_NO_WEIGHTS = np.zeros((0, 0), np.float32)
_scratches = Memories(keep=2)  # a signal of ten seconds may need 100 MB


@dataclass
class WholeGraph(Graph):
    """A `Graph` with the layers that cannot be streamed."""

    _sums: dict[Signal, Signal] = field(default_factory=dict)

    def upsample(self, x: Signal, layer: ConvLayer, *, tile: int, leak: float) -> Signal:
        """The result serves only as a residual, because the rows that lie just outside it are not zeros."""
        y = super().upsample(x, layer, tile=tile, leak=leak)
        cropped, y.storage.lag, y.storage.extra = y.lag, 0, len(layer.kernel) - layer.stride
        return replace(y, skipped=cropped)

    def double(self, x: Signal, layer: ConvLayer) -> Signal:
        """Twice the rows, by a depthwise transposed convolution of three taps."""
        weights = np.vstack([layer.kernel[:, :, 0], layer.bias])
        y = self._rowwise(rowwise.double, (), [x], weights)
        y.storage.rate *= 2
        return y

    def leaky(self, x: Signal, leak: float) -> Signal:
        return self._rowwise(rowwise.activation, (leak,), [x], _NO_WEIGHTS)

    def tanh_gelu(self, x: Signal) -> Signal:
        return self._rowwise(rowwise.activation, (None,), [x], _NO_WEIGHTS)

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
        settings: list[int | Floats] = [0, x.channels, width, 0]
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
        settings: list[int | Floats] = [lstm.pack_weights(self.target, layer.recurrent), size]
        self.nodes.append(
            KernelCall(output, kernel, settings, [gates.delayed(0)], x.rate, 0, 0, _ALL_STEPS, 2)
        )
        return Signal(output, 2 * size)

    def instance_norm(self, x: Signal, style: Signal, layer: ConvLayer, activation: float | Floats) -> Signal:
        """Normalises each channel over all its rows, styles it and activates it.

        `layer` takes the first row of `style` to a gain for each channel, and then a shift for each.
        `activation` is the leak of a ReLU, or a Snake's frequency for each channel.
        """
        width, extra = self.target.padded(x.channels), x.storage.extra
        shape = [width, x.rate, extra, style.channels]
        if x not in self._sums:
            self._sums[x] = Signal(Storage(2 * width, 1, 0), 2 * width)
            kernel, block = self.target.address(instance_norm.frame_sums), _TASK_FLOATS // (x.rate * width)
            self.nodes.append(
                KernelCall(self._sums[x].storage, kernel, [0, *shape], [x.delayed(0)], 1, block=max(1, block))
            )

        weights = np.vstack([layer.kernel[0], layer.bias]).reshape(style.channels + 1, 2, x.channels)
        scales = KernelCall(
            Storage(2 * width, 1, 0),
            self.target.address(instance_norm.styled_scales),
            [instance_norm.pack_style_weights(self.target, self._pad(weights)), *shape],
            [signal.delayed(0) for signal in (self._sums[x], x, style)],
            rate=1,
            block=_ALL_STEPS,
            parts=width // self.target.panel,
        )
        if isinstance(activation, np.ndarray):
            leak, snake = None, self._pad(instance_norm.pack_snake_weights(activation.reshape(x.channels)))
        else:
            leak, snake = activation, _NO_WEIGHTS
        normalised = KernelCall(
            Storage(width, x.rate, 0, extra=extra),
            self.target.address(instance_norm.normalise, leak),
            [snake, *shape],
            [x.delayed(0), Signal(scales.output, 2 * width).delayed(0)],
            x.rate,
            extra_steps=extra,
            block=max(1, _TASK_FLOATS // width),
        )
        self.nodes += [scales, normalised]
        return Signal(normalised.output, x.channels)

    def _lag_after(self, x: Signal, reach: int) -> int:
        return 0

    def _check_whole_panels(self, channels: int) -> None:
        if channels % self.target.panel:
            raise ValueError(f"{channels} channels are not a multiple of {self.target.panel}")


class WholeProgram(Operations):
    """A `WholeGraph`, ready to run. Its first input has a row for each frame."""

    def __init__(self, target: Processor, build: Callable[[WholeGraph], Sequence[Signal]]) -> None:
        graph = WholeGraph(target)
        outputs = build(graph)
        super().__init__(graph, outputs)
        self._extra = outputs[0].storage.extra
        self._costs = np.array([0, *accumulate(node.multiplications for node in graph.nodes)])

    def __call__(self, signals: Sequence[Floats], cores: Cores) -> Floats:
        return finish(self.run(signals, cores))

    def run(self, signals: Sequence[Floats], cores: Cores) -> Generator[float, None, Floats]:
        """Pauses now and then, and yields the share of the work that it has just done."""
        total, state = len(signals[0]), np.zeros(self.state_floats, np.float32)
        frames = total + 1  # the last has room for the extra rows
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
