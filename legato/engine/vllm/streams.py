"""Keeps vLLM on its caller's CUDA stream.

vLLM remembers a stream for each thread, and moves a thread for which it has none to a new stream. Our prompts
are filled on other threads, and only work on the same stream is sure to run after them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def returning_to_this_stream() -> Iterator[None]:
    """Let vLLM change streams while it starts, since it cannot capture a graph on the default one."""
    if not torch.cuda.is_initialized():
        yield
        return
    ours = torch.cuda.current_stream()
    yield
    torch.cuda.synchronize()
    torch.cuda.set_stream(ours)


def stay_on_this_stream() -> None:
    """Tell vLLM this thread's stream. It learns of one through its patch of `torch.cuda.set_stream`."""
    if torch.cuda.is_initialized():
        torch.cuda.set_stream(torch.cuda.current_stream())
