"""The blocking client."""

import queue
import threading
import weakref
from collections.abc import Iterable, Iterator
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


class AudioStream(UtteranceState):
    """An iterator of chunks, and a context manager whose exit cancels what is left."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        while self._is_open():
            if chunk := self._advance():
                return chunk
        raise StopIteration

    def read(self) -> bytes:
        """Wait for the end, and return all the audio that has not been read."""
        with self:
            return b"".join(chunk.data for chunk in self)

    def save(self, path: FilePath) -> Result:
        """Write the stream to a file. One that fails or is cancelled leaves the path as it was."""
        with self, self._writer(path) as writer:
            for chunk in self:
                writer.write(chunk)
            writer.finish(self.result)
        return self.result

    def _advance(self) -> Chunk | None:
        try:
            return self._receive(next(self._call))
        except StopIteration:
            self._call_ended()
        except grpc.RpcError as failure:
            self._call_ended(failure)
        return None


class LiveStream(LiveState, AudioStream):
    """Speech from text that is still being written. One thread may push while another reads."""

    def until_flushed(self) -> Iterator[Chunk]:
        """The audio of all the text before the latest `flush`. The stream stays open for more."""
        flushes = self._flushes_sent
        while self._is_open() and self._flushes_heard < flushes:
            if chunk := self._advance():
                yield chunk

    def _feed(self, pieces: Iterable[str]) -> None:
        try:
            for piece in pieces:
                self.push(piece)
            self.end()
        except Exception as error:  # the caller's own: the reader raises it
            self._settle(error)


_Stream = TypeVar("_Stream", bound=AudioStream)


class Client:
    """A connection to a Legato server, which threads may share. It connects on first use.

    `tls` is True to trust the system's authorities, or the path of a PEM certificate to trust.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        api_key: str | None = None,
        tls: Tls = False,
        connect_timeout_s: float = 5.0,
    ) -> None:
        self._endpoint = Endpoint(address, api_key, tls, connect_timeout_s)
        self._channel = self._endpoint.channel()
        self._stub = SpeechStub(self._channel)
        self._streams: weakref.WeakSet[AudioStream] = weakref.WeakSet()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel any open streams, and disconnect."""
        with self._lock:
            for stream in self._streams:
                stream.cancel()
        self._channel.close()

    def synthesize(self, text: str | Iterable[str], **options: Unpack[Options]) -> AudioStream:
        """Start speaking a text, or the pieces of one as they come, such as a language model's tokens."""
        if not isinstance(text, str):
            pieces = iter(text)
            stream = self.live(**options)
            threading.Thread(target=stream._feed, args=(pieces,), name="legato-text", daemon=True).start()
            return stream
        request = requests.whole_request(text, options)
        call = self._stub.Synthesize(request, **self._endpoint.call_settings(options.get("timeout_s")))
        return self._track(AudioStream(self._endpoint, call, options, text))

    def live(self, **options: Unpack[Options]) -> LiveStream:
        """Open a stream to `push` text into."""
        outbox: queue.SimpleQueue[Outgoing] = queue.SimpleQueue()
        settings = self._endpoint.call_settings(options.get("timeout_s"))

        def start() -> Any:
            call = self._stub.SynthesizeLive(iter(outbox.get, None), **settings)
            call.add_callback(
                lambda: outbox.put(None)
            )  # or a dropped stream would keep gRPC's thread waiting
            return call

        return self._track(LiveStream(self._endpoint, start, outbox.put, options))

    def save(self, text: str | Iterable[str], path: FilePath, **options: Unpack[Options]) -> Result:
        """Speak into a file, in the format of its extension. A busy server queues the request."""
        return self.synthesize(text, **options_for_file(path, options)).save(path)

    def info(self, model: str | None = None) -> Info:
        """Describe one of the server's models, by default the first."""
        return info_from_message(self._ask(self._stub.GetInfo, requests.info_request(model)))

    def voices(self) -> list[Voice]:
        response = self._ask(self._stub.ListVoices, pb.ListVoicesRequest())
        return [voice_from_message(voice) for voice in response.voices]

    def add_voice(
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
        return voice_from_message(self._ask(self._stub.AddVoice, request).voice)

    def delete_voice(self, name: str) -> None:
        self._ask(self._stub.DeleteVoice, requests.delete_voice_request(name))

    def _ask(self, method: Any, request: Any) -> Any:
        try:
            return method(request, **self._endpoint.call_settings())
        except grpc.RpcError as failure:
            raise self._endpoint.explain(failure) from None

    def _track(self, stream: _Stream) -> _Stream:
        with self._lock:
            self._streams.add(stream)
        return stream
