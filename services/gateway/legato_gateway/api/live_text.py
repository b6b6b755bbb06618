"""One turn's text on a socket: it comes in pieces, some of them before its stream is open."""

import asyncio
import codecs
import contextlib
from collections.abc import Callable

from legato.errors import InvalidRequestError, LegatoError
from legato_gateway.session.utterance import Utterance


class LiveText:
    def __init__(self, max_chars: int) -> None:
        self.chars = 0
        self.blank = True
        """A blank turn is no error: a language model may have nothing to say."""
        self.ended = asyncio.Event()
        self._max_chars = max_chars
        self._speech: Utterance | None = None
        self._held: list[Callable[[Utterance], None]] = []
        self._begun = asyncio.Event()
        # JavaScript that sends a character at a time cuts an emoji in two; this joins the halves.
        self._utf16 = codecs.getincrementaldecoder("utf-16-le")("ignore")

    def push(self, piece: str) -> None:
        piece = self._utf16.decode(piece.encode("utf-16-le", "surrogatepass"))
        self.chars += len(piece)
        if piece:
            self._send(lambda speech: speech.push(piece))
        if piece.strip():
            self.blank = False
            self._begun.set()

    def flush(self) -> None:
        self._send(lambda speech: speech.flush())
        self._begun.set()

    def end(self) -> None:
        self._send(lambda speech: speech.cancel() if self.blank else speech.end())
        self.ended.set()
        self._begun.set()

    async def needs_stream(self) -> bool:
        """Waits for something to do; false if the text ends with nothing to say."""
        await self._begun.wait()
        return not (self.blank and self.ended.is_set())

    def attach(self, speech: Utterance) -> None:
        self._speech = speech
        for command in self._held:
            self._send(command)
        self._held.clear()

    def _send(self, command: Callable[[Utterance], None]) -> None:
        if self._speech is not None:
            with contextlib.suppress(LegatoError):  # it ends the stream, whose events then raise it
                command(self._speech)
        elif max(self.chars, len(self._held)) > self._max_chars:
            raise InvalidRequestError(
                f"the text that waits to be spoken is over max_text_chars, {self._max_chars:,}", param="text"
            )
        else:
            self._held.append(command)
