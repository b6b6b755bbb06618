"""A WebSocket as the protocols use it: JSON in, events and audio out, and no wait without a bound."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect, status
from starlette.websockets import WebSocketState

from legato.errors import AuthenticationError, InvalidRequestError, LegatoError, TimedOutError
from legato_gateway.api.caller import bearer, printable
from legato_gateway.api.connections import FIRST_REQUEST_S
from legato_gateway.api.json_input import read_object
from legato_gateway.api.server.guard import key_subprotocol
from legato_gateway.api.server.read_window import ReadWindow
from legato_gateway.gateway import Gateway
from legato_gateway.request import Caller, StoppingError

_MAX_REASON_CHARS = 123
_MAX_UNKEYED_CHARS = 64 << 10


class ClientSocket:
    """Each method raises `WebSocketDisconnect` if the client has gone, or has stopped reading."""

    def __init__(self, socket: WebSocket, gateway: Gateway) -> None:
        self.session = gateway.session()
        self.close_code = status.WS_1000_NORMAL_CLOSURE
        self.close_reason = ""
        self.caller: Caller = socket.state.caller
        self._socket = socket
        self._limits = gateway.plan.limits
        self._window: ReadWindow = socket.state.read_window

    async def receive(self) -> dict[str, Any]:
        if self._socket.state.caller is None:
            return await self._receive_with_key()
        return await read_object(await self._receive_text(), self._limits)

    def close_for(self, error: LegatoError) -> None:
        """Choose the close code and reason that tell of this error."""
        self.close_reason = printable(error.message, _MAX_REASON_CHARS)
        if isinstance(error, StoppingError):
            self.close_code = status.WS_1012_SERVICE_RESTART
        elif error.retryable and not isinstance(error, TimedOutError):
            self.close_code = status.WS_1013_TRY_AGAIN_LATER
        else:
            ours = error.http_status >= 500
            self.close_code = status.WS_1011_INTERNAL_ERROR if ours else status.WS_1008_POLICY_VIOLATION

    async def _receive_with_key(self) -> dict[str, Any]:
        """The guard has left it to the first message to say who is calling, as ElevenLabs allows."""
        try:
            text = await asyncio.wait_for(self._receive_text(), FIRST_REQUEST_S)
        except TimeoutError:
            raise AuthenticationError(f"no API key came within {FIRST_REQUEST_S} s") from None
        message = await read_object(text, self._limits) if len(text) <= _MAX_UNKEYED_CHARS else {}
        key = (
            message.get("xi-api-key")
            or message.get("xi_api_key")
            or bearer(str(message.get("authorization")))
        )
        self.caller = self._socket.state.caller = self._socket.state.identify(str(key))
        return message

    async def _receive_text(self) -> str:
        await asyncio.sleep(0)  # frames that are queued come without a pause, and other clients need one
        frame = await self._socket.receive()
        if frame["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        self.session.idle.note_activity()
        if frame.get("text") is None:
            raise InvalidRequestError("send JSON in text frames, not binary ones")
        return str(frame["text"])

    async def send(self, frame: bytes | dict[str, Any], audio_s: float = 0.0) -> None:
        content = {"bytes": frame} if isinstance(frame, bytes) else {"text": json.dumps(frame)}
        try:
            async with self.session.idle.waiting("read its audio", audio_s):
                if audio_s:
                    await self._window.room()
                if self._socket.application_state is not WebSocketState.CONNECTED:
                    raise WebSocketDisconnect
                await self._socket.send({"type": "websocket.send", **content})
        except TimedOutError:
            raise WebSocketDisconnect from None
        if audio_s:
            self._window.note_sent(audio_s)


@contextlib.asynccontextmanager
async def accept(socket: WebSocket, gateway: Gateway) -> AsyncIterator[ClientSocket]:
    await socket.accept(key_subprotocol(socket.scope)[0])
    client = ClientSocket(socket, gateway)
    try:
        yield client
        async with client.session.idle.waiting("read its audio"):
            await socket.close(client.close_code, client.close_reason)
    except (WebSocketDisconnect, TimedOutError):
        pass  # there is nobody left to tell
