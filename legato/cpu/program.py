"""A graph laid out in memory: its weights in one block, and its signals in scratch memory that they share."""

import ctypes
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from legato.cpu.cores import Cores
from legato.cpu.footprint import trim_heap, unmap_compiler
from legato.cpu.graph import Graph, KernelCall, Operand, Setting, Signal, Storage
from legato.cpu.kernels import runner
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.product import LINE
from legato.cpu.layers import Floats

_RUNNER = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)  # the call lets go of the GIL
_ENDLESS = 1 << 40
_TRIM_FLOATS = 4 << 20
_ALIKE = 8  # a signal may take a slot of up to this many times its size

Result = TypeVar("Result")
Layout = dict[Storage, tuple[int, int]]
"""Where a span's first row lies in the scratch memory: so many floats in, and so many more for each frame."""


class Span(NamedTuple):
    """The frames of one run. See `runner.Span`."""

    start: int
    stop: int
    total: int
    speaker: int = 0


class Memories:
    """Lends memory to whichever thread runs a program, so that idle threads hold none."""

    def __init__(self, keep: int | None = None) -> None:
        """Of the blocks that come back, only the last `keep` are kept."""
        self.spare: deque[Floats] = deque(maxlen=keep)

    @contextmanager
    def lend(self, floats: int) -> Iterator[Floats]:
        try:
            memory = self.spare.pop()
        except IndexError:
            memory = _aligned(floats)
        if len(memory) < floats:
            memory = _aligned(floats)
        yield memory
        self.spare.append(memory)


_scratches, _locals = Memories(), Memories()


