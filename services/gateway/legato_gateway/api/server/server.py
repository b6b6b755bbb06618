"""Runs uvicorn on connections that we accept ourselves.

This is the only module that uses uvicorn's internals, and the reason that pyproject.toml bounds its version.
Its public interface cannot take an accepted socket, send a WebSocket ping, or stop keeping connections alive.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.protocol import State

from legato_gateway.api.connections import Connection
from legato_gateway.api.server.read_window import ReadWindow

KEEP_ALIVE_S = 75
"""Longer than clients keep their connections, so that they are the ones to close."""


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, last_words_s: int) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            proxy_headers=False,
            ws_per_message_deflate=False,  # deflating PCM would stall every turn
            ws_ping_timeout=None,  # a ping waits behind the audio; the session knows when a client is idle
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=last_words_s,
        )
        config.load()
        super().__init__(config)

    async def run_until_told(self) -> None:
        """Until `should_exit` is set."""
        await self.serve(sockets=[])

    def stop_keeping_alive(self) -> None:
        """Every response that has not begun says `Connection: close`."""
        self.server_state.lame_duck = True
        for protocol in self.server_state.connections:
            protocol.retire(0)

    def protocol(self, connection: Connection) -> asyncio.Protocol:
        return _HttpProtocol(connection, config=self.config, server_state=self.server_state, app_state={})

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the gateway drains before it lets HTTP stop


class _HttpProtocol(H11Protocol):
    """Not uvicorn's other parser, httptools: it loses the body of a request that offers `Upgrade: h2c`."""

    def __init__(self, connection: Connection, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._connection = connection
        self._app, self.app = self.app, self._serve
        self.ws_protocol_class = partial(_WebSocketProtocol, connection)  # type: ignore[assignment]

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.lost()
        super().connection_lost(exc)

    def _unsupported_upgrade_warning(self) -> None:
        """Java's client makes that offer with every request."""

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._connection.serving():
            if scope["http_version"] == "1.0":
                await self._serve_unframed(scope, receive, send)
            else:
                await self._app(scope, receive, send)

    async def _serve_unframed(self, scope: Scope, receive: Receive, send: Send) -> None:
        """In HTTP/1.0 a streamed body ends when the connection does, so only a reset says that it broke."""

        async def send_marking_the_end(message: Message) -> None:
            if message["type"] == "http.response.body" and not message.get("more_body"):
                await self.flow.drain()
                self._connection.reset_on_close(False)
            await send(message)

        self._connection.reset_on_close(True)
        try:
            await self._app(scope, receive, send_marking_the_end)
        finally:
            if self.cycle.response_started and not self.cycle.response_complete:
                self.transport.abort()  # closing would end TLS cleanly


class _WebSocketProtocol(WebSocketsSansIOProtocol):
    """ASGI has no pings, so the routes find theirs in the scope's state."""

    def __init__(self, connection: Connection, **arguments: Any) -> None:
        self._window = ReadWindow(self._ping)
        arguments["app_state"] = {"read_window": self._window}
        super().__init__(**arguments)
        self._connection = connection

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.lost()
        super().connection_lost(exc)

    def handle_pong(self, event: Frame) -> None:
        self._window.note_pong(bytes(event.data))
        super().handle_pong(event)

    async def run_asgi(self) -> None:
        with self._connection.serving(closes_itself=True):
            await super().run_asgi()

    def _ping(self, payload: bytes) -> None:
        if self.conn.state is State.OPEN and not self.transport.is_closing():
            self.conn.send_ping(payload)
            self.transport.write(b"".join(self.conn.data_to_send()))
