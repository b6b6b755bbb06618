"""What a load test can be aimed at."""

from collections.abc import AsyncGenerator
from typing import NamedTuple, Protocol, Unpack

from legato.client.aio import AsyncClient
from legato.client.requests import Options


class Pcm(NamedTuple):
    data: bytes
    """Whole samples of mono s16le."""
    sample_rate: int


class Target(Protocol):
    def speak(self, text: str) -> AsyncGenerator[Pcm, None]:
        """Yield audio as it arrives. Raise `OverloadedError` to refuse, or another `LegatoError` to fail."""


class GrpcTarget:
    def __init__(self, client: AsyncClient, **options: Unpack[Options]) -> None:
        self._client = client
        self._options = options

    async def speak(self, text: str) -> AsyncGenerator[Pcm, None]:
        async with self._client.synthesize(text, **self._options) as stream:
            async for chunk in stream:
                yield Pcm(chunk.pcm, chunk.sample_rate)
