"""`legato check`: resolves a deploy file and says what each key did."""

import json
from typing import Annotated

import typer

from legato.errors import ConfigurationError


def check(
    deploy: Annotated[
        str | None, typer.Argument(envvar="LEGATO_DEPLOY", help="A deploy file, or a bundled profile's name.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    deploy_config: Annotated[
        str | None, typer.Option(envvar="LEGATO_DEPLOY_CONFIG", help="vLLM-Omni's spelling of DEPLOY.")
    ] = None,
    model: Annotated[str | None, typer.Option(envvar="LEGATO_MODEL", help="A hub id or a folder.")] = None,
    device: Annotated[
        str | None, typer.Option(envvar="LEGATO_DEVICE", help="Overrides every stage: cpu or cuda:N.")
    ] = None,
    async_chunk: Annotated[
        bool | None,
        typer.Option(
            "--async-chunk/--no-async-chunk", envvar="LEGATO_ASYNC_CHUNK", help="Stream within segments."
        ),
    ] = None,
    stage_overrides: Annotated[
        str | None, typer.Option(envvar="LEGATO_STAGE_OVERRIDES", help="JSON: stage id to keys.")
    ] = None,
) -> None:
    """Print the resolved plan and what each key did. Loads no model."""
    from legato.deploy import load_deployment
    from legato.deploy.report import describe, render

    if deploy and deploy_config and deploy != deploy_config:
        raise ConfigurationError("DEPLOY and --deploy-config name different files; give one of them")
    deployment = load_deployment(
        deploy or deploy_config,
        model=model,
        device=device,
        async_chunk=async_chunk,
        stage_overrides=stage_overrides,
    )
    report = describe(deployment)
    typer.echo(json.dumps(report, indent=2) if as_json else render(report))
