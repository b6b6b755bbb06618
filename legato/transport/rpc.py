"""gRPC settings and error mapping, shared by the SDK and the services."""

import ipaddress
import re
from typing import Any, NoReturn

import grpc

from legato.errors import (
    PARAM_KEY,
    RETRY_AFTER_KEY,
    ConfigurationError,
    InvalidRequestError,
    LegatoError,
    SynthesisError,
    UnavailableError,
)

REQUEST_ID_KEY = "legato-request-id"
MAX_MESSAGE_BYTES = 64 << 20
"""Room for reference audio and voice conditioning, which outgrow gRPC's 4 MiB."""

# Marks a status as ours: gRPC itself reports INTERNAL for some broken connections.
_ORIGIN_KEY = "legato-error"
_MAX_DETAIL_CHARS = 600  # a status travels percent-encoded in 8 KiB of headers

_COMMON_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)
NO_PROXY = ("grpc.enable_http_proxy", 0)
"""Or `https_proxy` would take every call, even those to this host."""
CHANNEL_OPTIONS: tuple[tuple[str, Any], ...] = (
    *_COMMON_OPTIONS,
    NO_PROXY,
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)
SERVER_OPTIONS: tuple[tuple[str, Any], ...] = (
    *_COMMON_OPTIONS,
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.so_reuseport", 0),  # or two servers would silently share a port
)

ERROR_KINDS = [kind for kind in LegatoError.__subclasses__() if kind.__module__ == LegatoError.__module__]
"""The errors that keep their type from one process to another. A subclass of one arrives as that one."""
_BY_STATUS = {kind.grpc_status: kind for kind in ERROR_KINDS}


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_this_host(address: str) -> bool:
    """Whether a client's `host:port`, with or without gRPC's `dns:///` before it, stays on this machine."""
    host = re.sub(r"^(dns|ipv4|ipv6):/*|:\d+$", "", address.strip().lower()).strip("[].")
    try:
        number = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return number.is_loopback or number.is_unspecified


async def abort(context: grpc.aio.ServicerContext, error: LegatoError, request_id: str = "") -> NoReturn:
    """End a call with the error's status and trailers."""
    trailers = [(_ORIGIN_KEY, type(error).__name__)]
    if error.param:
        trailers.append((PARAM_KEY, error.param.encode("unicode_escape").decode()[:100]))
    if error.retry_after_s is not None:
        trailers.append((RETRY_AFTER_KEY, str(round(error.retry_after_s * 1000))))
    if request_id:
        trailers.append((REQUEST_ID_KEY, request_id))
    await context.abort(error.grpc_status, error.message[:_MAX_DETAIL_CHARS], tuple(trailers))
    raise AssertionError("abort always raises")


def error_from_rpc(error: grpc.RpcError) -> LegatoError:
    """The inverse of `abort`. A status that gRPC made up itself is put in our terms."""
    status, message = error.code(), error.details() or error.code().name
    trailers = {key: value for key, value in error.trailing_metadata() or ()}  # noqa: C416 - not a mapping
    if _ORIGIN_KEY in trailers:
        retry_after_ms = trailers.get(RETRY_AFTER_KEY)
        return _BY_STATUS.get(status, SynthesisError)(
            message,
            param=trailers.get(PARAM_KEY),
            retry_after_s=None if retry_after_ms is None else int(retry_after_ms) / 1000,
        )
    match status:
        case grpc.StatusCode.RESOURCE_EXHAUSTED:
            return InvalidRequestError(f"the request is too large: {message}")
        case grpc.StatusCode.UNIMPLEMENTED:
            return ConfigurationError(f"that address serves something else: {message}")
        case grpc.StatusCode.UNKNOWN:
            return SynthesisError(message)
        case grpc.StatusCode.INTERNAL:
            return UnavailableError(message)
    return _BY_STATUS.get(status, UnavailableError)(message)
