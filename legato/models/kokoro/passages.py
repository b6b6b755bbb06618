"""Gathers the frames that reach Kokoro's decoder into whole passages. It runs no network."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from legato.contract.frames import Frames
from legato.cpu.layers import Floats
from legato.models.kokoro.frames import SPEC, STYLE
from legato.models.kokoro.spectra import source_noise


@dataclass(frozen=True, eq=False)
class Passage:
    """The frames that Kokoro's decoder turns into audio in one pass."""

    latents: Floats  # [frames, width]
    first_frame: int
    seed: int

    @property
    def is_silent(self) -> bool:
        return not self.latents[0, STYLE].any()

    def noise(self) -> Floats:
        return source_noise(self.seed, self.first_frame, len(self.latents))


class Passages:
    """One segment's frames on their way in. A segment that is capped ends its last passage early."""

    def __init__(self, seed: int) -> None:
        self._seed, self._pending, self._gathered = seed, SPEC.no_frames(), 0
        self.ready: deque[Passage] = deque()
        self.ended = False

    @property
    def missing(self) -> int:
        """The fewest further frames that could complete a passage."""
        return max(1, int(self._pending.tokens[-1, 0])) if len(self._pending) else 1

    def feed(self, frames: Frames, last: bool) -> None:
        self.ended |= last
        if len(frames):
            self._pending = Frames.join([self._pending, frames])
        while len(self._pending):
            pending = self._pending
            ends = np.flatnonzero(pending.tokens[:, 0] == 0)
            if not len(ends) and not last:
                break
            size = int(ends[0]) + 1 if len(ends) else len(pending)
            self.ready.append(Passage(pending.latents[:size], self._gathered, self._seed))
            self._pending, self._gathered = pending[size:], self._gathered + size
