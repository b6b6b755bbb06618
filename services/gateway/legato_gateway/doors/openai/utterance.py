"""One utterance on a WebSocket: text in until `input.done`, and a file out for each sentence."""

import asyncio
import codecs
import enum
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import WebSocket

from legato.errors import LegatoError
from legato_gateway.doors.delivery import Encoded, encode_events, waiting_for_client
from legato_gateway.doors.http.errors import describe_error
from legato_gateway.doors.openai.orders import Order
from legato_gateway.request import Event, Finished, Outcome, SegmentEnded, SegmentStarted
from legato_gateway.stream.core import Gateway
from legato_gateway.stream.speech import Speech


class Mark(enum.Enum):
    FLUSH = enum.auto()
    DONE = enum.auto()


class Outbox:
    def __init__(self, socket: WebSocket, idle_timeout_s: float) -> None:
        self._socket = socket
        self._idle_timeout_s = idle_timeout_s

    async def event(self, kind: str, **fields: Any) -> None:
        async with waiting_for_client(self._idle_timeout_s, "read its audio"):
            await self._socket.send_text(json.dumps({"type": kind, **fields}))

    async def audio(self, data: bytes) -> None:
        async with waiting_for_client(self._idle_timeout_s, "read its audio"):
            await self._socket.send_bytes(data)

    async def error(self, error: LegatoError, **fields: Any) -> None:
        described = describe_error(error)
        del described["type"]
        await self.event("error", **described, retryable=error.retryable, **fields)


class Utterance:
    def __init__(self, index: int, order: Order, stream_audio: bool, outbox: Outbox) -> None:
        self.chars = 0
        self._index = index
        self._order = order
        self._stream_audio = stream_audio
        self._outbox = outbox
        self._inbox: asyncio.Queue[str | Mark] = asyncio.Queue()
        # JavaScript that sends a character at a time cuts an emoji in two; this joins the halves.
        self._utf16 = codecs.getincrementaldecoder("utf-16-le")("ignore")
        self._last_input: str | Mark | None = None
        self._got_done = asyncio.Event()
        self._failure: LegatoError | None = None
        self._outcome = Outcome.COMPLETE.value
        self._sentences = 0
        self._sentence_bytes: int | None = None  # None between sentences
        self._sent_audio = False

    def add(self, item: str | Mark) -> None:
        if isinstance(item, str):
            item = self._utf16.decode(item.encode("utf-16-le", "surrogatepass"))
        if item == "" or (item is Mark.FLUSH and self._last_input is Mark.FLUSH):
            return
        self._last_input = item
        self._inbox.put_nowait(item)
        if isinstance(item, str):
            self.chars += len(item)
        elif item is Mark.DONE:
            self._got_done.set()

    async def speak(self, gateway: Gateway) -> None:
        """After a failure, the rest of the utterance's text is dropped."""
        try:
            if text := await self._first_words():
                async with gateway.open(self._order.options) as speech:
                    speech.push(text)
                    await self._relay(speech)
        except LegatoError as error:
            self._outcome = "failed"
            await self._end_sentence(error=True)
            discard = {"partial_audio": True, "action": "discard"} if self._sent_audio else {}
            await self._outbox.error(error, utterance_index=self._index, **discard)
            await self._got_done.wait()

    async def close(self, *, cancelled: bool = False) -> None:
        await self._end_sentence()
        await self._outbox.event(
            "session.done",
            utterance_index=self._index,
            total_sentences=self._sentences,
            outcome=Outcome.CANCELLED.value if cancelled else self._outcome,
        )

    async def _first_words(self) -> str:
        """Empty for a blank utterance, which is no error: a language model may have nothing to say."""
        while (item := await self._inbox.get()) is not Mark.DONE:
            if isinstance(item, str) and not item.isspace():
                return item
        return ""

    async def _relay(self, speech: Speech) -> None:
        feeder = asyncio.create_task(self._feed(speech))
        try:
            events = aiter(speech)
            async for event in events:
                if isinstance(event, SegmentStarted):
                    await self._send_sentence(event, events)
                elif isinstance(event, Finished):
                    self._outcome = event.outcome.value
            if self._failure:
                raise self._failure
        finally:
            feeder.cancel()

    async def _feed(self, speech: Speech) -> None:
        try:
            while (item := await self._inbox.get()) is not Mark.DONE:
                if isinstance(item, str):
                    speech.push(item)
                else:
                    speech.flush()
            speech.end()
        except LegatoError as error:
            self._failure = error
            speech.cancel()

    async def _send_sentence(self, start: SegmentStarted, events: AsyncIterator[Event]) -> None:
        encoder = self._order.encoder()
        await self._outbox.event(
            "audio.start",
            utterance_index=self._index,
            sentence_index=self._sentences,
            sentence_text=start.text,
            format=encoder.encoding.value,
            sample_rate=encoder.sample_rate,
        )
        self._sentences += 1
        self._sentence_bytes = 0
        file = bytearray()
        async for event in encode_events(_one_segment(events), encoder):
            if isinstance(event, Encoded) and self._stream_audio:
                await self._send_audio(event.data)
            elif isinstance(event, Encoded):
                file += event.data
        if self._failure:
            raise self._failure
        if file:
            header = encoder.true_header()
            await self._send_audio(header + file[len(header) :])
        await self._end_sentence()

    async def _send_audio(self, data: bytes) -> None:
        await self._outbox.audio(data)
        self._sent_audio = True
        self._sentence_bytes = (self._sentence_bytes or 0) + len(data)

    async def _end_sentence(self, *, error: bool = False) -> None:
        if self._sentence_bytes is not None:
            await self._outbox.event(
                "audio.done",
                utterance_index=self._index,
                sentence_index=self._sentences - 1,
                total_bytes=self._sentence_bytes,
                error=error,
            )
            self._sentence_bytes = None


async def _one_segment(events: AsyncIterator[Event]) -> AsyncIterator[Event]:
    """A segment's events, as if they were a whole stream."""
    async for event in events:
        if isinstance(event, SegmentEnded):
            yield Finished(Outcome.COMPLETE)
            return
        yield event
