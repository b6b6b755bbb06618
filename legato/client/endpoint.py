"""Where a server is, how to be let in, and how to say that it cannot be reached."""

import re
from pathlib import Path
from typing import Any, TypeAlias

import grpc

from legato.client.values import FilePath
from legato.errors import ConfigurationError, LegatoError, UnavailableError
from legato.transport.rpc import CHANNEL_OPTIONS, NO_PROXY, error_from_rpc, is_this_host

DEFAULT_ADDRESS = "127.0.0.1:50051"
_FOREVER_S = 2e6  # gRPC keeps some times as 32-bit milliseconds
Tls: TypeAlias = bool | FilePath | grpc.ChannelCredentials

# gRPC words a failed connection for its own developers. The first match gives the reason in plain terms.
_CONNECT_FAILURE = re.compile(
    "failed to connect|dns resolution|errors resolving|address lookup", re.IGNORECASE
)
_REASONS = {
    "refused": "nothing is listening there",
    "resol|lookup": "the host name is unknown",
    "certificate|peer name|hostname verification": "its TLS certificate is not trusted for that name",
    "wrong_version": "it does not use TLS",
    "http1|http/1|parsing http": "that is an HTTP port, not the gRPC one",
    "timeout|timed out|deadline": "it does not answer",
    "closed|reset|end of tcp": "it closed the connection (is that the gRPC port, and does it need TLS?)",
}


class Endpoint:
    """A server's address and credentials, from which channels are opened."""

    def __init__(self, address: str, api_key: str | None, tls: Tls, connect_timeout_s: float) -> None:
        if not address.strip() or address.startswith(("http://", "https://", "grpc://", "ws://")):
            raise ConfigurationError(f"expected the gRPC address as host:port, not '{address}'")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise ConfigurationError("the API key may hold only printable ASCII characters")
        self.address = address
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        self._credentials = _credentials(tls)
        self._options: tuple[tuple[str, Any], ...] = (
            *(option for option in CHANNEL_OPTIONS if option != NO_PROXY or is_this_host(address)),
            # Despite its name, this is the time that one attempt to connect may take.
            ("grpc.min_reconnect_backoff_ms", max(100, round(min(connect_timeout_s, _FOREVER_S) * 1000))),
            # A window that grew by itself would let the server make minutes of audio that a barge-in wastes.
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 256 << 10),
            # Or a new client would inherit another's failed connection, and fail without trying.
            ("grpc.use_local_subchannel_pool", 1),
        )

    def channel(self) -> grpc.Channel:
        if self._credentials is None:
            return grpc.insecure_channel(self.address, self._options)
        return grpc.secure_channel(self.address, self._credentials, self._options)

    def aio_channel(self) -> grpc.aio.Channel:
        if self._credentials is None:
            return grpc.aio.insecure_channel(self.address, self._options)
        return grpc.aio.secure_channel(self.address, self._credentials, self._options)

    def call_settings(self, timeout_s: float | None = None) -> dict[str, Any]:
        limited = timeout_s is not None and timeout_s < _FOREVER_S
        return {"metadata": self._metadata, "timeout": timeout_s if limited else None}

    def explain(self, failure: grpc.RpcError) -> LegatoError:
        error = error_from_rpc(failure)
        if not (isinstance(error, UnavailableError) and _CONNECT_FAILURE.match(error.message)):
            return error
        reasons = (text for sign, text in _REASONS.items() if re.search(sign, error.message, re.IGNORECASE))
        return UnavailableError(f"cannot reach a server at {self.address}: {next(reasons, error.message)}")


def _credentials(tls: Tls) -> grpc.ChannelCredentials | None:
    if isinstance(tls, grpc.ChannelCredentials):
        return tls
    if isinstance(tls, bool):
        return grpc.ssl_channel_credentials() if tls else None
    try:
        authority = Path(tls).read_bytes()
    except OSError as error:
        raise ConfigurationError(f"cannot read the certificate {tls}: {error.strerror}") from error
    if b"-----BEGIN CERTIFICATE-----" not in authority:
        raise ConfigurationError(f"{tls} holds no PEM certificate")
    return grpc.ssl_channel_credentials(authority)
