"""What every protocol does on the way out: turn an utterance's audio into pieces of one file."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable
from dataclasses import dataclass, replace
from functools import partial

from legato.audio.encode import Encoder
from legato_gateway.gateway import Utterance
from legato_gateway.request import (
    Audio,
    Event,
    Finished,
    Flushed,
    Interrupted,
    Outcome,
    SegmentEnded,
    SegmentStarted,
    Words,
)

SOCKET_PIECE_S = 0.25
"""Clients' libraries queue a number of messages, whatever their size, and a barge-in wastes them all."""
_MAX_PIECE_BYTES = 1 << 20
"""Well below the 4 MiB that a gRPC client takes by default."""
_INLINE_BYTES = 128 << 10
"""Resampling this much takes under 2 ms."""


@dataclass(frozen=True)
class Encoded:
    data: bytes
    sample_offset: int
    """Samples that went into the pieces before this one."""
    duration_s: float
    segment: int


NewEncoder = Callable[[int], Encoder]
"""Given the rate of the utterance's voice, which is known once it has started."""
EncodedEvent = Encoded | SegmentStarted | SegmentEnded | Words | Flushed | Interrupted | Finished


async def encode_events(
    events: AsyncIterable[Event], encoder: Encoder, source_rate: int, piece_s: float | None = None
) -> AsyncIterator[EncodedEvent]:
    """The same events, with the audio as pieces of one file. No piece is empty."""
    piece_bytes = _MAX_PIECE_BYTES if piece_s is None else 2 * round(piece_s * source_rate)
    sent = segment = 0
    source_s = padding_s = 0.0
    async for event in events:
        steps: list[Callable[[], bytes]] = []
        slow = encoder.is_slow
        match event:
            case Audio(pcm, segment):
                source_s += len(pcm) / 2 / source_rate
                slow |= min(len(pcm), piece_bytes) > _INLINE_BYTES
                starts = range(0, len(pcm), piece_bytes)
                steps = [partial(encoder.encode, pcm[at : at + piece_bytes]) for at in starts]
            case Flushed() | Interrupted():
                steps = [encoder.flush]
            case Finished(outcome) if outcome is not Outcome.CANCELLED:
                steps = [encoder.finish]
        for step in steps:
            if data := (await asyncio.to_thread(step) if slow else step()):
                yield Encoded(data, sent, (encoder.samples - sent) / encoder.sample_rate, segment)
                sent = encoder.samples
        if isinstance(event, Flushed | Interrupted):
            # A codec that works in blocks fills its last with silence, which puts every later word back.
            padding_s = encoder.samples / encoder.sample_rate - source_s
        if not isinstance(event, Audio):
            yield _delayed(event, padding_s) if isinstance(event, Words) else event


async def socket_events(utterance: Utterance, encoder: Encoder) -> AsyncIterator[EncodedEvent]:
    """An utterance's events, with its audio in small pieces. They stop as soon as it is cancelled."""
    async for event in encode_events(utterance, encoder, utterance.sample_rate, SOCKET_PIECE_S):
        if utterance.cancelled:
            return
        yield event


def describe_dropped(dropped_chars: int) -> dict[str, int]:
    """The JSON field that tells of text in an unclosed hidden block. It is absent if there was none."""
    return {"dropped_chars": dropped_chars} if dropped_chars else {}


def _delayed(event: Words, by_s: float) -> Words:
    return Words(
        tuple(replace(word, start_s=word.start_s + by_s, end_s=word.end_s + by_s) for word in event.words)
    )
