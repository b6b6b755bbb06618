"""`legato serve`, `gateway`, `talker` and `code2wav`."""

import contextlib
import dataclasses
import signal
from collections.abc import Callable
from typing import Annotated, Any

import typer

from legato.cli import server_options as flag
from legato.errors import ConfigurationError
from legato.process.service import become
from legato.transport.launch import GatewayLaunch, StageLaunch
from legato.transport.rpc import join_address


def serve(
    context: typer.Context,
    deploy: flag.Deploy = None,
    deploy_config: flag.DeployConfig = None,
    model: flag.Model = None,
    device: flag.Device = None,
    async_chunk: flag.AsyncChunk = None,
    stage_overrides: flag.StageOverrides = None,
    host: flag.Host = "127.0.0.1",
    grpc_port: flag.GrpcPort = 50051,
    http_port: flag.HttpPort = 8000,
    metrics_port: Annotated[
        int,
        typer.Option(
            envvar="LEGATO_METRICS_PORT",
            min=0,
            max=65000,
            help="The stage replicas' Prometheus ports count up from this, talkers first; 0 turns them off.",
        ),
    ] = 0,
    one_process: Annotated[
        bool,
        typer.Option(
            "--one-process",
            envvar="LEGATO_ONE_PROCESS",
            help="Run both stages of a GPU in one process, on a CUDA stream each.",
        ),
    ] = False,
    voices_dir: flag.VoicesDir = None,
    api_keys: flag.ApiKeys = None,
    tls_cert: flag.TlsCert = None,
    tls_key: flag.TlsKey = None,
    media_hosts: flag.MediaHosts = None,
    media_dir: flag.MediaDir = None,
    log_level: flag.LogLevel = flag.Level.INFO,
    log_text: flag.LogText = False,
    wyoming_port: flag.WyomingPort = None,
    allowed_origins: flag.AllowedOrigins = None,
    turn_log: flag.TurnLog = None,
) -> None:
    """Start the gateway and every stage replica on this host, and keep them running."""
    from legato.process.supervisor import Supervisor

    supervisor = Supervisor(_gateway_launch(context.params), metrics_port, one_process=one_process)
    signal.signal(signal.SIGHUP, lambda *_: supervisor.reload())
    with contextlib.suppress(KeyboardInterrupt), supervisor:
        raise typer.Exit(int(supervisor.wait() != 0))


def gateway(
    context: typer.Context,
    talker: Annotated[
        list[str],
        typer.Option(
            envvar="LEGATO_TALKER", help="A comma list of HOST:PORT, or NAME=HOST:PORT for one of `models`."
        ),
    ],
    code2wav: Annotated[
        list[str],
        typer.Option(envvar="LEGATO_CODE2WAV", help="Likewise. A host stands for all its addresses."),
    ],
    deploy: flag.Deploy = None,
    deploy_config: flag.DeployConfig = None,
    model: flag.Model = None,
    device: flag.Device = None,
    async_chunk: flag.AsyncChunk = None,
    stage_overrides: flag.StageOverrides = None,
    host: flag.Host = "127.0.0.1",
    grpc_port: flag.GrpcPort = 50051,
    http_port: flag.HttpPort = 8000,
    voices_dir: flag.VoicesDir = None,
    api_keys: flag.ApiKeys = None,
    tls_cert: flag.TlsCert = None,
    tls_key: flag.TlsKey = None,
    media_hosts: flag.MediaHosts = None,
    media_dir: flag.MediaDir = None,
    stage_token: flag.StageToken = None,
    stage_token_file: flag.StageTokenFile = None,
    log_level: flag.LogLevel = flag.Level.INFO,
    log_text: flag.LogText = False,
    wyoming_port: flag.WyomingPort = None,
    allowed_origins: flag.AllowedOrigins = None,
    turn_log: flag.TurnLog = None,
) -> None:
    """Start a gateway alone, in front of stages that run elsewhere."""
    talkers, code2wavs = flag.comma_list(*talker), flag.comma_list(*code2wav)
    if not talkers or not code2wavs:
        raise ConfigurationError("--talker and --code2wav each need at least one host:port")
    token = flag.stage_token(stage_token, stage_token_file)
    become(
        "gateway", _gateway_launch(context.params, talkers=talkers, code2wavs=code2wavs, stage_token=token)
    )


def _gateway_launch(flags: dict[str, Any], **wiring: Any) -> GatewayLaunch:
    """From the flags that `serve` and `gateway` share, most of which are a field of the same name."""
    fields = {field.name for field in dataclasses.fields(GatewayLaunch)}
    api_keys = [key.strip() for key in flags["api_keys"] or ()]
    if not all(api_keys):
        raise ConfigurationError("--api-key is empty; leave the flag out to turn authentication off")
    return dataclasses.replace(
        GatewayLaunch(**{name: value for name, value in flags.items() if name in fields}),
        deploy=flag.one_deploy(flags["deploy"], flags["deploy_config"]),
        api_keys=api_keys,
        allowed_media_hosts=flag.comma_list(*flags["media_hosts"] or ()),
        allowed_origins=flag.comma_list(*flags["allowed_origins"] or ()),
        allowed_media_dir=flags["media_dir"],
        **wiring,
    )


def _stage_command(stage: str, default_port: int, default_metrics_port: int) -> Callable[..., None]:
    def command(
        port: flag.Port = default_port,
        host: flag.Host = "127.0.0.1",
        device: flag.Device = None,
        metrics_port: flag.MetricsPort = default_metrics_port,
        stage_token: flag.StageToken = None,
        stage_token_file: flag.StageTokenFile = None,
        drain_timeout: flag.DrainTimeout = StageLaunch.drain_timeout_s,
        log_level: flag.LogLevel = flag.Level.INFO,
    ) -> None:
        settings = StageLaunch(
            address=join_address(host, port),
            device=device,
            metrics_host=host,
            metrics_port=metrics_port,
            stage_token=flag.stage_token(stage_token, stage_token_file),
            drain_timeout_s=drain_timeout,
            log_level=log_level,
        )
        become(stage, settings)

    command.__name__ = stage
    command.__doc__ = f"Start one {stage} replica. It is blank until a gateway configures it."
    return command


talker = _stage_command("talker", 50052, 9101)
code2wav = _stage_command("code2wav", 50053, 9102)
