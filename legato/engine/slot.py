"""The engine's record of one open segment."""

from dataclasses import dataclass

from legato.contract.frames import Frames
from legato.contract.talker import Finish, Spoken
from legato.engine.head import EmbeddedPrompt
from legato.engine.runner import Reservation
from legato.errors import LegatoError
from legato.nn.state_pool import StateRow


@dataclass(frozen=True, eq=False)
class Job:
    """A prompt, with its request's limits applied."""

    prompt: EmbeddedPrompt
    max_frames: int
    resume: Frames


class Slot:
    """The engine's state for one segment. Frame i comes from position `len(prompt) - 1 + i`."""

    def __init__(self, job: Job, row: StateRow) -> None:
        self.prompt, self.row = job.prompt, row
        self.made = min(len(job.resume), job.max_frames)
        self.position = len(job.prompt.inputs) - 1 + self.made
        """Of the next step to be launched."""
        self.end = len(job.prompt.inputs) - 1 + job.max_frames
        """The position at which it is capped."""
        self.ending: Finish | LegatoError | None = Finish.CAPPED if self.position == self.end else None
        """What follows the frames made so far."""
        self.started = False
        """Whether `row` holds its state. Preemption leaves that in place."""
        self._max_frames = job.max_frames
        self._delivered, self._undelivered = [job.resume], list[Frames]()
        self.forget_kv()

    def forget_kv(self) -> None:
        self.reservation = Reservation(self.row, self.position, self.end - self.position)
        self.pages = 0
        self.cached = 0
        """Positions whose KV the runner holds, or will once its queue has run."""

    @property
    def frames(self) -> Frames:
        """All that were resumed or delivered."""
        if len(self._delivered) > 1:
            self._delivered = [Frames.join(self._delivered)]
        return self._delivered[0]

    @property
    def unfilled(self) -> int:
        """Positions to prefill before the next frame can be made."""
        return self.position - self.cached

    def record(self, frames: Frames) -> None:
        self._undelivered.append(frames)
        self.made += len(frames)
        if self.made == self._max_frames:
            self.ending = Finish.CAPPED

    def deliver(self) -> Spoken | LegatoError:
        """An error comes after the frames that were made before it, in a call of its own."""
        frames = Frames.join(self._undelivered) if self._undelivered else self._delivered[0][:0]
        self._delivered += self._undelivered
        self._undelivered = []
        if isinstance(self.ending, LegatoError):
            return Spoken(frames) if len(frames) else self.ending
        return Spoken(frames, self.ending)
