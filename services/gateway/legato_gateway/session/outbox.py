"""The events that an utterance has made and its client has not yet taken."""

import asyncio
from collections import deque
from collections.abc import Callable

from legato.audio.resample import Resampler
from legato.errors import LegatoError
from legato_gateway.request import Audio, Event, Finished, Outcome, SegmentEnded

ROOM_S = 4.0
"""No more audio is made while this much is waiting."""
CANCELLED = Finished(Outcome.CANCELLED)


class Outbox:
    """A queue of events, followed by one ending, that knows how much audio it holds."""

    def __init__(self, taken_bytes: int = 0) -> None:
        self.on_taken: Callable[[], None] = lambda: None
        self.ending: Finished | LegatoError | None = None
        self.set_rates(1, 1)  # until the utterance starts, before which it has no audio
        self._events: deque[Event] = deque()
        self._put_bytes = self._taken_bytes = taken_bytes
        self._readable = asyncio.Event()

    @property
    def total_s(self) -> float:
        """The request's audio so far, less any that was dropped before the client took it."""
        return self._put_bytes / 2 / self.sample_rate

    @property
    def queued_s(self) -> float:
        return (self._put_bytes - self._taken_bytes) / 2 / self.sample_rate

    def following(self) -> "Outbox":
        """An empty one, whose times go on from the audio that the client has taken from this."""
        outbox = Outbox(self._taken_bytes)
        outbox.set_rates(self._source_rate, self.sample_rate)
        return outbox

    def set_rates(self, source_rate: int, sample_rate: int) -> None:
        """The two differ if an overflow model speaks, since the client expects its first choice's rate."""
        self._source_rate, self.sample_rate = source_rate, sample_rate
        self._resampler = Resampler(source_rate, sample_rate)

    def put(self, event: Event) -> None:
        if isinstance(event, Audio):
            self._put_audio(self._resampler.process(event.pcm), event.segment)
        else:
            if isinstance(event, SegmentEnded):
                self._put_audio(self._resampler.process(b"", last=True), event.index)
            self._events.append(event)
        self._readable.set()

    def _put_audio(self, pcm: bytes, segment: int) -> None:
        if pcm:
            self._put_bytes += len(pcm)
            self._events.append(Audio(pcm, segment))

    def end(self, ending: Finished | LegatoError) -> None:
        """A cancel replaces any ending, and drops what is waiting. An error replaces a normal ending."""
        if ending == CANCELLED:
            self._events.clear()
            self.ending = ending
        elif self.ending != CANCELLED and not isinstance(self.ending, LegatoError):
            self.ending = ending
        self._readable.set()

    async def get(self) -> Event | LegatoError:
        while not self._events:
            if self.ending:
                return self.ending
            self._readable.clear()
            await self._readable.wait()
        if isinstance(event := self._events.popleft(), Audio):
            self._taken_bytes += len(event.pcm)
            self.on_taken()
        return event
