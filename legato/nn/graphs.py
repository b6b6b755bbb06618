"""Captures a plain function of tensors as CUDA graphs, and replays them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Generic, TypeVar

import torch
from torch import Tensor

from legato.nn.transfer import pinned, upload

Output = TypeVar("Output")

_ONE_CAPTURE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, eq=False)
class Recording(Generic[Output]):
    """One captured graph, with the tensors that it reads and the output that it overwrites."""

    inputs: Sequence[Tensor]
    replay: Callable[[], None]
    output: Output


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all recorders: cuBLAS keeps a workspace of up to 32 MiB for every stream that it has seen."""
    return torch.cuda.Stream(device)


class CudaRecorder:
    """Captures graphs that share one memory pool, which is safe because they never run at once."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        with torch.cuda.device(device):
            self._stream = _capture_stream(device)
            self._pool = torch.cuda.graph_pool_handle()

    def record(
        self, function: Callable[..., Output], inputs: Sequence[Tensor]
    ) -> tuple[Output, Recording[Output]]:
        """Run `function` once, which also loads its kernels, then capture it, which runs nothing."""
        with _ONE_CAPTURE_AT_A_TIME, torch.cuda.device(self._device):
            caller = torch.cuda.current_stream()
            self._stream.wait_stream(caller)
            with torch.cuda.stream(self._stream):
                result = function(*inputs)
            caller.wait_stream(self._stream)

            graph = torch.cuda.CUDAGraph()
            # In the default mode, an allocation by a thread that is preparing a voice would void the capture.
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                output = function(*inputs)
        return result, Recording(inputs, graph.replay, output)


def recorder_for(device: torch.device) -> CudaRecorder | None:
    return CudaRecorder(device) if device.type == "cuda" else None


class Graphed(Generic[Output]):
    """A function of tensors, replayed from one graph for each set of input shapes. On a CPU, a plain call.

    Inputs may lie on the host. Keyword arguments are constants, and each value has its own graphs. Each call
    has the function's side effects exactly once, the first included. The result is valid until the next call.
    One thread at a time may call it.
    """

    def __init__(self, function: Callable[..., Output], device: torch.device, enabled: bool = True) -> None:
        self._function = function
        self._device = device
        self._recorder = recorder_for(device) if enabled else None
        self._recordings: dict[tuple[object, ...], Recording[Output]] = {}
        self._sealed = False

    @property
    def enabled(self) -> bool:
        """Whether callers should pad to a few shapes."""
        return self._recorder is not None

    @torch.inference_mode()
    def __call__(self, *inputs: Tensor, **constants: int) -> Output:
        shapes = (*((tensor.shape, tensor.dtype) for tensor in inputs), *constants.items())
        recording = self._recordings.get(shapes)
        if self._recorder is None or (recording is None and self._sealed):
            return self._function(*(upload(tensor, self._device) for tensor in inputs), **constants)
        if recording is None:
            fixed = [tensor.to(self._device, copy=True).contiguous() for tensor in inputs]
            result, self._recordings[shapes] = self._recorder.record(
                partial(self._function, **constants), fixed
            )
            return result

        for fixed_input, tensor in zip(recording.inputs, inputs, strict=True):
            fixed_input.copy_(pinned(tensor, self._device), non_blocking=True)
        recording.replay()
        return recording.output

    def seal(self) -> None:
        """Capture no more: that would hold up every turn. From now on, a new shape is a plain call."""
        self._sealed = True
