"""The interface between the batching loop and whatever runs the backbone: our own code, or vLLM."""
# ruff: noqa: B027 (a runner need not override the empty methods)

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from legato.engine.head import Prefix
from legato.engine.state import DeviceState
from legato.nn.state_pool import StateRow


@dataclass(frozen=True, eq=False)
class Reservation:
    """Names one segment's KV to a runner, from its first page until it is closed or preempted."""

    row: StateRow
    prefill: int
    """Positions that are prefilled before its first step."""
    steps: int
    """The most that may follow."""


@dataclass(frozen=True, eq=False)
class PromptSlice:
    """One slot's part in a prefill pass."""

    reservation: Reservation
    start: int
    inputs: Tensor  # [n, input_width]: the positions from `start` on


class Runner(ABC):
    """Runs the backbone, and keeps its KV cache. The engine never asks for more pages than there are."""

    device: torch.device
    dtype: torch.dtype
    state: DeviceState
    max_rows: int
    max_positions: int
    """Of one slot. The cache holds at least as many."""
    max_prefill: int
    """Positions in one call of `prefill`, with each slice rounded up to a multiple of `prefill_tile`."""
    prefill_tile: int = 1
    pages: int
    page_size: int
    page_bytes: int
    queues_steps: bool = False
    """Whether `decode` returns before its step has run, so that reading each result would idle the device."""

    def grow(self, pages: Mapping[Reservation, int]) -> None:
        """Give each reservation this many more pages, unless the runner takes them as it writes."""

    @abstractmethod
    def release(self, reservation: Reservation, written: int) -> None: ...

    @abstractmethod
    def prefill(self, slices: Sequence[PromptSlice]) -> None: ...

    def remember(self, reservation: Reservation, prefix: Prefix) -> None:
        """Keep, if this runner can, the KV of a prefix that `reservation` now holds."""

    def recall(self, reservation: Reservation, prefix: Prefix) -> bool:
        """Whether the prefix's KV was kept, and is now in `reservation`."""
        return False

    @abstractmethod
    def decode(self, reservations: Sequence[Reservation]) -> Tensor:
        """One step. Gives what `DeviceState.speak` does, valid until the next call."""

    def shutdown(self) -> None:
        """Stop whatever the runner started."""
