"""Copies tensors between the host and a GPU, waiting for the device as seldom as possible."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Download = Callable[[Tensor], NDArray[np.float32]]


def pinned(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor`, where `device` can fetch it without the host waiting. PyTorch keeps the copy until then."""
    return tensor.pin_memory() if device.type == "cuda" and tensor.is_cpu else tensor


def upload(tensor: Tensor, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """`tensor` on `device`. A plain copy would wait for all the work that is queued there."""
    moved = pinned(tensor, device).to(device, non_blocking=True)
    return moved if dtype is None else moved.to(dtype)


def download(tensor: Tensor) -> Callable[[], Tensor]:
    """Queues a copy to the host. The result waits for that copy, and for nothing that is queued later."""
    if not tensor.is_cuda:
        copy = tensor.to("cpu", copy=True)
        return lambda: copy
    copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
    copy.copy_(tensor, non_blocking=True)
    arrived = torch.cuda.Event()
    arrived.record(torch.cuda.current_stream(tensor.device))

    def wait() -> Tensor:
        arrived.synchronize()
        return copy

    return wait


@contextmanager
def downloads(device: torch.device) -> Iterator[Download]:
    """Gives a function that starts a copy. Its arrays may be sliced at once, and read after the block.

    The block ends when all the work queued in it has, so that the stage times a step truly.
    """
    yield lambda tensor: tensor.to("cpu", non_blocking=True, copy=True).numpy()
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
