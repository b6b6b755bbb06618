"""What a stream has made and its client has not yet taken."""

import asyncio
from collections import deque
from collections.abc import Callable

from legato.errors import LegatoError
from legato_gateway.request import Audio, Event, Finished, Interrupted, Outcome

ROOM_S = 4.0
"""No more audio is made while this much is waiting."""


class Outbox:
    def __init__(self, sample_rate: int) -> None:
        self.on_taken: Callable[[], None] = lambda: None
        self.ending: Finished | LegatoError | None = None
        """It follows the events. The first one wins."""
        self._bytes_per_s = 2 * sample_rate
        self._events: deque[Event] = deque()
        self._put_bytes = self._taken_bytes = 0
        self._readable = asyncio.Event()

    def __len__(self) -> int:
        return len(self._events)

    @property
    def total_s(self) -> float:
        """The stream's audio so far, less any that was dropped before the client took it."""
        return self._put_bytes / self._bytes_per_s

    @property
    def queued_s(self) -> float:
        return (self._put_bytes - self._taken_bytes) / self._bytes_per_s

    def put(self, event: Event) -> None:
        if isinstance(event, Audio):
            self._put_bytes += len(event.pcm)
        self._events.append(event)
        self._readable.set()

    def interrupt(self) -> None:
        """Drop all that follows the last interruption."""
        while self._events and not isinstance(self._events[-1], Interrupted):
            self._events.pop()
        self._put_bytes = self._taken_bytes
        self.put(Interrupted())

    def end(self, ending: Finished | LegatoError) -> None:
        """A cancel also drops what is waiting, so a stream that was complete no longer is."""
        if ending == Finished(Outcome.CANCELLED):
            self._events.clear()
            self.ending = self.ending if isinstance(self.ending, LegatoError) else ending
        self.ending = self.ending or ending
        self._readable.set()

    async def get(self) -> Event:
        while not self._events:
            if isinstance(self.ending, LegatoError):
                raise self.ending
            if self.ending:
                return self.ending
            self._readable.clear()
            await self._readable.wait()
        if isinstance(event := self._events.popleft(), Audio):
            self._taken_bytes += len(event.pcm)
            self.on_taken()
        return event
