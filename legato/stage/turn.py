"""One turn in a stage: its place in the schedule, its slot, and its way back to the gateway."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from legato.contract.voices import Voice
from legato.errors import InvalidRequestError
from legato.streaming.job import Job
from legato.v1 import stages_pb2 as pb

_LONGEST_S = 1e6


class StageTurn(Job, ABC):
    """A turn's state in a stage, which the event loop owns.

    Only `opener`'s function and `work`'s result go to the model's thread.
    """

    gateway_id: str
    reply: Callable[..., None]
    """Takes one field of a `pb.Reply`."""
    fail: Callable[[Exception], None]
    """Ends the turn. The link that opened it sets these three."""
    wake: Callable[[], None]
    """Tells the stage's loop, which sets this, that the turn has work."""

    def __init__(self, opening: pb.Open) -> None:
        now = time.monotonic()
        super().__init__(arrived_at=now, offline=opening.offline, ready_at=now)
        self.playback_rate = opening.playback_rate or 1.0
        if not 0.25 <= self.playback_rate <= 4:
            raise InvalidRequestError("the playback rate must be from 0.25 to 4")
        self.request_id = opening.request_id[:128]
        self.model_id = opening.model_id
        self.voice = Voice(opening.voice_name, opening.voice_key)
        self.take_pace(opening.pace)
        self.prefill_s = seconds(opening.first_segment_s)
        self.begun = opening.resumed
        """Whether the turn has made anything, here or on another replica."""
        self.slot: Any = None
        self.between_segments = False
        """Its slot has finished, and is kept only so that nobody else takes the memory."""
        self.opener: Callable[[], Any] | None = None
        """Opens the slot that the turn needs next, in place of any that it has."""

    @property
    def owed_memory(self) -> bool:
        """A listener's turn that has begun waits for memory. Any other is sent back to its gateway."""
        return self.begun and not self.offline

    def take_pace(self, pace: pb.Pace) -> None:
        if not math.isfinite(pace.slack_s) or not pace.remaining_s >= 0 or not 0 <= pace.share_after <= 1:
            raise InvalidRequestError("a pace needs a finite slack, a remainder of 0 or more, and a share")
        self.playing, self.share_after = pace.playing, pace.share_after
        self.remaining_s = min(pace.remaining_s, _LONGEST_S)
        self.due_at, self.lead_s = time.monotonic() + pace.slack_s, pace.slack_s

    def set_ready(self, audio_s: float) -> None:
        if not self.ready_s:
            self.ready_at = time.monotonic()
        self.ready_s = audio_s
        self.wake()

    def close(self) -> None:
        """Stop whatever the turn does outside the model's steps."""

    @abstractmethod
    def receive(self, command: pb.Command) -> None:
        """Take the gateway's next command."""

    @abstractmethod
    def work(self, audio_s: float) -> Any:
        """This turn's row of a step that should yield about `audio_s`. Changes nothing."""

    @abstractmethod
    def accept(self, work: Any, result: Any) -> tuple[float, bool]:
        """Take that row's result. Returns the audio made, and whether the slot is finished."""


def seconds(value: float) -> float:
    if not 0 <= value < _LONGEST_S:
        raise InvalidRequestError(f"{value} is not a length of time")
    return value
