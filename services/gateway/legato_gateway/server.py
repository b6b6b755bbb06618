"""The gateway's process: its two ports, its start and its drain."""

import asyncio
import contextlib
import dataclasses
import gc
import json
import logging
import os
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path

import grpc
import uvicorn

from legato.deploy import load_plan
from legato.errors import ConfigurationError
from legato.transport import listen, rpc
from legato.transport.launch import GatewayLaunch
from legato.v1 import speech_pb2_grpc
from legato_gateway.doors.grpc.door import SpeechService
from legato_gateway.doors.http import DoorSettings, create_app
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.stream.core import Gateway
from legato_gateway.stream.speech import text_logger

logger = logging.getLogger(__name__)

_HEALTH_EVERY_S = 0.1
_COMPLAIN_EVERY_S = 10.0
_LAST_WORDS_S = 1


class _HttpServer(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the gateway drains before it lets HTTP stop


async def serve(launch: GatewayLaunch, stop: asyncio.Event) -> None:
    plan = load_plan(
        launch.deploy,
        model=launch.model,
        device=launch.device,
        async_chunk=launch.async_chunk,
        stage_overrides=launch.stage_overrides,
    )
    plan = dataclasses.replace(plan, voices_dir=launch.voices_dir or plan.voices_dir)
    text_logger.setLevel(logging.INFO if launch.log_text else logging.WARNING)
    if not launch.api_keys and not listen.is_local(rpc.join_address(launch.host, 0)):
        logger.warning("listening on %s with no --api-key: whoever reaches this port may use it", launch.host)
    fleet = Fleet(plan, launch.talkers, launch.code2wavs, launch.stage_token)
    gateway = Gateway(plan, fleet, launch.turn_log)

    credentials = _credentials(launch)
    http_socket = listen.bind(launch.host, launch.http_port, "--http-port")
    grpc_server = grpc.aio.server(options=rpc.SERVER_OPTIONS)
    speech_pb2_grpc.add_SpeechServicer_to_server(SpeechService(gateway, launch.api_keys), grpc_server)
    health = listen.Health(grpc_server, ["legato.v1.Speech"])
    address = rpc.join_address(launch.host, launch.grpc_port)
    grpc_port = listen.add_port(grpc_server, address, "--grpc-port", credentials)
    http_server = _http_server(gateway, launch)
    await health.set(False)
    await grpc_server.start()

    serving = asyncio.create_task(http_server.serve([http_socket]))
    managing = asyncio.create_task(fleet.run())
    watching = asyncio.create_task(_report_health(gateway, health))
    announcing = asyncio.create_task(_announce(fleet, launch, grpc_port, http_socket))
    stopping = asyncio.create_task(stop.wait())
    done, _ = await asyncio.wait([serving, managing, watching, stopping], return_when=asyncio.FIRST_COMPLETED)
    for task in done:
        task.result()

    announcing.cancel()
    watching.cancel()
    logger.info("stopping")
    await asyncio.gather(gateway.drain(), health.set(False))
    http_server.should_exit = True
    await asyncio.gather(grpc_server.stop(_LAST_WORDS_S), serving)


def _http_server(gateway: Gateway, launch: GatewayLaunch) -> uvicorn.Server:
    doors = DoorSettings(launch.api_keys, launch.allowed_media_hosts, launch.allowed_media_dir)
    return _HttpServer(
        uvicorn.Config(
            create_app(gateway, doors),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws_per_message_deflate=False,  # deflating PCM would stall every stream
            timeout_keep_alive=75,  # longer than clients keep theirs, so that they are the ones to close
            timeout_graceful_shutdown=_LAST_WORDS_S,
            ssl_certfile=launch.tls_cert,
            ssl_keyfile=launch.tls_key,
        )
    )


def _credentials(launch: GatewayLaunch) -> grpc.ServerCredentials | None:
    if not launch.tls_cert and not launch.tls_key:
        return None
    if not launch.tls_cert or not launch.tls_key:
        raise ConfigurationError("TLS needs both --tls-cert and --tls-key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(launch.tls_cert, launch.tls_key, password="")
        pair = Path(launch.tls_key).read_bytes(), Path(launch.tls_cert).read_bytes()
    except OSError as error:
        raise ConfigurationError(
            f"--tls-cert and --tls-key must be a PEM certificate and its unencrypted key: {error}"
        ) from error
    return grpc.ssl_server_credentials([pair])


async def _report_health(gateway: Gateway, health: listen.Health) -> None:
    clock = asyncio.get_running_loop().time
    complain_at = clock() + _COMPLAIN_EVERY_S / 4
    while True:
        reason = gateway.unready_reason
        await health.set(reason is None)
        if reason and clock() >= complain_at:
            logger.info("waiting: %s", reason)
            complain_at = clock() + _COMPLAIN_EVERY_S
        await asyncio.sleep(_HEALTH_EVERY_S)


async def _announce(fleet: Fleet, launch: GatewayLaunch, grpc_port: int, http_socket: socket.socket) -> None:
    grpc_address = rpc.join_address(launch.host, grpc_port)
    scheme = "https" if launch.tls_cert else "http"
    http_url = f"{scheme}://{rpc.join_address(launch.host, http_socket.getsockname()[1])}"
    logger.info("listening on %s and %s", grpc_address, http_url)
    await fleet.until(lambda: fleet.unready_reason is None)
    gc.freeze()  # a full collection of all that was imported would stall every stream
    logger.info("Legato is ready: gRPC on %s, HTTP and the playground on %s", grpc_address, http_url)
    if launch.report_fd is not None:
        os.write(
            launch.report_fd,
            json.dumps({"grpc_address": grpc_address, "http_url": http_url}).encode() + b"\n",
        )
