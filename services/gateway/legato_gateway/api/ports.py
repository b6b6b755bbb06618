"""Every protocol, on its port."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Iterator
from functools import partial

import grpc

from legato.deploy.plan import Plan
from legato.transport import listen, rpc
from legato.transport.launch import GatewayLaunch
from legato.v1 import speech_pb2_grpc
from legato_gateway.api.app import create_app
from legato_gateway.api.connections import FIRST_REQUEST_S, Connections
from legato_gateway.api.grpc.accept_queue import AcceptQueue
from legato_gateway.api.grpc.service import SpeechService
from legato_gateway.api.server.server import KEEP_ALIVE_S, HttpServer
from legato_gateway.api.tls import Tls
from legato_gateway.api.wyoming.service import WyomingProtocol
from legato_gateway.gateway import Gateway

logger = logging.getLogger(__name__)

_LAST_WORDS_S = 1


class Ports:
    """Binds at once, so that a busy port stops the start."""

    def __init__(self, gateway: Gateway, launch: GatewayLaunch) -> None:
        self._launch = launch
        self._tls = self._read_tls()
        self._gateway = gateway
        self._http = HttpServer(create_app(gateway, launch), _LAST_WORDS_S)
        self._accepting: list[asyncio.Task[None]] = []
        # Clients get three quarters, and the rest is kept for the stages and for files.
        descriptors = listen.raise_descriptor_limit()
        self._connections = Connections(descriptors // 2, KEEP_ALIVE_S + gateway.plan.limits.idle_timeout_s)

        self._http_socket = listen.bind(launch.host, launch.http_port, "--http-port")
        self.http_url = f"{'https' if self._tls else 'http'}://{_address(launch.host, self._http_socket)}"
        self._wyoming_socket = self.wyoming_address = None
        if launch.wyoming_port is not None:
            self._wyoming_socket = listen.bind(launch.host, launch.wyoming_port, "--wyoming-port")
            self.wyoming_address = _address(launch.host, self._wyoming_socket)

        self._grpc = grpc.aio.server(
            options=[
                *rpc.SERVER_OPTIONS,
                ("grpc.server_handshake_timeout_ms", 1000 * FIRST_REQUEST_S),
                ("grpc.max_allowed_incoming_connections", descriptors // 4),
            ]
        )
        queue = AcceptQueue(self._grpc)
        speech_pb2_grpc.add_SpeechServicer_to_server(SpeechService(gateway, queue), queue.server)
        self.health = listen.Health(self._grpc, ["legato.v1.Speech"])
        wanted = rpc.join_address(launch.host, launch.grpc_port)
        port = listen.add_port(self._grpc, wanted, "--grpc-port", self._grpc_credentials())
        self.grpc_address = rpc.join_address(launch.host, port)
        self._warn_if_exposed(launch.host)

    async def serve(self) -> None:
        """Until `close`."""
        await self.health.set(False)
        await self._grpc.start()
        accept = self._connections.accept
        async with asyncio.TaskGroup() as tasks:
            http = accept(
                self._http_socket, self._http.protocol, lambda: self._tls.for_http if self._tls else None
            )
            self._accepting.append(tasks.create_task(http))
            if self._wyoming_socket:
                wyoming = accept(self._wyoming_socket, partial(WyomingProtocol, self._gateway), lambda: None)
                self._accepting.append(tasks.create_task(wyoming))
            await self._http.run_until_told()

    @contextlib.contextmanager
    def changing_to(self, plan: Plan) -> Iterator[None]:
        """Checks the certificate's files now, and takes them if the block succeeds."""
        tls = self._read_tls()
        yield
        self._tls = tls
        self._connections.idle_timeout_s = KEEP_ALIVE_S + plan.limits.idle_timeout_s

    async def drain(self) -> None:
        """Sends clients elsewhere, and waits for those that are being served.

        gRPC can only send GOAWAY by closing its port. HTTP stays open to the end, for health and metrics.
        """
        timeout_s = self._gateway.plan.limits.drain_timeout_s + _LAST_WORDS_S
        self._http.stop_keeping_alive()
        await self.health.set(False)
        self._grpc_stopping = asyncio.create_task(self._grpc.stop(timeout_s))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._connections.drain(), timeout_s)

    async def close(self) -> None:
        """Once the sessions have ended. Their last messages get a moment to go out."""
        for task in self._accepting:
            task.cancel()
        self._http.should_exit = True
        await asyncio.gather(self._grpc.stop(_LAST_WORDS_S), self._grpc_stopping)

    def _read_tls(self) -> Tls | None:
        cert, key = self._launch.tls_cert, self._launch.tls_key
        return Tls(cert, key) if cert or key else None

    def _grpc_credentials(self) -> grpc.ServerCredentials | None:
        if self._tls is None:
            return None
        return grpc.dynamic_ssl_server_credentials(
            self._tls.for_grpc, lambda: self._tls and self._tls.for_grpc
        )

    def _warn_if_exposed(self, host: str) -> None:
        if listen.is_local(rpc.join_address(host, 0)):
            return
        if not self._gateway.keys.required:
            logger.warning("listening on %s with no --api-key: whoever reaches this port may use it", host)
        if self.wyoming_address:
            logger.warning("Wyoming has no keys or TLS: whoever reaches %s may use it", self.wyoming_address)


def _address(host: str, listener: socket.socket) -> str:
    return rpc.join_address(host, listener.getsockname()[1])
