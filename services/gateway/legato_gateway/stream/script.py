"""A stream's text: pushed by the client, and taken a segment at a time."""

import asyncio
import time
from collections import deque

from legato.deploy.plan import Limits
from legato.errors import InvalidRequestError, TimedOutError
from legato.text import Segmenter
from legato_gateway.options import check_unicode
from legato_gateway.request import Flushed


class Script:
    segmenter: Segmenter
    """Set before the first `next`, once the voice is known."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held: deque[str | Flushed] = deque()  # kept from the segmenter until an earlier flush is done
        self._held_chars = 0
        self._total_chars = 0
        self._blank = True
        self._flushing = False
        self._arrived = asyncio.Event()
        self.ended = False
        self.pushed_at = time.monotonic()
        self.waited_s = 0.0

    @property
    def pending_chars(self) -> int:
        return self.segmenter.pending_chars + self._held_chars

    def push(self, text: str) -> None:
        self._count(len(text))
        check_unicode("input", text)
        if text:
            self._blank &= text.isspace()
            self._held_chars += len(text)
            self._held.append(text)

    def flush(self) -> None:
        self._count(1)  # or flushes alone could fill the memory
        self._held.append(Flushed())

    def end(self) -> None:
        self.ended = True
        self._arrived.set()

    async def next(self) -> str | Flushed | None:
        """The next segment or flush; None at the end."""
        while (item := self._pop()) is None and not self.ended:
            self._arrived.clear()
            began = time.monotonic()
            try:
                async with asyncio.timeout(self._limits.idle_timeout_s):
                    await self._arrived.wait()
            except TimeoutError:
                raise TimedOutError(f"no text came for {self._limits.idle_timeout_s:g} s") from None
            self.waited_s += time.monotonic() - began
        if item is None and self._blank:
            raise InvalidRequestError("the text is blank", param="input")
        return item

    def _pop(self) -> str | Flushed | None:
        while self._held and not self._flushing:
            item = self._held.popleft()
            if isinstance(item, Flushed):
                self._flushing = True
            else:
                self._held_chars -= len(item)
                self.segmenter.push(item)
        if self._flushing or self.ended:
            self.segmenter.flush()
        if (segment := self.segmenter.pop()) is None and self._flushing:
            self._flushing = False
            return Flushed()
        return segment

    def _count(self, chars: int) -> None:
        if self.ended:
            raise InvalidRequestError("text came after the end of the text", param="input")
        self._total_chars += chars
        if self._total_chars > (limit := self._limits.max_text_chars):
            raise InvalidRequestError(f"the text is over the limit of {limit:,} characters", param="input")
        self.pushed_at = time.monotonic()
        self._arrived.set()
