"""Opening ports: clear errors, health and reflection, and bearer tokens."""

import contextlib
import hmac
import ipaddress
import resource
import socket
from collections.abc import Sequence

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from legato.errors import ConfigurationError
from legato.transport.rpc import join_address

_ENOUGH_DESCRIPTORS = 1 << 16


def is_local(address: str) -> bool:
    """Whether only this host can reach a `host:port` or `unix:path`."""
    host = address.rpartition(":")[0].strip("[]")
    if address.startswith("unix:") or host == "localhost":
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def bind(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise cannot_listen(join_address(host, port), flag, error) from error


def raise_descriptor_limit() -> int:
    """Returns how many files and sockets this process may then have open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS has a ceiling below its hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _ENOUGH_DESCRIPTORS)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def add_port(
    server: grpc.aio.Server, address: str, flag: str, credentials: grpc.ServerCredentials | None = None
) -> int:
    host, _, port = address.rpartition(":")
    if not address.startswith("unix:"):
        # gRPC gives no reason when it fails, and is content with one of a name's several addresses.
        bind(host.strip("[]"), int(port), flag).close()
    try:
        return (
            server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
        )
    except RuntimeError as error:
        raise ConfigurationError(f"cannot listen on {address}; choose another with {flag}") from error


def cannot_listen(address: str, flag: str, error: OSError) -> ConfigurationError:
    reason = (error.strerror or str(error)).partition(" (")[0].lower()
    return ConfigurationError(f"cannot listen on {address}: {reason}; choose another with {flag} or --host")


def has_bearer(context: grpc.aio.ServicerContext, token: str) -> bool:
    given = dict(context.invocation_metadata() or ()).get("authorization", "")
    return hmac.compare_digest(str(given).encode(), f"Bearer {token}".encode())


class Health:
    """Adds gRPC's standard health and reflection services. A server begins as not serving."""

    def __init__(self, server: grpc.aio.Server, services: Sequence[str]) -> None:
        self._servicer = health.aio.HealthServicer()
        self._services = ("", *services)
        self._serving: bool | None = None
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)
        reflection.enable_server_reflection((*services, health.SERVICE_NAME, reflection.SERVICE_NAME), server)

    async def set(self, serving: bool) -> None:
        if serving == self._serving:
            return
        self._serving = serving
        statuses = health_pb2.HealthCheckResponse
        for service in self._services:
            await self._servicer.set(service, statuses.SERVING if serving else statuses.NOT_SERVING)
