"""`torch.cuda`, as far as Legato uses it, answered by the pretend device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.pretend.device import Device, Graph
from benchmarks.pretend.memory import GraphPool

_NAME = "pretend H100"


def cuda_api(device: Device) -> AbstractContextManager[Any]:
    memory = device.memory

    class Stream:
        """There is one queue, so nothing has to be ordered."""

        def __init__(self, *_: Any, **__: Any) -> None: ...

        def wait_stream(self, other: object) -> None: ...

        def synchronize(self) -> None:
            device.wait("synchronize")

    class Event:
        def __init__(self, *_: Any, **__: Any) -> None:
            self.at_s = 0.0

        def record(self, stream: object = None) -> None:
            self.at_s = device.clock_s

        def synchronize(self) -> None:
            if device.capturing or self.at_s == device.clock_s:  # otherwise the device has later work
                device.wait("Event.synchronize")

        def elapsed_time(self, end: "Event") -> float:
            return 1000 * (end.at_s - self.at_s)

    class CUDAGraph:
        captured: Graph

        def replay(self) -> None:
            device.replay(self.captured)

    @contextmanager
    def graph(cuda_graph: CUDAGraph, pool: GraphPool | None = None, *_: Any, **__: Any) -> Iterator[None]:
        with device.capture(pool or GraphPool()) as cuda_graph.captured:
            yield

    def reset_peak(*_: Any) -> None:
        memory.peak_allocated = memory.allocated

    properties = SimpleNamespace(
        name=_NAME, total_memory=memory.total, major=9, minor=0, multi_processor_count=132, uuid=_NAME
    )
    return patch.multiple(
        torch.cuda,
        is_available=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        set_device=lambda *_: None,
        device=lambda *_: nullcontext(),
        is_bf16_supported=lambda **_: True,
        get_device_properties=lambda *_: properties,
        get_device_capability=lambda *_: (properties.major, properties.minor),
        memory_allocated=lambda *_: memory.allocated,
        max_memory_allocated=lambda *_: memory.peak_allocated,
        reset_peak_memory_stats=reset_peak,
        empty_cache=lambda: None,
        Stream=Stream,
        current_stream=Stream,
        stream=lambda *_: nullcontext(),
        synchronize=lambda *_: device.wait("synchronize"),
        Event=Event,
        CUDAGraph=CUDAGraph,
        graph=graph,
        graph_pool_handle=GraphPool,
        is_current_stream_capturing=lambda: device.capturing is not None,
    )
