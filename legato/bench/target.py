"""What a load test can be aimed at."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import NamedTuple, Protocol, Unpack, runtime_checkable

from legato.client.aio import AsyncClient, AsyncLiveStream
from legato.client.requests import Options


class Pcm(NamedTuple):
    """A chunk of audio."""

    data: bytes
    """Whole samples of mono s16le."""
    sample_rate: int


class Target(Protocol):
    """A server that turns text into streamed audio."""

    def speak(self, text: str) -> AsyncGenerator[Pcm, None]:
        """Yield audio as it arrives. Raise `OverloadedError` to refuse, or another `LegatoError` to fail."""


class Conversation(Target, Protocol):
    """An open session, on which each `speak` is a turn."""

    def interrupt(self) -> None:
        """Drop the turn. A `speak` that is under way ends."""


@runtime_checkable
class ConversationTarget(Target, Protocol):
    """A server that can also keep a session open for many turns."""

    def converse(self) -> AbstractAsyncContextManager[Conversation]:
        """A refusal comes from the first `speak`."""


class GrpcTarget:
    """A Legato server, reached through the SDK."""

    def __init__(self, client: AsyncClient, **options: Unpack[Options]) -> None:
        self._client = client
        self._options = options

    async def speak(self, text: str) -> AsyncGenerator[Pcm, None]:
        async with self._client.synthesize(text, **self._options) as stream:
            async for chunk in stream:
                yield Pcm(chunk.pcm, chunk.sample_rate)

    @asynccontextmanager
    async def converse(self) -> AsyncIterator[Conversation]:
        async with self._client.live(**self._options) as stream:
            yield _GrpcConversation(stream)


class _GrpcConversation:
    def __init__(self, stream: AsyncLiveStream) -> None:
        self._stream = stream

    async def speak(self, text: str) -> AsyncGenerator[Pcm, None]:
        self._stream.push(text)
        self._stream.flush()
        async for chunk in self._stream.until_flushed():
            yield Pcm(chunk.pcm, chunk.sample_rate)

    def interrupt(self) -> None:
        self._stream.interrupt()
