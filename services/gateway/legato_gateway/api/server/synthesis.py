"""One whole text, spoken as a stream of events or into a file."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import IO

from legato.audio.encode import Encoder
from legato_gateway.api.delivery import Encoded, NewEncoder, encode_events
from legato_gateway.api.server.errors import REQUEST_ID_HEADER
from legato_gateway.api.server.reply import Reply
from legato_gateway.api.server.scratch import needing_room, scratch_file
from legato_gateway.gateway import Gateway, Utterance
from legato_gateway.request import Finished, Outcome, SegmentEnded, SpeechOptions, Word, Words

_PIECE_S = 1.0
_FILE_PIECE_BYTES = 3 << 16  # a multiple of three, so that pieces of base64 join without padding


class Synthesis:
    def __init__(self, speech: Utterance, encoder: Encoder, text: str) -> None:
        self.encoder = encoder
        self.outcome = Outcome.COMPLETE
        self.dropped_chars = 0
        self.chars = len(text)
        self.frames = 0
        self.words: list[Word] = []
        """Those of a file, once it is recorded."""
        self.size = 0
        """Likewise its bytes."""
        self.headers = {
            "Content-Type": encoder.media_type,
            "Cache-Control": "no-store",
            REQUEST_ID_HEADER: speech.request_id,
            "X-Legato-Sample-Rate": str(encoder.sample_rate),
            "X-Legato-Seed": str(speech.seed),
        }
        self._speech = speech
        self._reply: Reply | None = None
        speech.push(text)
        speech.end()

    @property
    def model_name(self) -> str:
        return self._speech.model_name

    def set_headers(self, reply: Reply) -> None:
        """Add those that the reply lacks. The model's waits for the first event, since it may overflow."""
        self._reply, reply.headers = reply, self.headers | reply.headers

    async def events(self, piece_s: float | None = _PIECE_S) -> AsyncIterator[Encoded | Words]:
        async for event in encode_events(self._speech, self.encoder, self._speech.sample_rate, piece_s):
            if self._reply and not self._reply.started:
                self._reply.headers["X-Legato-Model"] = self.model_name
            match event:
                case Encoded() | Words():
                    yield event
                case SegmentEnded():
                    self.frames += event.frames
                case Finished():
                    self.outcome, self.dropped_chars = event.outcome, event.dropped_chars

    async def stream(self, reply: Reply) -> None:
        self.set_headers(reply)
        async for event in self.events():
            if isinstance(event, Encoded):
                await reply.write(event.data, event.duration_s)

    async def record(self, file: IO[bytes]) -> None:
        """Writes a file with a true header, and rewinds it."""
        with needing_room("ask for a stream, or send less text"):
            async for event in self.events(piece_s=None):
                if isinstance(event, Words):
                    self.words += event.words
                else:
                    self.size += await asyncio.to_thread(file.write, event.data)
            file.seek(0)
            file.write(self.encoder.true_header())
            file.seek(0)

    async def read(self, file: IO[bytes]) -> AsyncIterator[tuple[bytes, float]]:
        """What was recorded, in pieces, each with about how long it plays."""
        duration_s = self.encoder.samples / self.encoder.sample_rate
        while data := await asyncio.to_thread(file.read, _FILE_PIECE_BYTES):
            yield data, duration_s * len(data) / self.size


@contextlib.asynccontextmanager
async def synthesize(
    gateway: Gateway, options: SpeechOptions, new_encoder: NewEncoder, text: str
) -> AsyncIterator[Synthesis]:
    async with gateway.open(options) as speech:
        yield Synthesis(speech, new_encoder(speech.sample_rate), text)


async def send_stream(
    gateway: Gateway, options: SpeechOptions, new_encoder: NewEncoder, text: str, reply: Reply
) -> None:
    async with synthesize(gateway, options, new_encoder, text) as synthesis:
        await synthesis.stream(reply)


async def send_file(
    gateway: Gateway, options: SpeechOptions, new_encoder: NewEncoder, text: str, reply: Reply
) -> None:
    with scratch_file() as file:
        async with synthesize(gateway, replace(options, whole_file=True), new_encoder, text) as synthesis:
            synthesis.set_headers(reply)
            await synthesis.record(file)
        reply.headers |= {
            "Content-Length": str(synthesis.size),
            "X-Legato-Outcome": synthesis.outcome.value,
            "X-Legato-Dropped-Chars": str(synthesis.dropped_chars),
            "X-VLLM-OMNI-input-TOKENS": str(synthesis.chars),
            "X-VLLM-OMNI-output-TOKENS": str(synthesis.frames),
            "X-VLLM-OMNI-total-TOKENS": str(synthesis.chars + synthesis.frames),
        }
        async for data, audio_s in synthesis.read(file):
            await reply.write(data, audio_s)
