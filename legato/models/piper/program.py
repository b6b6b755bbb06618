"""Runs a graph on ONNX Runtime, over a whole signal or a stream."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from legato.models.piper.cores import Cores
from legato.models.piper.graph import SPEAKER, Graph, Signal, Span
from legato.models.piper.weights import Floats

_MAX_THREADS = 4  # for one row: its matrices are too small to keep more busy


class Program:
    def __init__(self, build: Callable[[Graph], Signal], cores: Cores) -> None:
        graph = Graph()
        self.output = build(graph)
        self.inputs = graph.signals
        self.initial_state = {carried.name: carried.initial for carried in graph.carried}
        self._takes_speaker = graph.takes(SPEAKER)
        self._cores = cores
        derived = graph.derived
        self._derived = lru_cache(48)(lambda span: {name: value(span) for name, value in derived.items()})
        self._outputs = [self.output.name, *(f"{name}.next" for name in self.initial_state)]
        model = graph.model(self._outputs).SerializeToString()
        threads = min(cores.count, _MAX_THREADS)
        self._narrow = _session(model, 1)
        self._wide = _session(model, threads) if threads > 1 else self._narrow

    def __call__(self, *signals: Floats, speaker: int = 0) -> Floats:
        """The output for whole signals."""
        return self.run(Span(len(signals[0])), signals, self.initial_state, speaker)[0]

    def run(
        self, span: Span, signals: Sequence[Floats], state: Mapping[str, Floats], speaker: int
    ) -> tuple[Floats, dict[str, Floats]]:
        feed: dict[str, NDArray[Any]] = {**self._derived(span), **state}
        feed.update(zip((signal.name for signal in self.inputs), signals, strict=True))
        if self._takes_speaker:
            feed[SPEAKER] = np.array([speaker], np.int64)
        output, *carried = (self._wide if self._cores.lone else self._narrow).run(self._outputs, feed)
        return output, dict(zip(state, carried, strict=True))


class Stream:
    """One signal's passage through a program."""

    def __init__(self, program: Program, speaker: int) -> None:
        self._program, self._speaker = program, speaker
        self._state = program.initial_state
        self.started = False

    def push(self, rows: Floats, *, last: bool) -> Floats:
        """Unless it is also the last, the first push must be longer than the program's lag."""
        span = Span(len(rows), first=not self.started, last=last)
        output, self._state = self._program.run(span, [rows], self._state, self._speaker)
        self.started = True
        return output


def _session(model: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads spin between the operations of a run, but never after it: the next stage needs their cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
