"""Wyoming over TCP: one connection is one session, and each request on it an utterance."""

import asyncio
import contextlib
from functools import partial
from typing import Any, NoReturn

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.ping import Pong
from wyoming.tts import SynthesizeStopped

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding
from legato.errors import InvalidRequestError, LegatoError
from legato_gateway.api.connections import Connection
from legato_gateway.api.delivery import Encoded, socket_events
from legato_gateway.api.json_input import Message, TooLargeError, max_text_bytes, parse
from legato_gateway.api.server.errors import describe_error
from legato_gateway.api.wyoming.info import describe_service
from legato_gateway.gateway import Gateway, Utterance
from legato_gateway.request import SpeechOptions

_SPEAK_AFTER_S = 0.5
"""A finished sentence waits this long for more text. A language model that calls a tool sends none."""


class WyomingProtocol(asyncio.StreamReaderProtocol):
    def __init__(self, gateway: Gateway, connection: Connection) -> None:
        super().__init__(_BoundedReader(max_text_bytes(gateway.plan.limits)), self._serve)
        self._gateway = gateway
        self._connection = connection

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.lost()
        super().connection_lost(exc)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """An error closes the connection: Home Assistant would otherwise wait on for its audio."""
        client = _Client(self._gateway, reader, writer)
        with contextlib.closing(writer):
            try:
                first = await client.receive()
                with self._connection.serving():
                    await client.run(first)
            except LegatoError as error:
                with contextlib.suppress(LegatoError, OSError):
                    await client.send(Error(describe_error(error)["message"], str(error.http_status)))
            except (OSError, EOFError):
                pass


class _BoundedReader(asyncio.StreamReader):
    """The package reads as much as an event's header announces."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(max_bytes)
        self._max_bytes = max_bytes

    async def readexactly(self, n: int) -> bytes:
        if n > self._max_bytes:
            raise TooLargeError(
                f"the event is over the limit of {self._max_bytes:,} bytes, which follows from max_text_chars"
            )
        return await super().readexactly(n)


class _Voice(Message):
    name: str = ""
    speaker: str = ""
    """Of a model with several. Each speaker is a voice here, so this wins over `name`."""
    language: str = ""


class _Ping(Message):
    text: str | None = None


class _Request(Message):
    voice: _Voice = _Voice()


class _Client:
    def __init__(self, gateway: Gateway, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._gateway = gateway
        self._reader = reader
        self._writer = writer
        self._session = gateway.session()
        self._streamed: Utterance | None = None
        """The utterance between its synthesize-start and its synthesize-stop."""

    async def run(self, event: Event) -> NoReturn:
        async with self._session.running():
            while True:
                await self._handle(event)
                event = await self.receive()

    async def receive(self) -> Event:
        await asyncio.sleep(0)  # events that are buffered come without a pause, and other clients need one
        try:
            event = await async_read_event(self._reader)
        except (AttributeError, KeyError, TypeError, RecursionError):  # JSON, but not of an event's shape
            event = None
        if event is None and self._reader.at_eof():
            raise EOFError
        if event is None or not isinstance(event.data, dict):
            raise InvalidRequestError("this port speaks Wyoming, and that was not one of its events")
        self._session.idle.note_activity()
        return event

    async def send(self, message: Eventable, audio_s: float = 0.0) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        async with self._session.idle.waiting("read its audio", audio_s):
            await async_write_event(message.event(), self._writer)

    async def _handle(self, event: Event) -> None:
        """Events of other kinds are ignored, as the protocol asks."""
        match event.type, self._streamed:
            case "describe", _:
                await self.send(await describe_service(self._gateway))
            case "ping", _:
                await self.send(Pong(parse(_Ping, event.data).text))
            case "synthesize", None:  # inside a stream, it repeats the text for servers that cannot stream
                utterance = await self._open(event.data, streamed=False)
                utterance.push(_text(event.data))
                utterance.end()
            case "synthesize-start", None:
                self._streamed = await self._open(event.data, streamed=True)
            case "synthesize-chunk", Utterance() as utterance:
                utterance.push(_text(event.data))
                utterance.flush_after(_SPEAK_AFTER_S, if_sentence_ended=True)
            case "synthesize-stop", Utterance() as utterance:
                utterance.end()
                self._streamed = None
            case "synthesize-start" | "synthesize-chunk" | "synthesize-stop", _:
                raise InvalidRequestError(
                    f"{event.type} is out of order: send synthesize-start, its chunks, then synthesize-stop"
                )

    async def _open(self, data: dict[str, Any], streamed: bool) -> Utterance:
        voice = parse(_Request, data).voice
        await self._session.wait_for_room()
        options = SpeechOptions(voice=voice.speaker or voice.name, language=voice.language)
        return self._session.open(options, partial(self._relay, streamed))

    async def _relay(self, streamed: bool, utterance: Utterance) -> None:
        """`audio-start` waits for audio, so that a refusal is not taken for a reply that has begun."""
        rate, started = utterance.sample_rate, False
        async for event in socket_events(utterance, Encoder(Encoding.PCM, rate)):
            if isinstance(event, Encoded):
                if not started:
                    started = True
                    await self.send(AudioStart(rate, width=2, channels=1))
                await self.send(AudioChunk(rate, width=2, channels=1, audio=event.data), event.duration_s)
        if not started:
            await self.send(AudioStart(rate, width=2, channels=1))
        await self.send(AudioStop())
        if streamed:
            await self.send(SynthesizeStopped())


def _text(data: dict[str, Any]) -> str:
    if not isinstance(text := data.get("text"), str):
        raise InvalidRequestError("the event needs a string as its text", param="text")
    return text
