"""Times work on a GPU with CUDA events."""

from collections.abc import Callable
from itertools import pairwise

import torch

from legato.nn.graphs import CudaRecorder

_CALLS_PER_TIMING = 16
_TIMINGS = 5


def device_seconds(work: Callable[[], object], device: torch.device) -> float:
    """The least of a few timings, on a GPU, of what `work` launches."""
    stream = torch.cuda.current_stream(device)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(_TIMINGS + 1)]
    work()
    marks[0].record(stream)
    for mark in marks[1:]:
        work()
        mark.record(stream)
    marks[-1].synchronize()
    return min(start.elapsed_time(end) for start, end in pairwise(marks)) / 1000


def replay_seconds(function: Callable[[], object], device: torch.device) -> float:
    """How long a small `function` takes inside a graph, where launching it costs the host nothing."""

    def repeated() -> None:
        for _ in range(_CALLS_PER_TIMING):
            function()

    _, recording = CudaRecorder(device).record(repeated, ())
    return device_seconds(recording.replay, device) / _CALLS_PER_TIMING
