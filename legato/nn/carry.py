"""What causal layers keep from one slice of a signal for the next, so that no step is computed twice.

Signals are [rows, steps, channels].
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Tail:
    """One layer's latest inputs, [rows, reach, channels]: as the last slice left them, and for the next."""

    before: Tensor
    after: Tensor
    steps: Tensor | None = None
    """[rows]: how many of the new steps are real, if any row is padded."""

    @property
    def reach(self) -> int:
        return self.before.shape[1]

    def extend(self, x: Tensor) -> Tensor:
        """`x` with the steps that came before it. Fills `after`."""
        extended = torch.cat([self.before, x], dim=1)
        if self.steps is None:
            self.after.copy_(extended[:, x.shape[1] :])
        else:
            kept = self.steps[:, None] + torch.arange(self.reach, device=x.device)
            self.after.copy_(extended.gather(1, kept[..., None].expand_as(self.after)))
        return extended


class Carry:
    """The tails of every layer, as one flat row for each segment, handed out in the order of use.

    Rows may hold different numbers of new `frames`, left-aligned in `width`. A causal layer cannot see the
    padding to its right, and each row's tail is cut from where its own frames end.
    """

    def __init__(self, state: Tensor, frames: Tensor | None = None, width: int = 1) -> None:
        self._state = state  # [rows, size]
        self.next_state = torch.empty_like(state)
        self._frames, self._width = frames, width
        self._used = 0
        self._steps: dict[int, Tensor] = {}  # by the length of the signal

    def tail(self, x: Tensor, reach: int) -> Tail:
        """For the next layer, which reads `reach` steps before a signal of the shape of `x`."""
        _, length, channels = x.shape
        span = slice(self._used, self._used + reach * channels)
        self._used = span.stop
        if self._frames is not None and length not in self._steps:
            self._steps[length] = self._frames * (length // self._width)
        before, after = (
            row[:, span].unflatten(1, (reach, channels)) for row in (self._state, self.next_state)
        )
        return Tail(before, after, self._steps.get(length))

    def extend(self, x: Tensor, reach: int) -> Tensor:
        return self.tail(x, reach).extend(x)
