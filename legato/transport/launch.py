"""What the command line tells a service's process."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Launch:
    """The settings that every service is started with."""

    log_level: str = "info"
    stage_token: str | None = None
    report_fd: int | None = None
    """Set by a supervisor, which reads lines of JSON there: the gateway's `drain_timeout_s` whenever it reads
    its file, its addresses once it is ready, and the error that stops a service. A supervised service also
    stops when its standard input closes, as it does however the supervisor dies."""
    socket_folder: str | None = None
    """The supervisor's, which a service that outlives it removes."""


@dataclass(frozen=True, kw_only=True)
class StageLaunch(Launch):
    """The settings that a talker or a code2wav is started with."""

    address: str
    """`host:port` or `unix:path`."""
    device: str | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: int = 0
    drain_timeout_s: float = 20.0
    has_priority: bool = False
    """Its kernels go ahead of those of the other stage, which shares its process."""


@dataclass(frozen=True, kw_only=True)
class BothStagesLaunch(StageLaunch):
    """Its `address` is the talker's."""

    code2wav_address: str


@dataclass(frozen=True, kw_only=True)
class GatewayLaunch(Launch):
    """The settings that a gateway is started with."""

    deploy: str | None = None
    model: str | None = None
    device: str | None = None
    async_chunk: bool | None = None
    stage_overrides: str | None = None
    talkers: Sequence[str] = ()
    code2wavs: Sequence[str] = ()
    """Each is `NAME=ADDRESS`, or the first model's `ADDRESS`."""
    host: str = "127.0.0.1"
    grpc_port: int = 50051
    http_port: int = 8000
    voices_dir: str | None = None
    api_keys: Sequence[str] = ()
    tls_cert: str | None = None
    tls_key: str | None = None
    allowed_media_hosts: Sequence[str] = ()
    allowed_media_dir: str | None = None
    log_text: bool = False
    wyoming_port: int | None = None
    """0 takes a free port; None turns the protocol off."""
    allowed_origins: Sequence[str] = ()
    turn_log: str | None = None
    """A file, or `-` for standard error."""
