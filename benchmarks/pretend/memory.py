"""The pretend device's memory: what is on it, and the few values that it remembers."""

from __future__ import annotations

import weakref

import torch
from torch import Tensor

_INTEGERS = (torch.int64, torch.int32, torch.uint8)
_MOST_REMEMBERED = 1 << 13
"""Elements. Lengths are fewer; masks and noise are of no interest."""


class Block:
    """One allocation. It hangs on its tensor's storage, and ends with it."""

    __slots__ = ("__weakref__", "_memory", "nbytes", "values")

    def __init__(self, memory: Memory, nbytes: int) -> None:
        self._memory, self.nbytes = memory, nbytes
        self.values: Tensor | None = None

    def __del__(self) -> None:
        self._memory.allocated -= self.nbytes


class GraphPool:
    """Keeps the working memory of the largest graph that was captured in it."""

    nbytes = 0


class Memory:
    """Counts the pretend device's memory."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.allocated = 0
        self.peak_allocated = 0
        """Since it was last reset."""
        self.peak = 0
        """Of all that was held, graphs' pools included."""
        self.pools: weakref.WeakSet[GraphPool] = weakref.WeakSet()
        self.pooled = 0

    @property
    def held(self) -> int:
        return self.allocated + self.pooled

    def place(self, tensor: Tensor) -> Block | None:
        """Put a `meta` tensor on the device, unless it is there."""
        storage = tensor.untyped_storage()
        if hasattr(storage, "block"):
            return None
        nbytes = storage.nbytes()
        if self.held + nbytes > self.total:
            raise torch.OutOfMemoryError(f"the pretend device has no room for {nbytes} more bytes")
        self.allocated += nbytes
        self.peak_allocated = max(self.peak_allocated, self.allocated)
        self.peak = max(self.peak, self.held)
        storage.block = block = Block(self, nbytes)
        return block


def block_of(tensor: Tensor) -> Block | None:
    """None for a tensor on the host, and for a plain `meta` one."""
    return getattr(tensor.untyped_storage(), "block", None)


def pin(tensor: Tensor) -> Tensor:
    tensor.untyped_storage().pinned = True
    return tensor


def is_pinned(tensor: Tensor) -> bool:
    return hasattr(tensor.untyped_storage(), "pinned")


def is_remembered(tensor: Tensor) -> bool:
    """Small integer tensors keep their values, because lengths decide how much of a cache a kernel reads."""
    return tensor.dtype in _INTEGERS and tensor.numel() <= _MOST_REMEMBERED


def values_of(tensor: Tensor) -> Tensor:
    """A view, on the host, of what a remembered tensor holds. What depends on a float is zero."""
    block = block_of(tensor)
    assert block is not None
    if block.values is None:
        with torch.inference_mode(False):  # it is written both in that mode and out of it
            block.values = torch.zeros(-(-block.nbytes // 8) * 8, dtype=torch.uint8, device="cpu")
    return block.values.view(tensor.dtype).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
