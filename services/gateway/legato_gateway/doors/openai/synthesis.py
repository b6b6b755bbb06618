"""One whole text, spoken as a stream of bytes or into a file."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import IO, Any

from legato_gateway.doors.delivery import Encoded, encode_events
from legato_gateway.doors.openai.orders import Order
from legato_gateway.request import Finished, Outcome, SegmentEnded
from legato_gateway.stream.core import Gateway
from legato_gateway.stream.speech import Speech

_SPOOL_BYTES = 4 << 20


class Synthesis:
    def __init__(self, speech: Speech, order: Order, text: str) -> None:
        self.speech = speech
        self.encoder = order.encoder()
        self.outcome = Outcome.COMPLETE
        self._chars = len(text)
        self._frames = 0
        speech.push(text)
        speech.end()

    @property
    def usage(self) -> dict[str, Any]:
        """In characters and frames: the gateway has no tokenizer, and some models have no tokens."""
        return {
            "input_tokens": self._chars,
            "output_tokens": self._frames,
            "total_tokens": self._chars + self._frames,
            "input_token_details": {"text_tokens": self._chars, "audio_tokens": 0},
        }

    async def stream(self) -> AsyncIterator[bytes]:
        async for event in encode_events(self.speech, self.encoder):
            match event:
                case Encoded():
                    yield event.data
                case SegmentEnded():
                    self._frames += event.frames
                case Finished():
                    self.outcome = event.outcome

    async def record(self, file: IO[bytes]) -> int:
        """Writes a file with a true header, rewinds it and returns its size."""
        size = 0
        async for data in self.stream():
            size += await asyncio.to_thread(file.write, data)
        file.seek(0)
        file.write(self.encoder.true_header())
        file.seek(0)
        return size


@contextlib.asynccontextmanager
async def synthesize(
    gateway: Gateway, order: Order, text: str, *, whole_file: bool
) -> AsyncIterator[Synthesis]:
    async with gateway.open(replace(order.options, whole_file=whole_file)) as speech:
        yield Synthesis(speech, order, text)


def scratch_file() -> IO[bytes]:
    """In memory while it is small. The longest text makes hundreds of megabytes."""
    return tempfile.SpooledTemporaryFile(_SPOOL_BYTES)
