"""WebSocket /v1/audio/speech/stream: one conversation, whose turns the protocol calls utterances."""

import asyncio
from collections import deque
from typing import Any, NoReturn

from fastapi import WebSocket, status

from legato.errors import AuthenticationError, InvalidRequestError, LegatoError, TimedOutError
from legato_gateway.api.connections import FIRST_REQUEST_S
from legato_gateway.api.draining import StoppingError, refuse_if_stopping, stop_between_turns
from legato_gateway.api.json_input import parse
from legato_gateway.api.live_text import LiveText
from legato_gateway.api.openai.fields import SessionConfig
from legato_gateway.api.openai.reader import RequestReader, SpeechSetup
from legato_gateway.api.openai.socket_turn import SocketTurn, error_event
from legato_gateway.api.server.client_socket import ClientSocket, accept
from legato_gateway.gateway import Conversation

MAX_WAITING_TURNS = 64


async def converse(reader: RequestReader, socket: WebSocket) -> None:
    async with accept(socket, reader.limits) as client, reader.gateway.conversation() as conversation:
        try:
            async with asyncio.TaskGroup() as tasks:
                await _Session(reader, client, conversation, tasks).run()
        except* LegatoError as fatal:
            error = fatal.exceptions[0]
            assert isinstance(error, LegatoError)
            await client.send(error_event(error))
            client.close_code = _close_code(error)
        except* _ClosedError:
            pass


def _close_code(error: LegatoError) -> int:
    if isinstance(error, StoppingError):
        return status.WS_1012_SERVICE_RESTART
    try_later = error.retryable and not isinstance(error, TimedOutError)
    return status.WS_1013_TRY_AGAIN_LATER if try_later else status.WS_1008_POLICY_VIOLATION


class _ClosedError(Exception):
    """The client asked to close."""


class _OverLimitError(InvalidRequestError):
    """Ends the session: to go on would be to speak with some of the text missing."""


class _Session:
    """Reads frames all the while. An error that leaves `run`, or one of its tasks, ends the session."""

    def __init__(
        self,
        reader: RequestReader,
        client: ClientSocket,
        conversation: Conversation,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._reader = reader
        self._client = client
        self._conversation = conversation
        self._tasks = tasks
        self._config: tuple[SpeechSetup, bool]
        self._turns: deque[SocketTurn] = deque()
        """Those not yet closed. The first is speaking."""
        self._taking_text: SocketTurn | None = None
        self._speaker: asyncio.Task[None] | None = None
        self._count = 0

    async def run(self) -> NoReturn:
        self._tasks.create_task(stop_between_turns(self._reader.gateway, self._is_speaking))
        await self._begin()
        self._tasks.create_task(self._client.idle.watch(self._is_speaking))
        while True:
            try:
                await self._handle(await self._client.receive())
            except (_OverLimitError, AuthenticationError):
                raise
            except LegatoError as error:
                await self._client.send(error_event(error))

    def _is_speaking(self) -> bool:
        return any(turn.speaking for turn in self._turns)

    async def _begin(self) -> None:
        try:
            message = await asyncio.wait_for(self._client.receive(), FIRST_REQUEST_S)
        except TimeoutError:
            raise TimedOutError(f"waited {FIRST_REQUEST_S} s for the client to send session.config") from None
        if message.get("type") not in ("session.config", "session.close"):
            raise InvalidRequestError("the first message must be session.config", param="type")
        await self._handle(message)

    async def _handle(self, message: dict[str, Any]) -> None:
        match message.get("type"):
            case "session.close":
                raise _ClosedError
            case "session.config":
                await self._configure(parse(SessionConfig, message))
            case "input.text":
                self._add_text(message.get("text"))
            case "input.flush":
                self._text().flush()
            case "input.done":
                self._text().end()
                self._taking_text = None
            case "input.cancel":
                await self._cancel()
            case other:
                raise InvalidRequestError(f"unknown message type {str(other)[:100]!r}", param="type")

    async def _configure(self, config: SessionConfig) -> None:
        if self._taking_text:
            raise InvalidRequestError("session.config must come between utterances: send input.done first")
        self._config = await self._reader.read(config, self._client.caller), config.stream_audio

    def _add_text(self, text: object) -> None:
        if not isinstance(text, str):
            raise InvalidRequestError("input.text needs a string as its text", param="text")
        limit = self._reader.limits.max_text_chars
        if len(text) + sum(turn.text.chars for turn in self._turns) > limit:
            raise _OverLimitError(f"unfinished utterances hold over max_text_chars, {limit:,}", param="text")
        self._text().push(text)

    def _text(self) -> LiveText:
        if self._taking_text is None:
            if len(self._turns) >= MAX_WAITING_TURNS:
                raise _OverLimitError(f"over {MAX_WAITING_TURNS} utterances are waiting")
            text = LiveText(self._reader.limits.max_text_chars)
            self._taking_text = SocketTurn(self._count, text, *self._config, self._client)
            self._count += 1
            self._turns.append(self._taking_text)
            if self._speaker is None or self._speaker.done():
                self._speaker = self._tasks.create_task(self._speak())
        return self._taking_text.text

    async def _speak(self) -> None:
        while self._turns:
            refuse_if_stopping(self._reader.gateway)
            await self._turns[0].speak(self._conversation)
            await self._turns[0].close()
            self._turns.popleft()

    async def _cancel(self) -> None:
        if self._speaker:
            self._speaker.cancel()
            await asyncio.wait([self._speaker])
        self._taking_text = None
        while self._turns:
            await self._turns.popleft().close(cancelled=True)
        await self._client.send({"type": "session.cancelled"})
        self._client.idle.forget_audio()
