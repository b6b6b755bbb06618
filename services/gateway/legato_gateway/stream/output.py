"""What a stream has made and its client has not yet taken, and the listener's clock."""

import asyncio
import time
from collections import deque

from legato.errors import LegatoError, TimedOutError
from legato.streaming.playout import Playout
from legato_gateway import metrics
from legato_gateway.request import Audio, Event, Finished, Flushed, SpeechOptions

_ROOM_S = 4.0
_LONGEST_HOLD_S = 120.0


class Output:
    def __init__(self, options: SpeechOptions, sample_rate: int, idle_timeout_s: float) -> None:
        self.playout = Playout(options.startup_buffer_s)
        self.started_at: float | None = None
        self.queued_s = 0.0
        self.total_s = 0.0
        self.waited_s = 0.0
        self._bytes_per_s, self._idle_timeout_s = 2 * sample_rate, idle_timeout_s
        self._room_s = _ROOM_S
        self._events: deque[Event | LegatoError] = deque()
        self._hold: asyncio.TimerHandle | None = None
        self._readable = asyncio.Event()
        self._taken = asyncio.Event()

    @property
    def has_deadline(self) -> bool:
        """Whether the listener's clock runs, or is set to start."""
        return self.playout.started or self._hold is not None

    def slack(self, now: float) -> float:
        """How long until the listener runs dry. Zero while there is no deadline.

        A hold does not count: it would delay the next audio, whose arrival may end the hold early.
        """
        return self.playout.slack(now) if self._hold is None else self.queued_s

    def put(self, event: Event) -> None:
        if isinstance(event, Audio):
            audio_s = len(event.pcm) / self._bytes_per_s
            self.queued_s += audio_s
            self.total_s += audio_s
            metrics.AUDIO.inc(audio_s)
            if self.playout.started:
                self.playout.deliver(audio_s, time.monotonic())
        elif isinstance(event, Flushed | Finished):
            self.start_in(0.0)
        self._events.append(event)
        self._readable.set()

    def start_in(self, delay_s: float) -> None:
        """Release the first audio after this long. Each call replaces the last."""
        self._cancel_hold()
        if self.playout.started or not self.queued_s:
            return
        if delay_s > 0 and self.queued_s < _LONGEST_HOLD_S:
            self._hold = asyncio.get_running_loop().call_later(delay_s, self.start_in, 0.0)
            return
        self.started_at = time.monotonic()
        self.playout.deliver(self.queued_s, self.started_at)
        self._room_s += self.queued_s  # what it needed in hand to start, it needs throughout
        self._readable.set()

    def stop(self, ending: Finished | LegatoError) -> None:
        """End early. An error comes after any audio that was released; a cancel drops that too."""
        self._cancel_hold()
        if isinstance(ending, Finished) or not self.playout.started:
            self._events.clear()
        self._events.append(ending)
        self._readable.set()

    async def get(self) -> Event:
        while not self._events or (isinstance(self._events[0], Audio) and not self.playout.started):
            self._readable.clear()
            await self._readable.wait()
        event = self._events.popleft()
        if isinstance(event, LegatoError):
            raise event
        if isinstance(event, Audio):
            self.queued_s -= len(event.pcm) / self._bytes_per_s
            self._taken.set()
        return event

    async def room(self) -> None:
        """Wait until the client has taken enough for more to be made."""
        while self.playout.started and self.queued_s > self._room_s:
            self.playout.excuse()
            self._taken.clear()
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._idle_timeout_s):
                    await self._taken.wait()
            except TimeoutError:
                raise TimedOutError(f"the client read no audio for {self._idle_timeout_s:g} s") from None
            self.waited_s += time.monotonic() - began

    def _cancel_hold(self) -> None:
        if self._hold is not None:
            self._hold.cancel()
            self._hold = None
