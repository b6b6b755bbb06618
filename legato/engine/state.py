"""What the device keeps of each segment from one step to the next, apart from its KV cache.

A step reads its rows' state, runs the backbone and the head, and writes the state for the next step. So the
host can queue any number of steps without seeing a frame: all that it uploads is which rows take part.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from legato.contract.frames import Frames
from legato.engine.head import Head, HeadInputs
from legato.errors import OverloadedError
from legato.nn.state_pool import StatePool, StateRow
from legato.nn.transfer import download, upload

MOST_SEGMENTS = 2048
"""Segments that may be open at once. That is several times as many as one card can keep speaking."""
_FLAGS = 2  # a result's first columns: stop, and overflowed. Tokens and latents follow


@dataclass(frozen=True, eq=False)
class FirstStep:
    """The state from which a segment makes its first frame on this replica."""

    row: StateRow
    embedded: Tensor  # [input_width]: the backbone's input
    position: int
    index: int
    """Of the frame to make."""
    head_inputs: HeadInputs


@dataclass(frozen=True, eq=False)
class StepResults:
    """The frames that a call made: one entry for each row of each step, in the order of launch."""

    frames: Frames
    stop: Sequence[bool]
    finite: Sequence[bool]


class DeviceState:
    """The state that each slot keeps on the device between steps.

    A step is `read`, the backbone, then `speak`. A graph can hold all three.
    """

    def __init__(self, head: Head, input_width: int, dtype: torch.dtype, device: torch.device) -> None:
        self._head, self._device = head, device
        self._names = tuple(head.blank_head_inputs())
        self._no_input = torch.zeros(input_width, dtype=dtype, device=device)
        blank = self._stacked([self._blank(StateRow(), 0)])
        self._pool = StatePool(blank, MOST_SEGMENTS)
        self.size = self._pool.size
        self.nbytes = self.size * sum(part.nbytes for part in blank)

    def take(self) -> StateRow:
        if not self._pool.available:
            raise OverloadedError(f"the talker has {MOST_SEGMENTS} segments open")
        return self._pool.take()

    def give_back(self, row: StateRow) -> None:
        self._pool.give_back(row)

    def load(self, steps: Sequence[FirstStep]) -> None:
        targets = torch.tensor([step.row.advance()[1] for step in steps])
        self._pool.write(upload(targets, self._device), self._stacked(steps))

    def padding_at(self, position: int) -> StateRow:
        """A padding row that costs as much as a real one at `position`. Valid until the next `take`."""
        row = self.take()
        self.load([self._blank(row, position)])
        self.give_back(row)
        return StateRow(source=row.target)

    @staticmethod
    def batch(rows: Sequence[StateRow], size: int) -> Tensor:
        """[2, size] on the host: the rows that a step reads and those that it writes, with padding."""
        pairs = [row.advance() for row in rows] + [StateRow().advance()] * (size - len(rows))
        return torch.from_numpy(np.array(pairs).T.copy())

    def read(self, batch: Tensor) -> list[Tensor]:
        """The backbone's inputs [rows, input_width], [rows, 2] of position and index, then the head's."""
        return self._pool.read(batch[0])

    def speak(self, batch: Tensor, hidden: Tensor, counters: Tensor, *head_inputs: Tensor) -> Tensor:
        """Makes the frames and feeds them back. Gives all of the step's results in one tensor."""
        head, inputs = self._head, dict(zip(self._names, head_inputs, strict=True))
        emission = head.emit(hidden, inputs)
        nothing = counters[:, :0]
        tokens = nothing if emission.tokens is None else emission.tokens
        latents = (nothing if emission.latents is None else emission.latents).float()

        embedded = head.embed(tokens, latents, counters[:, 1]).to(self._no_input.dtype)
        inputs |= head.advance(inputs, tokens, latents)
        self._pool.write(batch[1], [embedded, counters + 1, *inputs.values()])

        overflowed = (hidden * 0).sum(-1, keepdim=True)  # 0, or NaN
        columns = (emission.stop[:, None], overflowed, tokens, latents)
        return torch.cat([column.float() for column in columns if column.shape[1]], -1)

    def fetch(self, spoken: Sequence[Tensor]) -> StepResults:
        """Waits for these steps' results, which one copy brings to the host."""
        values = download(torch.cat(list(spoken)))().numpy()
        split = _FLAGS + self._head.token_width
        frames = Frames(values[:, _FLAGS:split].astype(np.int32), values[:, split:])
        return StepResults(frames, (values[:, 0] > 0).tolist(), np.isfinite(values).all(1).tolist())

    def _blank(self, row: StateRow, position: int) -> FirstStep:
        return FirstStep(row, self._no_input, position, 0, self._head.blank_head_inputs())

    def _stacked(self, steps: Sequence[FirstStep]) -> list[Tensor]:
        arrays = [np.array([(step.position, step.index) for step in steps])]
        arrays += [np.array([step.head_inputs[name] for step in steps]) for name in self._names]
        uploaded = (upload(torch.from_numpy(array), self._device) for array in arrays)
        return [torch.stack([step.embedded for step in steps]), *uploaded]
