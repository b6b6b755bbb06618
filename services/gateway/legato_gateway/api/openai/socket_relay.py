"""Sends one utterance over vLLM-Omni's WebSocket."""

from collections.abc import AsyncIterator
from typing import Any

from legato.errors import AuthenticationError, LegatoError, TimedOutError
from legato_gateway.api.delivery import SOCKET_PIECE_S, Encoded, describe_dropped, encode_events
from legato_gateway.api.openai.reader import SpeechSetup
from legato_gateway.api.openai.shapes import PARTIAL_AUDIO, describe_words
from legato_gateway.api.server.client_socket import ClientSocket
from legato_gateway.api.server.errors import describe_error
from legato_gateway.gateway import Utterance
from legato_gateway.request import Event, Finished, Outcome, SegmentEnded, SegmentStarted, Words


def error_event(error: LegatoError) -> dict[str, Any]:
    return describe_error(error) | {"type": "error", "retryable": error.retryable}


class SocketRelay:
    """Sends a file for each of an utterance's sentences, and then `session.done`."""

    def __init__(self, index: int, setup: SpeechSetup, stream_audio: bool, client: ClientSocket) -> None:
        self._index = index
        self._setup = setup
        self._stream_audio = stream_audio
        self._client = client
        self._outcome = Outcome.COMPLETE.value
        self._sentences = self._dropped_chars = 0
        self._sentence_bytes: int | None = None  # None between sentences
        self._sent_audio = False

    async def run(self, utterance: Utterance) -> None:
        """A failure drops the rest of the utterance's text. Idleness or a revoked key ends the session."""
        try:
            await self._relay(utterance)
        except (AuthenticationError, TimedOutError):
            raise
        except LegatoError as error:
            self._outcome = "failed"
            await self._end_sentence(error=True)
            partial = PARTIAL_AUDIO if self._sent_audio else {}
            await self._client.send(error_event(error) | {"utterance_index": self._index} | partial)
            await utterance.wait_for_text_end()
        outcome = Outcome.CANCELLED.value if utterance.cancelled else self._outcome
        dropped = describe_dropped(self._dropped_chars)
        await self._send("session.done", total_sentences=self._sentences, outcome=outcome, **dropped)

    async def _relay(self, speech: Utterance) -> None:
        events = aiter(speech)
        async for event in events:
            match event:
                case SegmentStarted():
                    await self._send_sentence(event, events, speech)
                case Words():
                    await self._send("audio.words", words=describe_words(event.words))
                case Finished():
                    self._outcome, self._dropped_chars = event.outcome.value, event.dropped_chars

    async def _send_sentence(
        self, start: SegmentStarted, events: AsyncIterator[Event], speech: Utterance
    ) -> None:
        rate = speech.sample_rate
        encoder = self._setup.encoder(rate)
        await self._send(
            "audio.start",
            sentence_index=self._sentences,
            sentence_text=start.text,
            format=encoder.encoding.value,
            sample_rate=encoder.sample_rate,
            model=speech.model_name,
        )
        self._sentences += 1
        self._sentence_bytes = 0
        file = bytearray()
        piece_s = SOCKET_PIECE_S if self._stream_audio else None
        async for event in encode_events(_one_segment(events), encoder, rate, piece_s):
            match event:
                case _ if speech.cancelled:
                    break
                case Encoded() if self._stream_audio:
                    await self._send_audio(event.data, event.duration_s)
                case Encoded():
                    file += event.data
                case Words():
                    await self._send("audio.words", words=describe_words(event.words))
        if file and not speech.cancelled:
            header = encoder.true_header()
            await self._send_audio(header + file[len(header) :], encoder.samples / encoder.sample_rate)
        await self._end_sentence()

    async def _send_audio(self, data: bytes, audio_s: float) -> None:
        await self._client.send(data, audio_s)
        self._sent_audio = True
        self._sentence_bytes = (self._sentence_bytes or 0) + len(data)

    async def _end_sentence(self, *, error: bool = False) -> None:
        if self._sentence_bytes is not None:
            await self._send(
                "audio.done",
                sentence_index=self._sentences - 1,
                total_bytes=self._sentence_bytes,
                error=error,
            )
            self._sentence_bytes = None

    async def _send(self, kind: str, **fields: Any) -> None:
        await self._client.send({"type": kind, "utterance_index": self._index, **fields})


async def _one_segment(events: AsyncIterator[Event]) -> AsyncIterator[Event]:
    """A segment's events, as if they were a whole utterance."""
    async for event in events:
        if isinstance(event, SegmentEnded):
            yield Finished(Outcome.COMPLETE)
            return
        yield event
