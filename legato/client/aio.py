"""The asyncio client."""

import asyncio
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import suppress
from typing import Any, Self, TypeVar, Unpack

import grpc

from legato.client import requests
from legato.client.endpoint import DEFAULT_ADDRESS, Endpoint, Tls
from legato.client.files import options_for_file
from legato.client.requests import Options
from legato.client.state import LiveState, Outgoing, UtteranceState
from legato.client.values import (
    AudioFile,
    Chunk,
    FilePath,
    Info,
    Reference,
    Result,
    Voice,
    info_from_message,
    voice_from_message,
)
from legato.v1 import speech_pb2 as pb
from legato.v1.speech_pb2_grpc import SpeechStub

Text = str | Iterable[str] | AsyncIterable[str]
_STATUS_GRACE_S = (0.001, 0.01, 0.1, 0.4, 1.0)


class AsyncAudioStream(UtteranceState):
    """An async iterator of chunks, and a context manager whose exit cancels what is left."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        while self._is_open():
            if chunk := await self._advance():
                return chunk
        raise StopAsyncIteration

    async def read(self) -> bytes:
        """Wait for the end, and return all the audio that has not been read."""
        async with self:
            return b"".join([chunk.data async for chunk in self])

    async def save(self, path: FilePath) -> Result:
        """Write the stream to a file. One that fails or is cancelled leaves the path as it was."""
        async with self:
            with self._writer(path) as writer:
                async for chunk in self:
                    writer.write(chunk)
                await asyncio.to_thread(writer.finish, self.result)
        return self.result

    async def _advance(self) -> Chunk | None:
        try:
            response = await self._call.read()
        except grpc.aio.AioRpcError as failure:
            self._call_ended(await self._true_status(failure))
        except asyncio.CancelledError:
            # gRPC raises this when the call is cancelled, as well as when the reading task is.
            task = asyncio.current_task()
            if task is not None and task.cancelling():
                self.cancel()
                raise
            self._call_ended()
        else:
            if response is not grpc.aio.EOF:
                return self._receive(response)
            self._call_ended()
        return None

    async def _true_status(self, failure: grpc.aio.AioRpcError) -> grpc.aio.AioRpcError:
        """A write that fails just ahead of the server's status reports INTERNAL, until that arrives."""
        for pause_s in _STATUS_GRACE_S:
            if failure.code() is not grpc.StatusCode.INTERNAL or failure.trailing_metadata():
                break
            await asyncio.sleep(pause_s)
            code, details = await self._call.code(), await self._call.details()
            failure = grpc.aio.AioRpcError(
                code, grpc.aio.Metadata(), await self._call.trailing_metadata(), details
            )
        return failure


class AsyncLiveStream(LiveState, AsyncAudioStream):
    """Speech from text that is still being written. One task may push while another reads."""

    _feeder: asyncio.Task[None] | None = None

    async def until_flushed(self) -> AsyncIterator[Chunk]:
        """The audio of all the text before the latest `flush`. The stream stays open for more."""
        flushes = self._flushes_sent
        while self._is_open() and self._flushes_heard < flushes:
            if chunk := await self._advance():
                yield chunk

    async def _feed(self, pieces: Iterable[str] | AsyncIterable[str]) -> None:
        try:
            if isinstance(pieces, AsyncIterable):
                async for piece in pieces:
                    self.push(piece)
            else:
                for piece in pieces:
                    self.push(piece)
                    await asyncio.sleep(0)  # lets the piece go out before the next is made
            self.end()
        except Exception as error:  # the caller's own: the reader raises it
            self._settle(error)

    def _settle(self, end: Result | Exception) -> None:
        super()._settle(end)
        if self._feeder is not None:
            self._feeder.cancel()


async def _write(call: Any, outbox: asyncio.Queue[Outgoing]) -> None:
    with suppress(grpc.RpcError, asyncio.InvalidStateError):  # the call is over, and its reader hears why
        while (request := await outbox.get()) is not None:
            await call.write(request)
        await call.done_writing()


