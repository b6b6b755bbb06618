"""Halves the time that start-up takes on the pretend device."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import torch
from torch import Tensor

from legato.nn.graphs import CudaRecorder, Recording


def quick_capture() -> AbstractContextManager[Any]:
    """A recorder runs a function, then captures it. After its first graph, capture and replay instead."""
    record, warm = CudaRecorder.record, WeakSet[CudaRecorder]()

    def once(recorder: CudaRecorder, function: Callable[..., Any], inputs: Sequence[Tensor]) -> Any:
        if recorder not in warm:
            warm.add(recorder)
            return record(recorder, function, inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, recorder._pool):
            output = function(*inputs)
        graph.replay()
        return output, Recording(inputs, graph.replay, output)

    return patch.object(CudaRecorder, "record", once)
