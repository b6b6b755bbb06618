"""A WebSocket as the protocols use it: JSON in, events and audio out, and no wait without a bound."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect, status
from starlette.websockets import WebSocketState

from legato.errors import InvalidRequestError, TimedOutError
from legato_gateway.api.json_input import read_object
from legato_gateway.api.server.read_window import ReadWindow
from legato_gateway.gateway import Gateway
from legato_gateway.request import Caller


class ClientSocket:
    """Each method raises `WebSocketDisconnect` if the client has gone, or has stopped reading."""

    def __init__(self, socket: WebSocket, gateway: Gateway) -> None:
        self.session = gateway.session()
        self.close_code = status.WS_1000_NORMAL_CLOSURE
        self.caller: Caller = socket.state.caller
        self._socket = socket
        self._limits = gateway.plan.limits
        self._window: ReadWindow = socket.state.read_window

    async def receive(self) -> dict[str, Any]:
        await asyncio.sleep(0)  # frames that are queued come without a pause, and other clients need one
        frame = await self._socket.receive()
        if frame["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        self.session.idle.note_activity()
        if frame.get("text") is None:
            raise InvalidRequestError("send JSON in text frames, not binary ones")
        return await read_object(frame["text"], self._limits)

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
    await socket.accept()
    client = ClientSocket(socket, gateway)
    try:
        yield client
        async with client.session.idle.waiting("read its audio"):
            await socket.close(client.close_code)
    except (WebSocketDisconnect, TimedOutError):
        pass  # there is nobody left to tell
