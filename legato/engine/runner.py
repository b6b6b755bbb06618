"""What the batching loop asks of a backbone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from legato.contract.frames import Frames
from legato.contract.model import MemoryUse
from legato.engine.head import HeadInputs, Prefix

Reservation = TypeVar("Reservation")
"""A runner's handle on one slot's KV."""

ON_THE_HOST = -1


@dataclass(frozen=True, eq=False)
class PromptSlice(Generic[Reservation]):
    """One slot's part in a prefill pass."""

    reservation: Reservation
    start: int
    inputs: Tensor  # [n, input_width]: the positions from `start` on


@dataclass(eq=False, slots=True)
class Row(Generic[Reservation]):
    """One slot's part in a decode step."""

    reservation: Reservation
    position: int
    index: int
    """Of the frame to make."""
    tokens: NDArray[np.int32]
    latents: NDArray[np.float32]
    """The frame before it, which is the step's input. Zeros at index 0, and if it is not on the host."""
    source: int
    """The row of the last step that makes that frame, or `ON_THE_HOST`."""
    opening: Tensor  # [input_width]: the prompt's last position, which is the input at index 0
    head_inputs: HeadInputs


@dataclass(frozen=True, eq=False)
class StepResult:
    frames: Frames
    """One for each row."""
    stop: Sequence[bool]
    finite: Sequence[bool]


PendingStep = Callable[[], StepResult]
"""Waits for the device."""


class Runner(ABC, Generic[Reservation]):
    """Runs the backbone, and keeps its KV cache."""

    device: torch.device
    dtype: torch.dtype
    max_rows: int
    max_positions: int
    """Of one slot."""
    max_prefill: int
    """Positions in one call of `prefill`, with each slice rounded up to a multiple of `prefill_tile`."""
    prefill_tile: int = 1
    runs_ahead: bool = False
    """Whether it pays to launch a step before the last one's result is read."""

    @abstractmethod
    def reserve(self, prefill: int, steps: int) -> Reservation:
        """Room for `prefill` positions and one for each decode step, or an `OverloadedError`."""

    @abstractmethod
    def release(self, reservation: Reservation, written: int) -> None: ...

    @abstractmethod
    def prefill(self, slices: Sequence[PromptSlice[Reservation]]) -> None: ...

    def remember(self, reservation: Reservation, prefix: Prefix) -> None:
        """Keep, if this runner can, the KV of a prefix that `reservation` now holds."""

    def recall(self, reservation: Reservation, prefix: Prefix) -> bool:
        """Whether the prefix's KV was kept, and is now in `reservation`."""
        return False

    @abstractmethod
    def decode(self, rows: Sequence[Row[Reservation]]) -> PendingStep: ...

    @abstractmethod
    def memory(self) -> MemoryUse: ...

    def shutdown(self) -> None:
        """Stop whatever the runner started."""
