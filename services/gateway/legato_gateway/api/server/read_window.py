"""Keeps a WebSocket's audio from running far ahead of what its client has read."""

import asyncio
from collections.abc import Callable

WINDOW_S = 6.0
"""A client that saves a file gets this much each round trip: 60 times real time at 100 ms."""
_PING_EVERY_S = 1.0
_PAYLOAD_BYTES = 8


class ReadWindow:
    """A ping queues behind the audio before it, through any proxy, so its pong says how far the client is.

    Without this, the answer to a listener's own ping can wait behind so much audio that it hangs up.
    """

    def __init__(self, ping: Callable[[bytes], None]) -> None:
        self._ping = ping
        self._sent_s = 0.0
        self._next_ping_s = 0.0
        self._read_s: float | None = None
        """None until the client has shown that it answers pings."""
        self._moved = asyncio.Event()

    async def room(self) -> None:
        while self._read_s is not None and self._sent_s - self._read_s > WINDOW_S:
            self._moved.clear()
            await self._moved.wait()

    def note_sent(self, audio_s: float) -> None:
        self._sent_s += audio_s
        if self._sent_s >= self._next_ping_s:
            self._next_ping_s = self._sent_s + _PING_EVERY_S
            self._ping(round(1000 * self._sent_s).to_bytes(_PAYLOAD_BYTES))

    def note_pong(self, payload: bytes) -> None:
        if len(payload) == _PAYLOAD_BYTES:
            self._read_s = max(self._read_s or 0.0, int.from_bytes(payload) / 1000)
            self._moved.set()