_Stream = TypeVar("_Stream", bound=AsyncAudioStream)


class AsyncClient:
    """`Client` for asyncio. It connects on first use, so it may be made before there is an event loop."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        api_key: str | None = None,
        tls: Tls = False,
        connect_timeout_s: float = 5.0,
    ) -> None:
        self._endpoint = Endpoint(address, api_key, tls, connect_timeout_s)
        self._connection: tuple[asyncio.AbstractEventLoop, grpc.aio.Channel, SpeechStub] | None = None
        self._streams: weakref.WeakSet[AsyncAudioStream] = weakref.WeakSet()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Cancel any open streams, and disconnect."""
        for stream in self._streams:
            stream.cancel()
        if self._connection is not None:
            (_, channel, _), self._connection = self._connection, None
            await channel.close()

    def synthesize(self, text: Text, **options: Unpack[Options]) -> AsyncAudioStream:
        """Start speaking a text, or the pieces of one as they come, such as a language model's tokens."""
        if not isinstance(text, str):
            stream = self.live(**options)
            stream._feeder = asyncio.create_task(stream._feed(text))
            return stream
        request = requests.whole_request(text, options)
        call = self._stub.Synthesize(request, **self._endpoint.call_settings(options.get("timeout_s")))
        return self._track(AsyncAudioStream(self._endpoint, call, options, text))

    def live(self, **options: Unpack[Options]) -> AsyncLiveStream:
        """Open a stream to `push` text into."""
        outbox: asyncio.Queue[Outgoing] = asyncio.Queue()
        settings = self._endpoint.call_settings(options.get("timeout_s"))

        def start() -> Any:
            call = self._stub.SynthesizeLive(**settings)
            writer = asyncio.create_task(_write(call, outbox))
            # A write that failed after the server's status had come would replace that with INTERNAL.
            call.add_done_callback(lambda _: writer.cancel())
            return call

        return self._track(AsyncLiveStream(self._endpoint, start, outbox.put_nowait, options))

    async def save(self, text: Text, path: FilePath, **options: Unpack[Options]) -> Result:
        """Speak into a file, in the format of its extension. A busy server queues the request."""
        return await self.synthesize(text, **options_for_file(path, options)).save(path)

    async def info(self, model: str | None = None) -> Info:
        """Describe one of the server's models, by default the first."""
        return info_from_message(await self._ask(self._stub.GetInfo, requests.info_request(model)))

    async def voices(self) -> list[Voice]:
        response = await self._ask(self._stub.ListVoices, pb.ListVoicesRequest())
        return [voice_from_message(voice) for voice in response.voices]

    async def add_voice(
        self,
        name: str,
        audio: AudioFile,
        *,
        transcript: str = "",
        description: str = "",
        consent: str = "",
        replace: bool = False,
        shared: bool = False,
    ) -> Voice:
        """Store a voice for this client's key. `consent` is your own record of the speaker's consent.

        A name in use raises `AlreadyExistsError` unless `replace` is set. `shared` stores the voice for every
        key, which only an admin may.
        """
        request = requests.add_voice_request(
            name,
            Reference(audio, transcript),
            description=description,
            consent=consent,
            replace=replace,
            shared=shared,
        )
        return voice_from_message((await self._ask(self._stub.AddVoice, request)).voice)

    async def delete_voice(self, name: str) -> None:
        await self._ask(self._stub.DeleteVoice, requests.delete_voice_request(name))

    @property
    def _stub(self) -> SpeechStub:
        loop = asyncio.get_running_loop()
        if self._connection is None or self._connection[0] is not loop:  # a channel serves one loop only
            channel = self._endpoint.aio_channel()
            self._connection = (loop, channel, SpeechStub(channel))
        return self._connection[2]

    async def _ask(self, method: Any, request: Any) -> Any:
        try:
            return await method(request, **self._endpoint.call_settings())
        except grpc.RpcError as failure:
            raise self._endpoint.explain(failure) from None

    def _track(self, stream: _Stream) -> _Stream:
        self._streams.add(stream)
        return stream
