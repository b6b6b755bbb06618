"""WebSocket /v1/audio/speech/stream: vLLM-Omni's messages, translated onto a session."""

import asyncio
from dataclasses import replace
from typing import Any

from fastapi import WebSocket

from legato.errors import AuthenticationError, InvalidRequestError, LegatoError, TimedOutError
from legato_gateway.api.connections import FIRST_REQUEST_S
from legato_gateway.api.json_input import parse
from legato_gateway.api.openai.fields import SessionConfig
from legato_gateway.api.openai.reader import RequestReader, SpeechSetup
from legato_gateway.api.openai.socket_relay import SocketRelay, error_event
from legato_gateway.api.server.client_socket import ClientSocket, accept
from legato_gateway.gateway import Utterance


async def converse(reader: RequestReader, socket: WebSocket) -> None:
    async with accept(socket, reader.gateway) as client:
        try:
            async with client.session.running():
                await _Messages(reader, client).read()
        except LegatoError as error:
            await client.send(error_event(error))
            client.close_for(error)


class _OverLimitError(InvalidRequestError):
    """Ends the session: to go on would be to speak with some of the text missing."""


class _Messages:
    """Reads the client's messages until `session.close`. An error that leaves `read` ends the session."""

    _setup: SpeechSetup
    _stream_audio: bool

    def __init__(self, reader: RequestReader, client: ClientSocket) -> None:
        self._reader, self._client, self._session = reader, client, client.session
        self._taking_text: Utterance | None = None
        self._count = 0

    async def read(self) -> None:
        try:
            message = await asyncio.wait_for(self._client.receive(), FIRST_REQUEST_S)
        except TimeoutError:
            raise TimedOutError(f"waited {FIRST_REQUEST_S} s for the client to send session.config") from None
        if message.get("type") not in ("session.config", "session.close"):
            raise InvalidRequestError("the first message must be session.config", param="type")
        goes_on = await self._handle(message)
        while goes_on:
            try:
                goes_on = await self._handle(await self._client.receive())
            except (_OverLimitError, AuthenticationError):
                raise
            except LegatoError as error:
                await self._client.send(error_event(error))

    async def _handle(self, message: dict[str, Any]) -> bool:
        match message.get("type"):
            case "session.close":
                return False
            case "session.config":
                await self._configure(parse(SessionConfig, message))
            case "input.text":
                self._add_text(message.get("text"))
            case "input.flush":
                self._utterance().flush()
            case "input.done":
                self._utterance().end()
                self._taking_text = None
            case "input.cancel":
                self._taking_text = None
                await self._session.cancel()
                await self._client.send({"type": "session.cancelled"})
            case other:
                raise InvalidRequestError(f"unknown message type {str(other)[:100]!r}", param="type")
        return True

    async def _configure(self, config: SessionConfig) -> None:
        if self._taking_text:
            raise InvalidRequestError("session.config must come between utterances: send input.done first")
        self._setup = await self._reader.read(config, self._client.caller)
        self._stream_audio = config.stream_audio

    def _add_text(self, text: object) -> None:
        if not isinstance(text, str):
            raise InvalidRequestError("input.text needs a string as its text", param="text")
        if len(text) + self._session.text_chars > (limit := self._reader.limits.max_text_chars):
            raise _OverLimitError(f"unfinished utterances hold over max_text_chars, {limit:,}", param="text")
        self._utterance().push(text)

    def _utterance(self) -> Utterance:
        if self._taking_text is None:
            if self._session.full:
                raise _OverLimitError("too many utterances are waiting")
            caller = replace(self._client.caller, context=str(self._count))
            relay = SocketRelay(self._count, self._setup, self._stream_audio, self._client)
            self._taking_text = self._session.open(replace(self._setup.options, caller=caller), relay.run)
            self._count += 1
        return self._taking_text