class Operations:
    """A graph as the table that the runner takes, with its weights. Its outputs come out side by side."""

    def __init__(self, graph: Graph, outputs: Sequence[Signal]) -> None:
        target = graph.target
        self.rate, self.channels = outputs[0].rate, sum(output.channels for output in outputs)
        self.lag = max(-(output.lag // -self.rate) for output in outputs)
        """Frames of input that the output waits for."""
        self.multiplications = sum(node.multiplications for node in graph.nodes)
        """That the convolutions' products make for each frame."""
        self._inputs = graph.inputs
        self._outputs = [output.delayed(self.lag * self.rate - output.lag) for output in outputs]
        self._layout, self._scratch = _lay_out(graph.nodes, self._outputs)
        self._local_floats, self._panel = graph.local_floats, target.panel
        self._weights, self._settings = _gather_settings(graph.nodes)
        *states, self.state_floats = accumulate(
            (n.output.history * n.output.width for n in graph.nodes), initial=0
        )
        operations = map(self._operation, graph.nodes, self._settings, states)
        self._operations = np.array(list(operations), np.int64)
        self._target, self._run = target, _RUNNER(target.address(runner.run))

    def _scratch_floats(self, frames: int) -> int:
        return self._scratch[0] + self._scratch[1] * frames

    def _write_inputs(self, scratch: Floats, frames: int, signals: Sequence[Floats]) -> None:
        for signal, rows in zip(self._inputs, signals, strict=True):
            given = self._view(scratch, signal.storage, frames, 0)[: len(rows)]
            given[:, : signal.channels], given[:, signal.channels :] = rows, 0

    def _execute(
        self, part: slice, scratch: Floats, state: Floats, span: Span, cores: Cores, threads: int
    ) -> None:
        """Runs that part of the table."""
        operations = self._operations[part]
        counters = _aligned(2 * len(operations) * runner.COUNTER_WORDS)  # int64s
        addresses = [memory.ctypes.data for memory in (operations, scratch, state, counters)]
        words = np.array([*addresses, len(operations), *span, threads])
        local_floats = self._local_floats + (span.stop - span.start) * self._panel
        cores.together(partial(self._work, words, counters, local_floats), threads)

    def _read_outputs(self, scratch: Floats, frames: int) -> Floats:
        parts = []
        for output in self._outputs:
            view = self._view(scratch, output.signal.storage, frames, output.delay)
            parts.append(view[:, output.signal.column :][:, : output.signal.channels])
        return np.concatenate(parts, axis=1)

    def _work(self, span: np.ndarray, _counters: Floats, local_floats: int) -> None:
        """A thread that comes after the end touches only what this call keeps alive."""
        with _locals.lend(local_floats) as local:
            self._run(span.ctypes.data, local.ctypes.data)

    def _view(self, scratch: Floats, storage: Storage, frames: int, delay: int) -> Floats:
        offset, per_frame = self._layout[storage]
        first = offset + per_frame * frames - delay * storage.width
        return scratch[first : first + frames * storage.rate * storage.width].reshape(-1, storage.width)

    def _operation(self, node: KernelCall, settings: np.ndarray, state: int) -> list[int]:
        """A `runner.Operation`."""
        output = node.output
        words = [
            node.kernel,
            settings.ctypes.data,
            node.rate,
            node.lag,
            node.extra_steps,
            node.block,
            node.parts,
        ]
        words += [*self._layout[output], output.width * output.rate // max(1, node.rate)]
        for operand in [*node.operands, *[None] * runner.OPERANDS][: runner.OPERANDS]:
            if operand is None:
                words += [0, 0, 0]
                continue
            storage = operand.signal.storage
            offset, per_frame = self._layout[storage]
            words += [
                offset - operand.delay * storage.width + operand.signal.column,
                per_frame,
                storage.width,
            ]
        return [
            *words,
            *self._layout[output],
            output.width,
            output.rate,
            output.lag,
            output.extra,
            output.history,
            output.slack,
            state,
        ]


class Program(Operations):
    """A network that takes one signal, whole or through a `Feeder`."""

    def __init__(self, target: Processor, build: Callable[[Graph], Sequence[Signal]]) -> None:
        """`build` takes one input from the graph, and returns its outputs."""
        graph = Graph(target)
        super().__init__(graph, build(graph))
        self.input_channels = graph.inputs[0].channels

    def __call__(self, signal: Floats, speaker: int, cores: Cores) -> Floats:
        """The output for a whole signal."""
        return Feeder(self, speaker, cores).push(signal, last=True)

    def run(self, rows: Floats, start: int, last: bool, state: Floats, speaker: int, cores: Cores) -> Floats:
        """Takes in the frames from `start` on, updates `state`, and returns the output that is now known."""
        frames = len(rows) + self.lag * last
        span = Span(start, start + frames, start + len(rows) if last else _ENDLESS, speaker)
        with _scratches.lend(self._scratch_floats(frames)) as scratch:
            self._write_inputs(scratch, frames, [rows])
            self._execute(slice(None), scratch, state, span, cores, cores.for_one_row())
            return self._read_outputs(scratch, frames)[max(0, self.lag - start) * self.rate :]


class Feeder:
    """Takes one signal through a program, in pieces of any length."""

    def __init__(self, program: Program, speaker: int, cores: Cores) -> None:
        self._program, self._speaker, self._cores = program, speaker, cores
        self._state = np.zeros(program.state_floats, np.float32)
        self.fed, self.lag = 0, program.lag

    def push(self, rows: Floats, *, last: bool) -> Floats:
        output = self._program.run(rows, self.fed, last, self._state, self._speaker, self._cores)
        self.fed += len(rows)
        return output


def finish(work: Generator[Any, None, Result]) -> Result:
    """Runs work that could pause to its end."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value


def release_spare_memory() -> None:
    """For when a model has loaded. Building its programs took about 150 MB that running them does not."""
    _scratches.spare.clear()  # calibration makes whole sentences at once, which no step does
    trim_heap()
    unmap_compiler()


def _lay_out(nodes: Sequence[KernelCall], outputs: Sequence[Operand]) -> tuple[Layout, tuple[int, int]]:
    """Signals take turns in slots, so that few are in use and those stay in cache. Also gives the size."""
    last_read = {y.signal.storage: index for index, node in enumerate(nodes) for y in node.operands if y}
    last_read |= {y.signal.storage: len(nodes) for y in outputs}
    slots: list[list[Storage]] = []

    def size(*slot: Storage) -> int:
        return max(storage.rate * storage.width for storage in slot)

    for index, node in enumerate(nodes):
        needed, read = size(node.output), {slot[-1]: last_read.get(slot[-1], 0) for slot in slots}
        # A small signal stays out of a large slot, or it might force the next large signal into a new one.
        free = [
            slot
            for slot in slots
            if read[slot[-1]] < index + (slot[-1] in node.overwritable) and size(*slot) <= _ALIKE * needed
        ]
        if free:  # the one that grows least, and then the one that was read last
            max(free, key=lambda slot: (min(size(*slot), needed), read[slot[-1]])).append(node.output)
        else:
            slots.append([node.output])
    layout, offset, per_frame = Layout(), 0, 0
    for slot in slots:
        offset += _whole_lines(max(storage.history * storage.width for storage in slot))
        layout |= dict.fromkeys(slot, (offset, per_frame))
        offset += _whole_lines(max(storage.slack * storage.width for storage in slot))
        per_frame += _whole_lines(size(*slot))
    return layout, (offset, per_frame)


def _gather_settings(nodes: Sequence[KernelCall]) -> tuple[Floats, list[np.ndarray]]:
    """Copies the weights, in the order of their use, into a block that is large enough to get huge pages."""
    sizes = [value.size for node in nodes for value in node.settings if isinstance(value, np.ndarray)]
    free = block = _aligned(sum(map(_whole_lines, sizes)))

    def word(value: Setting) -> int:
        nonlocal free
        if not isinstance(value, np.ndarray):
            return value
        place, free = free[: value.size], free[_whole_lines(value.size) :]
        place.view(value.dtype).reshape(value.shape)[...] = value
        return place.ctypes.data

    settings, trimmed_at = [], len(free)
    for node in nodes:
        settings.append(np.array([word(value) for value in node.settings], np.int64))
        node.settings.clear()  # or a large model would be in memory twice
        if trimmed_at - len(free) > _TRIM_FLOATS:
            trim_heap()
            trimmed_at = len(free)
    return block, settings


def _aligned(floats: int) -> Floats:
    memory = np.zeros(floats + LINE, np.float32)
    return memory[-memory.ctypes.data // 4 % LINE :][:floats]


def _whole_lines(floats: int) -> int:
    return floats + -floats % LINE
