"""The pretend device's state: its queue of work, its graphs, and the faults that it has seen."""

from __future__ import annotations

import enum
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.pretend.kernels import Kernel, Totals
from benchmarks.pretend.memory import Block, GraphPool, Memory, is_pinned

CUDA = torch.device("cuda", 0)
_STAGED_BYTES = 64 << 10
"""The driver takes a pageable upload of this size at once. For a larger one it may wait for the device."""

_ROOT = Path(__file__).resolve().parents[2]
_PLUMBING = tuple(str(_ROOT / part) for part in ("benchmarks/pretend", "legato/nn", ".venv"))

Step = Callable[[], Sequence[Kernel]]
"""Work that depends on remembered values, and so is done again at each replay."""


class FaultKind(enum.Enum):
    """A kind of mistake that would fail or stall a real GPU."""

    MIXED_DEVICES = "mixed devices"
    MIXED_DTYPES = "mixed dtypes"
    WAIT_IN_CAPTURE = "the host waits for the device inside a capture"
    HOST_TENSOR_IN_CAPTURE = "a host tensor inside a capture"
    FREED_UNDER_GRAPH = "a graph uses a tensor that has been freed"
    BLOCKING_UPLOAD = "a blocking upload after ready"
    CAPTURE_AFTER_READY = "a capture after ready"
    COMPILE_AFTER_READY = "a Triton kernel compiles after ready"


@dataclass(frozen=True)
class Fault:
    """One such mistake, with the line of code that made it."""

    kind: FaultKind
    place: str
    detail: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.place}: {self.kind.value}: {self.detail}"


@dataclass(frozen=True)
class Burst:
    """A graph's replay, or one operation outside any graph."""

    graph: str | None
    """The module that replays it, such as `flow_runner`."""
    kernels: Sequence[Sequence[Kernel]]
    totals: Totals


@dataclass
class Trace:
    """The kernels that were launched within a block of code."""

    bursts: list[Burst] = field(default_factory=list)
    round_trips: int = 0
    """Times that the host waited until the device had nothing left to do."""

    @property
    def totals(self) -> Totals:
        return sum((burst.totals for burst in self.bursts), Totals())


@dataclass
class Watch:
    """What one call did."""

    kernels: list[Kernel] = field(default_factory=list)
    unique: bool = False
    """It did more than launch these, so it has to be run each time."""


class Graph:
    """The launches that a pretend CUDA graph has captured."""

    def __init__(self, pool: GraphPool) -> None:
        self.pool = pool
        self.kernels: list[Kernel] = []
        self.totals = Totals()
        self.steps: list[Step] = []
        self.own: weakref.WeakSet[Block] = weakref.WeakSet()
        self.borrowed: set[weakref.ref[Block]] = set()


class Device:
    """The pretend GPU, which records launches, memory and faults."""

    def __init__(self, memory_bytes: int) -> None:
        self.memory = Memory(memory_bytes)
        self.faults: Counter[Fault] = Counter()
        self.ready = False
        """Set it when start-up is over: some things are faults only while listeners wait."""
        self.clock_s = 0.0
        self.graphs = 0
        self.capturing: Graph | None = None
        self.compiled: set[tuple[object, ...]] = set()
        """Each specialisation of a Triton kernel that has been launched."""
        self.placing = False
        """The call in progress named `cuda` as its device."""
        self._traces: list[Trace] = []
        self._busy = False
        self._watch = Watch(unique=True)

    @contextmanager
    def watch(self) -> Iterator[Watch]:
        self._watch = Watch()
        try:
            yield self._watch
        finally:
            self._watch = Watch(unique=True)

    @contextmanager
    def trace(self) -> Iterator[Trace]:
        self._traces.append(Trace())
        try:
            yield self._traces[-1]
        finally:
            self._traces.pop()

    def fault(self, kind: FaultKind, detail: str) -> None:
        file, line = _caller()
        self._watch.unique = True
        self.faults[Fault(kind, f"{file}:{line}", detail)] += 1

    def place(self, tensor: Tensor) -> None:
        if (block := self.memory.place(tensor)) and self.capturing:
            self.capturing.own.add(block)

    def use(self, blocks: Iterable[Block]) -> None:
        if graph := self.capturing:
            graph.borrowed.update(weakref.ref(block) for block in blocks if block not in graph.own)

    def launch(self, kernels: Sequence[Kernel]) -> None:
        if not self._watch.unique:
            self._watch.kernels += kernels
        if self.capturing:
            self.capturing.kernels += kernels
        elif kernels:
            self._run(Burst(None, [kernels], Totals.of(kernels)))

    def enqueue(self, step: Step) -> None:
        self._watch.unique = True
        if self.capturing:
            self.capturing.steps.append(step)
        else:
            self.launch(step())

    def wait(self, why: str) -> None:
        self._watch.unique = True
        if self.capturing:
            self.fault(FaultKind.WAIT_IN_CAPTURE, why)
        for trace in self._traces:
            trace.round_trips += self._busy
        self._busy = False

    def upload(self, source: Tensor, non_blocking: bool) -> None:
        pinned = source.is_cpu and is_pinned(source)
        what = f"{list(source.shape)} {source.dtype}"
        if not source.numel() or (non_blocking and pinned):
            return
        if self.capturing:
            self.fault(FaultKind.HOST_TENSOR_IN_CAPTURE, what)
        elif not non_blocking or source.nbytes > _STAGED_BYTES:
            if self.ready:
                self.fault(FaultKind.BLOCKING_UPLOAD, what + (", not pinned" if non_blocking else ""))
            self.wait(what)

    @contextmanager
    def capture(self, pool: GraphPool) -> Iterator[Graph]:
        if self.ready:
            self.fault(FaultKind.CAPTURE_AFTER_READY, "every listener waits for it")
        memory, graph = self.memory, Graph(pool)
        memory.pools.add(pool)
        memory.pooled = sum(other.nbytes for other in memory.pools if other is not pool)
        earlier_peak, memory.peak_allocated = memory.peak_allocated, memory.allocated
        self.capturing = graph
        try:
            yield graph
        finally:
            self.capturing = None
            pool.nbytes = max(pool.nbytes, memory.peak_allocated - memory.allocated)
            memory.pooled += pool.nbytes
            memory.peak_allocated = max(earlier_peak, memory.peak_allocated)
        graph.totals = Totals.of(graph.kernels)
        self.graphs += 1

    def replay(self, graph: Graph) -> None:
        if any(block() is None for block in graph.borrowed):
            self.fault(FaultKind.FREED_UNDER_GRAPH, "it would read or overwrite another tensor")
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.inference_mode():
            varying = [kernel for step in graph.steps for kernel in step()]
        self._run(Burst(_caller()[0].stem, [graph.kernels, varying], graph.totals + Totals.of(varying)))

    def _run(self, burst: Burst) -> None:
        self._busy = True
        self.clock_s += burst.totals.seconds()
        for trace in self._traces:
            trace.bursts.append(burst)


def _caller() -> tuple[Path, int]:
    """The innermost line of the project that is more than plumbing."""
    frame = sys._getframe()
    while frame.f_back and _is_plumbing(frame.f_code.co_filename):
        frame = frame.f_back
    return Path(frame.f_code.co_filename.removeprefix(f"{_ROOT}/")), frame.f_lineno


@cache
def _is_plumbing(file: str) -> bool:
    return file.startswith(_PLUMBING) or not file.startswith(str(_ROOT))
