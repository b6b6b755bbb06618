"""When a client has kept us waiting for too long."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from legato.errors import TimedOutError


class IdleTimer:
    """Counts from when the audio sent would have finished playing, so a listener is never idle.

    Buffers on the way hide a listener's progress: it can play for a long while without reading a byte.
    """

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._active_until = time.monotonic()

    def note_activity(self, audio_s: float = 0.0) -> None:
        self._active_until = max(time.monotonic(), self._active_until) + audio_s

    def forget_audio(self) -> None:
        """The client has dropped what it had not played."""
        self._active_until = time.monotonic()

    @contextlib.asynccontextmanager
    async def waiting(self, to: str, audio_s: float = 0.0) -> AsyncIterator[None]:
        """Bounds one read or write. `audio_s` is how much a write carries."""
        self.note_activity(audio_s)
        try:
            async with asyncio.timeout(self._remaining_s()):
                yield
        except TimeoutError:
            raise self._error(to) from None

    def check(self) -> float:
        """Raise if the client is idle, or else return how long it has left."""
        if (remaining_s := self._remaining_s()) <= 0:
            raise self._error("send a message")
        return remaining_s

    def _remaining_s(self) -> float:
        return self._active_until + self._timeout_s - time.monotonic()

    def _error(self, to: str) -> TimedOutError:
        return TimedOutError(f"waited {self._timeout_s:g} s for the client to {to}")
