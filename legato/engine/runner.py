"""What the batching loop asks of a backbone, and the two ends of a step that every backbone shares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from legato.contract.frames import Frames
from legato.contract.model import MemoryUse
from legato.engine.head import Head, HeadInputs, Prefix

Seat = TypeVar("Seat")
"""A runner's handle on one stream's KV."""


@dataclass(frozen=True, eq=False)
class Row(Generic[Seat]):
    """One stream's part in a decode step."""

    seat: Seat
    position: int
    index: int
    """Of the frame to make."""
    previous: Frames
    """The frame before it, which is the step's input. Zeros at index 0."""
    opening: Tensor  # [input_width]: the prompt's last position, which is the input at index 0
    head_inputs: HeadInputs


@dataclass(frozen=True, eq=False)
class StepResult:
    frames: Frames
    """One for each row."""
    stop: Sequence[bool]
    finite: Sequence[bool]


class HeadAdapter:
    """Rows to tensors, the head on either side of the backbone, and tensors back to frames."""

    def __init__(self, head: Head) -> None:
        self._head = head
        self._head_inputs_names = tuple(head.blank_head_inputs())

    def blank_row(self, seat: Seat, position: int, opening: Tensor) -> Row[Seat]:
        head = self._head
        frame = Frames(
            np.zeros((1, head.token_width), np.int32), np.zeros((1, head.latent_width), np.float32)
        )
        return Row(seat, position, 0, frame, opening, head.blank_head_inputs())

    def feed_inputs(self, rows: Sequence[Row[Seat]]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        previous = Frames.join([row.previous for row in rows])
        return (
            torch.from_numpy(previous.tokens.astype(np.int64)),
            torch.from_numpy(previous.latents),
            torch.tensor([row.index for row in rows]),
            torch.stack([row.opening for row in rows]),
        )

    def head_inputs_inputs(self, rows: Sequence[Row[Seat]]) -> list[Tensor]:
        return [
            torch.from_numpy(np.array([row.head_inputs[name] for row in rows]))
            for name in self._head_inputs_names
        ]

    def feed(self, tokens: Tensor, latents: Tensor, index: Tensor, opening: Tensor) -> Tensor:
        """The backbone's inputs [rows, input_width]."""
        embedded = self._head.embed(tokens, latents, (index - 1).clamp(min=0))
        return torch.where((index == 0)[:, None], opening, embedded.to(opening.dtype))

    def speak(self, hidden: Tensor, *head_inputs: Tensor) -> Tensor:
        """All of a step's results in one tensor, so one copy fetches them: stop, NaN, tokens, latents."""
        emission = self._head.emit(hidden, dict(zip(self._head_inputs_names, head_inputs, strict=True)))
        overflowed = ~hidden.isfinite().all(-1, True)
        columns = (emission.stop[:, None], overflowed, emission.tokens, emission.latents)
        return torch.cat([column.float() for column in columns if column is not None], -1)

    def fetch(self, spoken: Tensor) -> StepResult:
        """The step's one wait for the device."""
        values = spoken.to("cpu", copy=True).numpy()
        tokens, latents = np.split(values[:, 2:], [self._head.token_width], axis=1)
        finite = (values[:, 1] == 0) & np.isfinite(latents).all(1)
        return StepResult(
            Frames(tokens.astype(np.int32), latents), (values[:, 0] > 0).tolist(), finite.tolist()
        )


class Runner(ABC, Generic[Seat]):
    """Runs the backbone, and keeps its KV cache."""

    device: torch.device
    dtype: torch.dtype
    max_positions: int
    """Of one stream."""
    max_prefill: int
    """Positions in one call of `prefill`."""

    @abstractmethod
    def reserve(self, prefill: int, steps: int) -> Seat:
        """Room for `prefill` positions and one for each decode step, or an `OverloadedError`."""

    @abstractmethod
    def release(self, seat: Seat, written: int) -> None: ...

    @abstractmethod
    def prefill(self, seat: Seat, start: int, inputs: Tensor) -> None:
        """Cache `inputs` [n, input_width] as the positions from `start` on."""

    def remember(self, seat: Seat, prefix: Prefix) -> None:
        """Keep, if this runner can, the KV of a prefix that `seat` now holds."""

    def recall(self, seat: Seat, prefix: Prefix) -> bool:
        """Whether the prefix's KV was kept, and is now in `seat`."""
        return False

    @abstractmethod
    def decode(self, rows: Sequence[Row[Seat]]) -> StepResult: ...

    @abstractmethod
    def memory(self) -> MemoryUse: ...

    def shutdown(self) -> None:
        """Stop whatever the runner started."""
