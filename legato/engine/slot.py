"""The engine's record of one open segment."""

from dataclasses import dataclass

import numpy as np

from legato.contract.frames import Frames
from legato.contract.talker import Finish, Spoken
from legato.engine.head import EmbeddedPrompt
from legato.engine.runner import ON_THE_HOST, Row
from legato.errors import LegatoError


@dataclass(frozen=True, eq=False)
class Job:
    """A prompt, with its request's limits applied."""

    prompt: EmbeddedPrompt
    max_frames: int
    resume: Frames


class Slot:
    """Frame i comes from position `len(prompt) - 1 + i`. It is launched, then made, then delivered."""

    def __init__(self, job: Job, reservation: object) -> None:
        self.prompt = job.prompt
        self.reservation = reservation
        self.cached = 0
        """Positions whose KV the runner holds, or will once its queue has run."""
        self.launched = self._made = self.delivered = len(job.resume)
        self.ending: Finish | LegatoError | None = Finish.CAPPED if self._made >= job.max_frames else None
        """What follows the frames made so far."""
        self._max_frames = job.max_frames
        self._prompt_positions, self._opening = len(job.prompt.inputs) - 1, job.prompt.inputs[-1]
        self._last_row = ON_THE_HOST
        # Row 0 stays zero, and stands for the frame before the first.
        rows = ((1, max(0, job.max_frames - self._made)), (0, 0))
        self._frames = Frames(np.pad(job.resume.tokens, rows), np.pad(job.resume.latents, rows))

    @property
    def frames(self) -> Frames:
        """All that were launched. One that is still on the device is zeros."""
        return self._frames[1 : 1 + self.launched]

    @property
    def unfilled(self) -> int:
        """Positions to prefill before the next frame can be made."""
        return self._prompt_positions + self.launched - self.cached

    @property
    def can_launch(self) -> bool:
        return self.ending is None and not self.unfilled and self.launched < self._max_frames

    def launch(self, number: int) -> Row[object]:
        """The next frame's row, which is the step's row `number`."""
        index = self.launched
        row = Row(
            self.reservation,
            self.cached,
            index,
            self._frames.tokens[index],
            self._frames.latents[index],
            ON_THE_HOST if index == self._made else self._last_row,
            self._opening,
            self.prompt.head_inputs(self.frames),
        )
        self.launched, self.cached, self._last_row = index + 1, self.cached + 1, number
        return row

    def record(self, frames: Frames, number: int) -> None:
        self._made += 1
        self._frames.tokens[self._made] = frames.tokens[number]
        self._frames.latents[self._made] = frames.latents[number]
        if self._made == self._max_frames:
            self.ending = Finish.CAPPED

    def deliver(self, most: int) -> Spoken | LegatoError:
        start, self.delivered = self.delivered, min(self._made, self.delivered + most)
        frames = self._frames[1 + start : 1 + self.delivered]
        if isinstance(self.ending, LegatoError):
            return Spoken(frames) if len(frames) else self.ending
        return Spoken(frames, self.ending if self.delivered == self._made else None)
