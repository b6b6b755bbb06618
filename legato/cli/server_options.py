"""The flags that the commands which run a service have in common."""

import enum
import logging
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from legato.errors import ConfigurationError

logger = logging.getLogger(__name__)


class Level(enum.StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


Deploy = Annotated[
    str | None, typer.Argument(envvar="LEGATO_DEPLOY", help="A deploy file, or a bundled profile's name.")
]
DeployConfig = Annotated[
    str | None, typer.Option(envvar="LEGATO_DEPLOY_CONFIG", help="vLLM-Omni's spelling of DEPLOY.")
]
Model = Annotated[str | None, typer.Option(envvar="LEGATO_MODEL", help="A hub id or a folder.")]
Device = Annotated[
    str | None, typer.Option(envvar="LEGATO_DEVICE", help="Overrides the file: cpu or cuda:N.")
]
AsyncChunk = Annotated[
    bool | None,
    typer.Option(
        "--async-chunk/--no-async-chunk", envvar="LEGATO_ASYNC_CHUNK", help="Stream within segments."
    ),
]
StageOverrides = Annotated[
    str | None, typer.Option(envvar="LEGATO_STAGE_OVERRIDES", help="JSON: stage id to keys.")
]

Host = Annotated[str, typer.Option(envvar="LEGATO_HOST", help="The address to listen on.")]
Port = Annotated[int, typer.Option(envvar="LEGATO_PORT", min=1, max=65535, help="The gRPC port.")]
GrpcPort = Annotated[
    int, typer.Option(envvar="LEGATO_GRPC_PORT", min=0, max=65535, help="0 takes a free one.")
]
HttpPort = Annotated[
    int, typer.Option(envvar="LEGATO_HTTP_PORT", min=0, max=65535, help="0 takes a free one.")
]
WyomingPort = Annotated[
    int | None,
    typer.Option(
        envvar="LEGATO_WYOMING_PORT",
        min=0,
        max=65535,
        help="Serve Home Assistant's protocol here, usually 10200. It has no keys.",
    ),
]
AllowedOrigins = Annotated[
    list[str] | None,
    typer.Option(
        envvar="LEGATO_ALLOWED_ORIGINS",
        help="An origin whose web pages may use the server, such as https://app.example. Repeatable.",
    ),
]
MetricsPort = Annotated[
    int, typer.Option(envvar="LEGATO_METRICS_PORT", min=0, max=65535, help="Prometheus port; 0 turns it off.")
]
VoicesDir = Annotated[str | None, typer.Option(envvar="LEGATO_VOICES_DIR", help="Where voices are stored.")]
ApiKeys = Annotated[
    list[str] | None,
    typer.Option("--api-key", envvar="LEGATO_API_KEY", help="A key that clients must send. Repeatable."),
]
TlsCert = Annotated[
    str | None, typer.Option(envvar="LEGATO_TLS_CERT", help="A PEM certificate, for gRPC and HTTP.")
]
TlsKey = Annotated[str | None, typer.Option(envvar="LEGATO_TLS_KEY", help="The certificate's key.")]
MediaHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allowed-media-domains",
        envvar="LEGATO_ALLOWED_MEDIA_DOMAINS",
        help="A host that `ref_audio` may be fetched from. Repeatable.",
    ),
]
MediaDir = Annotated[
    str | None,
    typer.Option(
        "--allowed-local-media-path",
        envvar="LEGATO_ALLOWED_LOCAL_MEDIA_PATH",
        help="The folder that `ref_audio` may be read from.",
    ),
]
StageToken = Annotated[
    str | None, typer.Option(envvar="LEGATO_STAGE_TOKEN", help="The secret that gateways and stages share.")
]
StageTokenFile = Annotated[
    Path | None, typer.Option(envvar="LEGATO_STAGE_TOKEN_FILE", help="A file that holds that secret.")
]
DrainTimeout = Annotated[
    float, typer.Option(envvar="LEGATO_DRAIN_TIMEOUT", min=0, help="Seconds that streams get after SIGTERM.")
]
LogLevel = Annotated[Level, typer.Option(envvar="LEGATO_LOG_LEVEL", case_sensitive=False)]
TurnLog = Annotated[
    str | None,
    typer.Option(envvar="LEGATO_TURN_LOG", help="Append a line of JSON for each turn here. `-` is the log."),
]
LogText = Annotated[
    bool, typer.Option("--log-text", envvar="LEGATO_LOG_TEXT", help="Log what users ask to hear.")
]


def drop_service_links() -> None:
    """A Kubernetes Service named `legato` or `legato-http` sets our port variables in every pod."""
    for name, value in list(os.environ.items()):
        if re.fullmatch(r"LEGATO(_[A-Z]+)?_PORT", name) and re.match(r"(tcp|udp|sctp)://", value):
            del os.environ[name]
            logger.warning(
                "ignoring %s=%s, which Kubernetes set for a Service of that name; "
                "`enableServiceLinks: false` in the pod stops that",
                name,
                value,
            )


def one_deploy(deploy: str | None, deploy_config: str | None) -> str | None:
    if deploy and deploy_config and deploy != deploy_config:
        raise ConfigurationError("DEPLOY and --deploy-config name different files; give one of them")
    return deploy or deploy_config


def stage_token(token: str | None, file: Path | None) -> str | None:
    if file is not None and not token:
        try:
            token = file.read_text("utf-8-sig").strip()
        except (OSError, UnicodeError) as error:
            raise ConfigurationError(f"cannot read --stage-token-file: {error}") from error
        if not token:
            raise ConfigurationError(f"--stage-token-file {file} is empty")
    if token and not (token.isascii() and token.isprintable()):
        raise ConfigurationError("the stage token must be one line of printable ASCII")
    return token or None


def comma_list(*values: str) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]
