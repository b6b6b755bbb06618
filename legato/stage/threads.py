"""A replica's threads, and the CUDA stream that they all queue their work on."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_NICENESS = 4  # about 40% of the usual share of a busy core


class Threads:
    """One thread may embed a prompt that another reads, so they must agree on a stream or they would race."""

    def __init__(self) -> None:
        self._choose_stream: Callable[[], None] = lambda: None

    def pool(self, name: str, size: int | None = 1) -> ThreadPoolExecutor:
        return _Pool(lambda: self._choose_stream(), size, name)

    def prioritise(self, device: str) -> None:
        """From now on, use a stream whose kernels start ahead of those on this process's default stream."""
        if device == "cpu":
            return
        import torch

        torch.cuda.synchronize(device)  # the new stream does not wait for the weights to arrive
        stream = torch.cuda.Stream(device, priority=-1)
        self._choose_stream = lambda: torch.cuda.set_stream(stream)


def give_way() -> None:
    """Lower the priority of this thread, and of those that it starts, below that of the event loops.

    A CPU model fills every core. Audio that it has made is only useful once the gateway has sent it.
    """
    os.setpriority(os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, os.getpid()) + _NICENESS)


class _Pool(ThreadPoolExecutor):
    def __init__(self, before_each: Callable[[], None], size: int | None, name: str) -> None:
        super().__init__(size, name)
        self._before_each = before_each

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        def run() -> Any:
            self._before_each()
            return function(*args, **kwargs)

        return super().submit(run)
