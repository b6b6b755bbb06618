"""One stream inside a stage: its place in the schedule, its slot, and its replies."""

import asyncio
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from legato.contract.voices import Voice
from legato.errors import InvalidRequestError
from legato.streaming.scheduler import Job
from legato.v1 import stages_pb2 as pb


class Stream(Job, ABC):
    """Owned by the event loop. Only `opener`'s function and `work`'s result go to the model's thread."""

    def __init__(self, opening: pb.Open) -> None:
        now = time.monotonic()
        super().__init__(arrived_at=now, whole_file=opening.whole_file, ready_at=now)
        self.playback_rate = seconds(opening.playback_rate) or 1.0
        self.request_id = opening.request_id[:64]
        self.voice = Voice(opening.voice_name, opening.voice_key)
        self.take_pace(opening.pace)
        self.begin_s = seconds(opening.first_segment_s)
        self.refusable = not (opening.resumed or opening.whole_file)
        """Until it has made something, a stream is refused for lack of memory. After that it waits."""
        self.slot: Any = None
        self.opener: Callable[[], Any] | None = None
        """Opens the slot that the stream needs next, in place of any that it has."""
        # Bounded by the gateway's credit, or by its one chunk in flight. None ends the call.
        self.replies: asyncio.Queue[Any] = asyncio.Queue()

    def take_pace(self, pace: pb.Pace) -> None:
        if not math.isfinite(pace.slack_s) or not pace.remaining_s >= 0:
            raise InvalidRequestError("a pace needs a finite slack, and a remainder of 0 or more")
        self.set_pace(pace.slack_s, pace.playing, pace.remaining_s, time.monotonic())

    def set_ready(self, audio_s: float) -> None:
        if not self.ready_s:
            self.ready_at = time.monotonic()
        self.ready_s = audio_s

    @abstractmethod
    async def receive(self, request: Any) -> None:
        """Take the gateway's next message."""

    @abstractmethod
    def work(self, audio_s: float) -> Any:
        """This stream's row of a step that should yield about `audio_s`. Changes nothing."""

    @abstractmethod
    def accept(self, work: Any, result: Any) -> tuple[float, bool]:
        """Take that row's result. Returns the audio made, and whether the slot is finished."""


def seconds(value: float) -> float:
    if not 0 <= value < 1e6:
        raise InvalidRequestError(f"{value} is not a length of time")
    return value
