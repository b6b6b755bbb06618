"""One request, as its listener heard it. Times are the event loop's."""

import asyncio
import enum
import re
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

from legato.bench.target import Pcm, Target
from legato.errors import LegatoError, OverloadedError
from legato.streaming.playout import Playout

_PADDING = re.compile(rb"(?:\x00\x00|\x01\x00|\xff\xff)*+")
"""Digital silence, dithered or not."""


class Status(enum.Enum):
    """How a request ended."""

    COMPLETE = "complete"
    REFUSED = "refused"
    FAILED = "failed"
    UNFINISHED = "unfinished"
    """Still open when the run's time was up."""


class Delivery(NamedTuple):
    """One chunk of audio, and when it arrived."""

    at: float
    audio_s: float
    slack_s: float
    """Just before this audio was added."""


@dataclass
class Reply:
    """One request and the audio that came for it, played in real time by a simulated player."""

    text: str
    asked_at: float
    startup_buffer_s: float = 0.0
    turn: int = 0
    """Of its conversation."""
    status: Status = Status.UNFINISHED
    ended_at: float = 0.0
    """When the last audio, the refusal or the error came."""
    heard_at: float | None = None
    """When the listener first heard sound: after its start-up buffer, and after any padding of silence."""
    padding_s: float = 0.0
    error: LegatoError | None = None
    deliveries: list[Delivery] = field(default_factory=list)
    playout: Playout = field(init=False)

    def __post_init__(self) -> None:
        self.playout = Playout(self.startup_buffer_s)

    @property
    def first_audio_s(self) -> float:
        """For a reply that never made a sound, how long it was waited for."""
        return (self.ended_at if self.heard_at is None else self.heard_at) - self.asked_at

    @property
    def audio_s(self) -> float:
        return sum(delivery.audio_s for delivery in self.deliveries)

    @property
    def underrun_s(self) -> float:
        return self.playout.underrun_s

    @property
    def continuous(self) -> bool:
        return self.status is not Status.FAILED and self.heard_at is not None and self.playout.continuous

    def receive(self, pcm: Pcm, now: float) -> None:
        if not pcm.data:
            return
        bytes_per_s = 2 * pcm.sample_rate
        slack_s = self.playout.slack(now) if self.playout.started else self.startup_buffer_s
        if self.heard_at is None:
            silent_bytes = len(pcm.data) - len(_PADDING.sub(b"", pcm.data, count=1))
            self.padding_s += silent_bytes / bytes_per_s
            if silent_bytes < len(pcm.data):
                self.heard_at = now + max(0.0, slack_s) + silent_bytes / bytes_per_s
        self.deliveries.append(Delivery(now, len(pcm.data) / bytes_per_s, slack_s))
        self.playout.deliver(len(pcm.data) / bytes_per_s, now)


async def hear(target: Target, reply: Reply) -> Reply:
    """Fill in `reply` from one request. If this is cancelled, the reply holds what came until then."""
    clock = asyncio.get_running_loop().time
    try:
        async with aclosing(target.speak(reply.text)) as audio:
            async for pcm in audio:
                reply.receive(pcm, clock())
        reply.status = Status.COMPLETE
    except LegatoError as error:
        refused = isinstance(error, OverloadedError) and not reply.deliveries
        reply.status, reply.error = Status.REFUSED if refused else Status.FAILED, error
    finally:
        reply.ended_at = clock()
        if reply.status is not Status.COMPLETE:
            reply.playout.observe(reply.ended_at)
    return reply
