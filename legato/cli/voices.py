"""`legato voices`: a running server's voice store."""

import dataclasses
import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from legato import Client
from legato.cli import client_options as flags
from legato.cli.tables import print_table
from legato.client.endpoint import DEFAULT_ADDRESS

app = typer.Typer(help="List, add and delete the voices of a running server.", no_args_is_help=True)


@app.command("list")
def list_voices(
    server: flags.Server = DEFAULT_ADDRESS,
    as_json: flags.AsJson = False,
    api_key: flags.ApiKey = None,
    tls: flags.UseTls = False,
    tls_ca: flags.TlsCa = None,
) -> None:
    """List the built-in voices, the shared ones, and those of your key."""
    with Client(server, api_key=api_key, tls=tls_ca or tls) as client:
        voices = client.voices()
    if as_json:
        typer.echo(json.dumps([dataclasses.asdict(v) for v in voices], indent=2, default=datetime.isoformat))
    elif not voices:
        typer.echo("This server has no voices yet. Store one with `legato voices add`.")
    else:
        rows = [
            [
                voice.name,
                "built in" if voice.built_in else "shared" if voice.shared else "private",
                voice.language,
                "" if voice.built_in else f"{voice.duration_s:.1f} s",
                voice.description,
            ]
            for voice in voices
        ]
        headings = ["Voice", "Kind", "Language", "Clip", "Description"]
        if len({voice.model for voice in voices}) > 1:
            headings.append("Model")
            rows = [[*row, voice.model] for row, voice in zip(rows, voices, strict=True)]
        print_table(headings, rows)


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="What requests will call the voice.")],
    audio: Annotated[Path, typer.Argument(help="A clip of the speaker, in any ordinary format.")],
    transcript: Annotated[
        str, typer.Option("--transcript", "--ref-text", help="What is said in the clip.")
    ] = "",
    description: Annotated[str, typer.Option(help="Shown in the list of voices.")] = "",
    consent: Annotated[str, typer.Option(help="Your record of the speaker's consent, such as an id.")] = "",
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a voice of this name.")] = False,
    shared: Annotated[
        bool, typer.Option("--shared", help="Store it for every key. Needs an admin key.")
    ] = False,
    server: flags.Server = DEFAULT_ADDRESS,
    api_key: flags.ApiKey = None,
    tls: flags.UseTls = False,
    tls_ca: flags.TlsCa = None,
) -> None:
    """Store a voice to clone."""
    with Client(server, api_key=api_key, tls=tls_ca or tls) as client:
        voice = client.add_voice(
            name,
            audio,
            transcript=transcript,
            description=description,
            consent=consent,
            replace=replace,
            shared=shared,
        )
    typer.echo(f"Stored '{voice.name}' ({voice.duration_s:.1f} s)")


@app.command()
def delete(
    name: Annotated[str, typer.Argument(help="A stored voice.")],
    server: flags.Server = DEFAULT_ADDRESS,
    api_key: flags.ApiKey = None,
    tls: flags.UseTls = False,
    tls_ca: flags.TlsCa = None,
) -> None:
    """Delete a stored voice. Streams that are using it finish."""
    with Client(server, api_key=api_key, tls=tls_ca or tls) as client:
        client.delete_voice(name)
    typer.echo(f"Deleted '{name}'")
