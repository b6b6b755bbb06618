"""The two ends of a step, which every runner shares: rows to tensors to the head, and back to frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from legato.contract.frames import Frames
from legato.engine.head import Head
from legato.engine.runner import ON_THE_HOST, PendingStep, Reservation, Row, StepResult
from legato.nn.device import download

_FLAGS = 2  # a result's first columns: stop, and overflowed. Tokens and latents follow


class HeadAdapter:
    """A step is `feed`, the backbone, then `speak`. A graph can hold all three."""

    def __init__(self, head: Head, max_rows: int, device: torch.device) -> None:
        self._head = head
        self._names = tuple(head.blank_head_inputs())
        # The last step's frames stay on the device, so the next need not wait for the host to read them.
        self._last_frames = torch.zeros(max_rows, head.token_width + head.latent_width, device=device)

    def blank_row(self, reservation: Reservation, position: int, opening: Tensor) -> Row[Reservation]:
        head = self._head
        tokens, latents = np.zeros(head.token_width, np.int32), np.zeros(head.latent_width, np.float32)
        return Row(reservation, position, 0, tokens, latents, ON_THE_HOST, opening, head.blank_head_inputs())

    def inputs(self, rows: Sequence[Row[Reservation]]) -> list[Tensor]:
        frames = [np.array([row.tokens for row in rows]), np.array([row.latents for row in rows])]
        return [
            torch.tensor([(row.index, max(row.index - 1, 0), row.source) for row in rows]),
            torch.from_numpy(np.concatenate(frames, axis=1, dtype=np.float32)),
            torch.stack([row.opening for row in rows]),
            *(torch.from_numpy(np.array([row.head_inputs[name] for row in rows])) for name in self._names),
        ]

    def feed(self, numbers: Tensor, frames: Tensor, opening: Tensor, *head_inputs: Tensor) -> list[Tensor]:
        """The backbone's inputs [rows, input_width], and then the head's, completed for `speak`."""
        index, previous_index, source = numbers.unbind(1)
        frames = torch.where((source == ON_THE_HOST)[:, None], frames, self._last_frames[source])
        tokens, latents = frames[:, : self._head.token_width].long(), frames[:, self._head.token_width :]
        first = index == 0

        named = dict(zip(self._names, head_inputs, strict=True))
        for name, completed in self._head.with_newest(named, tokens, latents).items():
            named[name] = torch.where(first.view(-1, *[1] * (completed.dim() - 1)), named[name], completed)
        embedded = self._head.embed(tokens, latents, previous_index)
        return [torch.where(first[:, None], opening, embedded.to(opening.dtype)), *named.values()]

    def speak(self, hidden: Tensor, *head_inputs: Tensor) -> Tensor:
        """All of a step's results in one tensor, so that one copy fetches them."""
        emission = self._head.emit(hidden, dict(zip(self._names, head_inputs, strict=True)))
        overflowed = (hidden * 0).sum(-1, keepdim=True)  # 0, or NaN
        columns = (emission.stop[:, None], overflowed, emission.tokens, emission.latents)
        spoken = torch.cat([column.float() for column in columns if column is not None], -1)
        self._last_frames[: len(spoken)].copy_(spoken[:, _FLAGS:])
        return spoken

    def fetch(self, spoken: Tensor) -> PendingStep:
        wait = download(spoken)
        return lambda: self.unpack(wait())

    def unpack(self, spoken: Tensor) -> StepResult:
        values = spoken.numpy()
        tokens, latents = np.split(values[:, _FLAGS:], [self._head.token_width], axis=1)
        frames = Frames(tokens.astype(np.int32), latents.copy())
        return StepResult(frames, (values[:, 0] > 0).tolist(), np.isfinite(values).all(1).tolist())
