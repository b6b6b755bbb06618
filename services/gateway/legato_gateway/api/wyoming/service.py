"""Wyoming over TCP: one connection is one conversation, and each request on it a turn."""

import asyncio
import contextlib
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
from legato_gateway.api.delivery import SOCKET_PIECE_S, Encoded, encode_events
from legato_gateway.api.draining import stop_between_turns
from legato_gateway.api.idle import IdleTimer
from legato_gateway.api.json_input import Message, TooLargeError, max_text_bytes, parse
from legato_gateway.api.live_text import LiveText
from legato_gateway.api.server.errors import describe_error
from legato_gateway.api.wyoming.info import describe_service
from legato_gateway.gateway import Conversation, Gateway
from legato_gateway.request import SpeechOptions

_MAX_WAITING_TURNS = 8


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
        session = _Session(self._gateway, reader, writer)
        with contextlib.closing(writer):
            try:
                first = await session.receive()
                with self._connection.serving():
                    await session.run(first)
            except* LegatoError as fatal:
                error = fatal.exceptions[0]
                assert isinstance(error, LegatoError)
                with contextlib.suppress(LegatoError, OSError):
                    await session.send(Error(describe_error(error)["message"], str(error.http_status)))
            except* (OSError, EOFError):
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
    language: str = ""


class _Ping(Message):
    text: str | None = None


class _Request(Message):
    voice: _Voice = _Voice()


class _Session:
    def __init__(self, gateway: Gateway, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._gateway = gateway
        self._reader = reader
        self._writer = writer
        self._idle = IdleTimer(gateway.plan.limits.idle_timeout_s)
        self._turns: asyncio.Queue[tuple[SpeechOptions, LiveText, bool]] = asyncio.Queue(_MAX_WAITING_TURNS)
        """Each with whether its text is streamed."""
        self._streamed: LiveText | None = None
        self._speaking = False

    async def run(self, event: Event) -> NoReturn:
        async with self._gateway.conversation() as conversation, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._idle.watch(lambda: self._speaking))
            tasks.create_task(stop_between_turns(self._gateway, lambda: self._speaking))
            tasks.create_task(self._speak(conversation))
            while True:
                await self._handle(event)
                event = await self.receive()

    async def receive(self) -> Event:
        await asyncio.sleep(0)  # events that are buffered come without a pause, and other streams need one
        try:
            event = await async_read_event(self._reader)
        except (AttributeError, KeyError, TypeError, RecursionError):  # JSON, but not of an event's shape
            event = None
        if event is None and self._reader.at_eof():
            raise EOFError
        if event is None or not isinstance(event.data, dict):
            raise InvalidRequestError("this port speaks Wyoming, and that was not one of its events")
        self._idle.note_activity()
        return event

    async def send(self, message: Eventable, audio_s: float = 0.0) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        async with self._idle.waiting("read its audio", audio_s):
            await async_write_event(message.event(), self._writer)

    async def _handle(self, event: Event) -> None:
        """Events of other kinds are ignored, as the protocol asks."""
        match event.type, self._streamed:
            case "describe", _:
                await self.send(await describe_service(self._gateway))
            case "ping", _:
                await self.send(Pong(parse(_Ping, event.data).text))
            case "synthesize", None:  # inside a stream, it repeats the text for servers that cannot stream
                text = await self._begin(event.data, streamed=False)
                text.push(_text(event.data))
                text.end()
            case "synthesize-start", None:
                self._streamed = await self._begin(event.data, streamed=True)
            case "synthesize-chunk", LiveText() as text:
                text.push(_text(event.data))
            case "synthesize-stop", LiveText() as text:
                text.end()
                self._streamed = None
            case "synthesize-start" | "synthesize-chunk" | "synthesize-stop", _:
                raise InvalidRequestError(
                    f"{event.type} is out of order: send synthesize-start, its chunks, then synthesize-stop"
                )

    async def _begin(self, data: dict[str, Any], streamed: bool) -> LiveText:
        voice = parse(_Request, data).voice
        text = LiveText(self._gateway.plan.limits.max_text_chars)
        await self._turns.put((SpeechOptions(voice=voice.name, language=voice.language), text, streamed))
        return text

    async def _speak(self, conversation: Conversation) -> NoReturn:
        while True:
            options, text, streamed = await self._turns.get()
            await self._speak_turn(conversation, options, text)
            await self.send(AudioStop())
            if streamed:
                await self.send(SynthesizeStopped())
            self._speaking = False

    async def _speak_turn(self, conversation: Conversation, options: SpeechOptions, text: LiveText) -> None:
        """`audio-start` waits for audio, so that a refusal is not taken for a reply that has begun."""
        rate, started = self._gateway.model.spec.sample_rate, False
        if await text.needs_stream():
            self._speaking = True
            async with conversation.open(options) as speech:
                text.attach(speech)
                rate = speech.sample_rate
                async for event in encode_events(speech, Encoder(Encoding.PCM, rate), rate, SOCKET_PIECE_S):
                    if isinstance(event, Encoded):
                        if not started:
                            started = True
                            await self.send(AudioStart(rate, width=2, channels=1))
                        chunk = AudioChunk(rate, width=2, channels=1, audio=event.data)
                        await self.send(chunk, event.duration_s)
        if not started:
            await self.send(AudioStart(rate, width=2, channels=1))


def _text(data: dict[str, Any]) -> str:
    if not isinstance(text := data.get("text"), str):
        raise InvalidRequestError("the event needs a string as its text", param="text")
    return text
