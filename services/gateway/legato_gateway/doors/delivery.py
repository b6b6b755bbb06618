"""What every front door does on the way out: encode the core's audio, and give up on a stalled client."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial

from legato.audio.encode import Encoder
from legato.errors import TimedOutError
from legato_gateway.request import Audio, Event, Finished, Flushed, Outcome, SegmentEnded, SegmentStarted

MAX_PIECE_BYTES = 1 << 20
"""Well below the 4 MiB that a gRPC client takes by default."""
_INLINE_BYTES = 128 << 10
"""Resampling this much takes under 2 ms."""


@dataclass(frozen=True)
class Encoded:
    data: bytes
    sample_offset: int
    """Samples that went into the pieces before this one."""
    segment: int


async def encode_events(
    events: AsyncIterable[Event], encoder: Encoder
) -> AsyncIterator[Encoded | SegmentStarted | SegmentEnded | Flushed | Finished]:
    """The same events, with the audio as pieces of one file. No piece is empty."""
    sent = segment = 0
    async for event in events:
        steps: list[Callable[[], bytes]] = []
        slow = encoder.is_slow
        if isinstance(event, Audio):
            segment = event.segment
            slow |= len(event.pcm) > _INLINE_BYTES
            steps = [partial(encoder.encode, piece) for piece in pieces(event.pcm, MAX_PIECE_BYTES)]
        elif isinstance(event, Flushed):
            steps = [encoder.flush]
        elif isinstance(event, Finished) and event.outcome is not Outcome.CANCELLED:
            steps = [encoder.finish]
        for step in steps:
            if data := (await asyncio.to_thread(step) if slow else step()):
                yield Encoded(data, sent, segment)
                sent = encoder.samples
        if not isinstance(event, Audio):
            yield event


def pieces(data: bytes, size: int) -> Iterator[bytes]:
    return (data[at : at + size] for at in range(0, len(data), size))


@contextlib.asynccontextmanager
async def waiting_for_client(timeout_s: float, to: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(timeout_s):
            yield
    except TimeoutError:
        raise TimedOutError(f"waited {timeout_s:g} s for the client to {to}") from None
