"""WebSocket /v1/audio/speech/stream: reads frames all the while, and speaks utterances in turn."""

import asyncio
import contextlib
import json
from collections import deque
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect, status

from legato.errors import InvalidRequestError, LegatoError, TimedOutError
from legato_gateway.doors.openai.fields import SessionConfig, parse
from legato_gateway.doors.openai.orders import Desk, Order
from legato_gateway.doors.openai.utterance import Mark, Outbox, Utterance

CONFIG_TIMEOUT_S = 10.0
MAX_WAITING_UTTERANCES = 64


async def converse(desk: Desk, socket: WebSocket) -> None:
    await socket.accept()
    # Either of these means that the client has gone, or stopped reading: there is nobody left to tell.
    try:
        async with asyncio.TaskGroup() as group:
            code = await _Session(desk, socket, group).run()
        await socket.close(code)
    except* (WebSocketDisconnect, TimedOutError):
        pass


class _Session:
    def __init__(self, desk: Desk, socket: WebSocket, group: asyncio.TaskGroup) -> None:
        self._desk = desk
        self._socket = socket
        self._group = group
        self._outbox = Outbox(socket, desk.limits.idle_timeout_s)
        self._config: tuple[Order, bool] | None = None
        self._utterances: deque[Utterance] = deque()
        """Those not yet closed. The first is speaking."""
        self._taking_text: Utterance | None = None
        self._speaker: asyncio.Task[None] | None = None
        self._count = 0

    async def run(self) -> int:
        """Returns the code to close with."""
        try:
            while True:
                try:
                    if not await self._handle(await self._receive()):
                        return status.WS_1000_NORMAL_CLOSURE
                except _FatalError as fatal:
                    await self._outbox.error(fatal.error)
                    return status.WS_1008_POLICY_VIOLATION
                except LegatoError as error:
                    await self._outbox.error(error)
                    if self._config is None:
                        return (
                            status.WS_1013_TRY_AGAIN_LATER
                            if error.retryable
                            else status.WS_1008_POLICY_VIOLATION
                        )
        finally:
            if self._speaker:
                self._speaker.cancel()

    async def _receive(self) -> str:
        timeout_s = self._desk.limits.idle_timeout_s if self._config else CONFIG_TIMEOUT_S
        while True:
            # A client that has sent its text and is listening is not idle.
            listening = any(utterance is not self._taking_text for utterance in self._utterances)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    frame = await self._socket.receive()
                break
            if not listening:
                raise _FatalError(TimedOutError(f"waited {timeout_s:g} s for the client to send a message"))
        if frame["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if frame.get("text") is None:
            raise InvalidRequestError("send JSON in text frames, not binary ones")
        return str(frame["text"])

    async def _handle(self, frame: str) -> bool:
        """Returns whether to go on."""
        message = _read_json(frame)
        match message.get("type"):
            case "session.close":
                return False
            case "session.config":
                await self._configure(parse(SessionConfig, frame))
            case _ if self._config is None:
                raise InvalidRequestError("the first message must be session.config", param="type")
            case "input.text":
                self._add_text(message.get("text"))
            case "input.flush":
                self._current().add(Mark.FLUSH)
            case "input.done":
                self._current().add(Mark.DONE)
                self._taking_text = None
            case "input.cancel":
                await self._cancel()
            case other:
                raise InvalidRequestError(f"unknown message type {str(other)[:100]!r}", param="type")
        return True

    async def _configure(self, config: SessionConfig) -> None:
        if self._taking_text:
            raise InvalidRequestError("session.config must come between utterances: send input.done first")
        self._config = await self._desk.take(config), config.stream_audio

    def _add_text(self, text: object) -> None:
        if not isinstance(text, str):
            raise InvalidRequestError("input.text needs a string as its text", param="text")
        limit = self._desk.limits.max_text_chars
        if len(text) + sum(utterance.chars for utterance in self._utterances) > limit:
            raise _FatalError(
                InvalidRequestError(
                    f"unfinished utterances hold over max_text_chars, {limit:,}", param="text"
                )
            )
        self._current().add(text)

    def _current(self) -> Utterance:
        if self._taking_text is None:
            assert self._config is not None
            if len(self._utterances) >= MAX_WAITING_UTTERANCES:
                raise _FatalError(
                    InvalidRequestError(f"over {MAX_WAITING_UTTERANCES} utterances are waiting")
                )
            self._taking_text = Utterance(self._count, *self._config, self._outbox)
            self._count += 1
            self._utterances.append(self._taking_text)
            if self._speaker is None or self._speaker.done():
                self._speaker = self._group.create_task(self._speak())
        return self._taking_text

    async def _speak(self) -> None:
        while self._utterances:
            await self._utterances[0].speak(self._desk.gateway)
            await self._utterances[0].close()
            self._utterances.popleft()

    async def _cancel(self) -> None:
        if self._speaker:
            self._speaker.cancel()
            await asyncio.wait([self._speaker])
        self._taking_text = None
        while self._utterances:
            await self._utterances.popleft().close(cancelled=True)
        await self._outbox.event("session.cancelled")


class _FatalError(Exception):
    """To go on would be to speak with some of the text missing, or to wait for ever."""

    def __init__(self, error: LegatoError) -> None:
        self.error = error


def _read_json(frame: str) -> dict[str, Any]:
    try:
        message = json.loads(frame)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise InvalidRequestError("each frame must be a JSON object")
    return message
