"""`legato check`: resolves a deploy file, says what each key did, and finds what would fail later."""

import json

import typer

from legato.cli import server_options as flag
from legato.cli.client_options import AsJson


def check(
    deploy: flag.Deploy = None,
    as_json: AsJson = False,
    deploy_config: flag.DeployConfig = None,
    model: flag.Model = None,
    device: flag.Device = None,
    async_chunk: flag.AsyncChunk = None,
    stage_overrides: flag.StageOverrides = None,
) -> None:
    """Print the resolved plan and what each key did, and check its models and voices. Loads no model."""
    from legato.deploy import load_deployment
    from legato.deploy.placement import overbooked_gpus
    from legato.deploy.report import describe, render
    from legato.deploy.voice_names import check_voice_names
    from legato.deploy.weights import check_weights, doubtful_paths

    deployment = load_deployment(
        flag.one_deploy(deploy, deploy_config),
        model=model,
        device=device,
        async_chunk=async_chunk,
        stage_overrides=stage_overrides,
    )
    check_weights(deployment.plan)
    warnings = [
        *doubtful_paths(deployment.plan),
        *overbooked_gpus(deployment.plan),
        *check_voice_names(deployment),
    ]
    report = describe(deployment) | {"warnings": warnings}
    typer.echo(json.dumps(report, indent=2) if as_json else render(report))
    for warning in warnings:
        typer.echo(f"Warning: {warning}", err=True)
