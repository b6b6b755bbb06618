"""One context of Cartesia's WebSocket: a turn, with its own options, text and ending."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from legato.errors import InvalidRequestError
from legato_gateway.api.cartesia.fields import GenerationFields, Piece
from legato_gateway.api.cartesia.responses import Responses
from legato_gateway.api.delivery import SOCKET_PIECE_S, Encoded, encode_events
from legato_gateway.api.json_input import parse
from legato_gateway.api.live_text import LiveText
from legato_gateway.api.server.client_socket import ClientSocket
from legato_gateway.gateway import Gateway
from legato_gateway.request import Finished, Flushed, SpeechOptions, Words
from legato_gateway.session.utterance import Utterance

OpenSpeech = Callable[[SpeechOptions], AbstractAsyncContextManager[Utterance]]


class Context:
    task: asyncio.Task[None]
    """Set by the socket, which runs `speak` in it."""

    def __init__(
        self, context_id: str, first: dict[str, Any], gateway: Gateway, client: ClientSocket
    ) -> None:
        fields = parse(GenerationFields, first)
        fields.require_raw()
        self._options, self._new_encoder = fields.read(gateway, client.caller)
        self.responses = Responses(context_id)
        self.text = LiveText(gateway.plan.limits.max_text_chars)
        self.speaking = False
        self.dropped_chars = 0
        self._client = client
        self._flushes: deque[bool] = deque()
        """For each that is under way, whether the client asked for it, and so awaits `flush_done`."""
        self._buffer_timer: asyncio.TimerHandle | None = None

    def add(self, message: dict[str, Any]) -> None:
        piece, transcript = parse(Piece, message), message.get("transcript")
        if not isinstance(transcript, str | None):
            raise InvalidRequestError("transcript must be a string", param="transcript")
        if self.text.ended.is_set():
            if transcript and transcript.strip():
                raise InvalidRequestError("text came after `continue: false`", param="context_id")
            return
        self._stop_buffer_timer()
        self.text.push(transcript or "")
        if piece.flush:
            self._flush(asked=True)
        if not piece.continues:
            self.text.end()
        elif not piece.flush and not self.text.blank:
            self._flush_after(piece.max_buffer_delay_ms / 1000)

    def stop(self) -> None:
        self._stop_buffer_timer()
        self.task.cancel()

    async def speak(self, open_speech: OpenSpeech) -> None:
        try:
            if await self.text.needs_stream():
                self.speaking = True
                async with open_speech(self._options) as speech:
                    self.responses.request_id = speech.request_id
                    self.text.attach(speech)
                    await self._relay(speech)
        finally:
            self._stop_buffer_timer()
        for _ in range(sum(self._flushes)):  # of a blank text
            await self._client.send(self.responses.flush_done())

    async def _relay(self, speech: Utterance) -> None:
        encoder = self._new_encoder(speech.sample_rate)
        async for event in encode_events(speech, encoder, speech.sample_rate, SOCKET_PIECE_S):
            match event:
                case Encoded():
                    await self._client.send(self.responses.chunk(event.data), event.duration_s)
                case Words():
                    await self._client.send(self.responses.timestamps(event))
                case Flushed() if self._flushes.popleft():
                    await self._client.send(self.responses.flush_done(event.dropped_chars))
                case Finished():
                    self.dropped_chars = event.dropped_chars

    def _flush_after(self, delay_s: float) -> None:
        """Text that waits for the end of its sentence is spoken once no more has come for this long."""
        if delay_s:
            self._buffer_timer = asyncio.get_running_loop().call_later(delay_s, self._flush)
        else:
            self._flush()

    def _flush(self, asked: bool = False) -> None:
        self._flushes.append(asked)
        self.text.flush()

    def _stop_buffer_timer(self) -> None:
        if self._buffer_timer:
            self._buffer_timer.cancel()
