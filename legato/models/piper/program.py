"""Runs a graph on ONNX Runtime, over whole signals or a stream."""

import ctypes
import platform
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from legato.models.piper.graph import SPEAKER, Graph, Signal, Span
from legato.models.piper.weights import Floats

_CACHED_SPANS = 16


class Program:
    def __init__(self, build: Callable[[Graph], Signal]) -> None:
        graph = Graph()
        self.output = build(graph)
        self.input = graph.source
        self.initial_state = graph.carried
        self._takes_speaker = graph.takes(SPEAKER)
        derived = graph.derived
        self._derived = lru_cache(_CACHED_SPANS)(lambda span: {name: f(span) for name, f in derived.items()})
        self._outputs = [self.output.name, *(f"{name}.next" for name in self.initial_state)]
        self._session = _session(*graph.export(self._outputs))

    def __call__(self, signal: Floats, speaker: int = 0, **others: NDArray[Any]) -> Floats:
        """The output for a whole signal."""
        inputs = {self.input.name: signal, **self.initial_state, **others}
        return self.run(Span(len(signal)), inputs, speaker)[0]

    def run(self, span: Span, inputs: Mapping[str, NDArray[Any]], speaker: int) -> list[Floats]:
        """The output, and then the state for the next span."""
        feed = {**self._derived(span), **inputs}
        if self._takes_speaker:
            feed[SPEAKER] = np.array([speaker], np.int64)
        return self._session.run(self._outputs, feed)


class Stream:
    """One signal's passage through a program."""

    def __init__(self, program: Program, speaker: int) -> None:
        self._program, self._speaker = program, speaker
        self._state = program.initial_state
        self.started = False

    def push(self, rows: Floats, *, last: bool) -> Floats:
        """Unless it is also the last, the first push must be longer than the program's lag."""
        span = Span(len(rows), first=not self.started, last=last)
        inputs = {self._program.input.name: rows, **self._state}
        output, *state = self._program.run(span, inputs, self._speaker)
        self._state, self.started = dict(zip(self._state, state, strict=True)), True
        return output


def release_spare_memory() -> None:
    """Building programs frees about 100 MB, which glibc would otherwise keep."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _session(model: bytes, matrices: Mapping[str, Floats]) -> ort.InferenceSession:
    _share_one_arena()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1  # `Cores` shares out the work
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # nothing is left to fold
    options.enable_mem_pattern = False  # it would plan again for every new length
    values = [ort.OrtValue.ortvalue_from_numpy(matrix) for matrix in matrices.values()]
    options.add_external_initializers(list(matrices), values)  # the session copies them
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)


@cache
def _share_one_arena() -> None:
    """With an arena each, every layer of the encoder would keep the memory of its longest text."""
    memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, None)
