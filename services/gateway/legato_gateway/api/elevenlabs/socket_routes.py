"""ElevenLabs' WebSockets: `stream-input` speaks one utterance, `multi-stream-input` one for each context."""

import base64
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from fastapi import FastAPI, WebSocket

from legato.errors import InvalidRequestError, LegatoError
from legato_gateway.api.delivery import socket_events
from legato_gateway.api.elevenlabs.alignment import Aligner, audio_with_words
from legato_gateway.api.elevenlabs.fields import SocketMessage, SocketQuery
from legato_gateway.api.json_input import parse, read_context_id
from legato_gateway.api.server.client_socket import ClientSocket, accept
from legato_gateway.api.server.errors import describe_error, error_name
from legato_gateway.gateway import Gateway, Utterance
from legato_gateway.request import Caller, SpeechOptions

_PAUSE_S = 0.25
"""Text that may be complete is spoken once no more has come for this long."""


def add_socket_routes(app: FastAPI, gateway: Gateway) -> None:
    async def converse(socket: WebSocket, voice: str, read: Callable[[_Connection], Awaitable[None]]) -> None:
        query = parse(SocketQuery, dict(socket.query_params))
        query.require_streamable()
        options = query.read(voice, gateway.plan, socket.state.caller or Caller())
        if socket.state.caller:  # a refused handshake is the only error that every client reports
            await gateway.check(options)
        async with accept(socket, gateway) as client:
            connection = _Connection(client, query, replace(options, word_timestamps=True))
            try:
                async with client.session.running():
                    await read(connection)
            except LegatoError as error:
                await connection.fail(error)

    @app.websocket("/v1/text-to-speech/{voice_id}/stream-input")
    async def one_context(socket: WebSocket, voice_id: str) -> None:
        await converse(socket, voice_id, _Connection.read_one_context)

    @app.websocket("/v1/text-to-speech/{voice_id}/multi-stream-input")
    async def many_contexts(socket: WebSocket, voice_id: str) -> None:
        await converse(socket, voice_id, _Connection.read_contexts)


class _Connection:
    """One client's socket. Any error closes it, because Pipecat notices no other kind."""

    def __init__(self, client: ClientSocket, query: SocketQuery, options: SpeechOptions) -> None:
        self._client, self._session, self._query, self._options = client, client.session, query, options
        self._failed_context = ""

    async def read_one_context(self) -> None:
        """Empty text ends the input, unless it comes with a flush."""
        _, text, fields = await self._receive()
        utterance = self._open("", fields)
        while text != "" or fields.flush:
            self._add(utterance, text, fields)
            _, text, fields = await self._receive()
        utterance.end()
        await self._session.finish()

    async def read_contexts(self) -> None:
        """Empty text only keeps the socket, and its context, alive."""
        while True:
            context, text, fields = await self._receive()
            utterance = self._session.find(context)
            if text and (utterance is None or utterance.text_ended):
                utterance = self._open(context, fields)
            if utterance and not utterance.text_ended:
                self._add(utterance, text, fields)
            if utterance and fields.close_context:
                # Clients close a context both at its normal end, which follows a flush, and on a barge-in.
                if not utterance.text_ended and (text or utterance.flush_asked):
                    utterance.end()
                else:
                    utterance.cancel()
            if fields.close_socket:
                self._session.end_text()
                await self._session.finish()
                return

    async def fail(self, error: LegatoError) -> None:
        fields = {"error": error_name(error), "message": describe_error(error)["message"]}
        await self._send(self._failed_context, **fields, code=error.http_status)
        self._client.close_for(error)

    async def _receive(self) -> tuple[str, str | None, SocketMessage]:
        message = await self._client.receive()
        if not isinstance(text := message.get("text"), str | None):
            raise InvalidRequestError("text must be a string", param="text")
        return read_context_id(message, default=""), text, parse(SocketMessage, message)

    def _open(self, context: str, first: SocketMessage) -> Utterance:
        caller = replace(self._client.caller, context=context)
        options = replace(self._options, speed=first.voice_settings.speed, caller=caller)
        return self._session.open(options, self._relay, concurrent=True)

    def _add(self, utterance: Utterance, text: str | None, fields: SocketMessage) -> None:
        # In auto mode each piece is a phrase or a sentence, and Pipecat puts no space between them.
        whole = self._query.auto_mode and text
        utterance.push(f"{text} " if whole and not whole[-1].isspace() else text or "")
        if fields.flush:
            utterance.flush()
        elif whole:
            utterance.flush_after(0, if_sentence_ended=True)
            utterance.flush_after(_PAUSE_S)
        elif text:
            utterance.flush_after(_PAUSE_S, if_sentence_ended=True)

    async def _relay(self, utterance: Utterance) -> None:
        context, aligner = utterance.options.caller.context, Aligner(relative=not self._query.sync_alignment)
        events = socket_events(utterance, self._query.new_encoder(utterance.sample_rate))
        try:
            async for piece, words in audio_with_words(events):
                times = dict.fromkeys(("alignment", "normalizedAlignment"), aligner.in_milliseconds(words))
                audio = base64.b64encode(piece.data).decode()
                await self._send(context, piece.duration_s, audio=audio, isFinal=None, **times)
        except LegatoError:
            self._failed_context = context
            raise
        await self._send(context, audio=None, isFinal=True)  # Pipecat drops audio that comes with it

    async def _send(self, context: str, audio_s: float = 0.0, /, **fields: Any) -> None:
        await self._client.send(fields | ({"contextId": context} if context else {}), audio_s)
