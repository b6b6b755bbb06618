"""The flags that the commands which talk to a server have in common."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from legato import InvalidRequestError, Reference
from legato.client.requests import read_audio

Server = Annotated[str, typer.Option(envvar="LEGATO_SERVER", metavar="HOST:PORT", help="The gRPC address.")]
ApiKey = Annotated[str | None, typer.Option(envvar="LEGATO_API_KEY", help="The server's API key.")]
UseTls = Annotated[bool, typer.Option("--tls", envvar="LEGATO_TLS", help="Connect with TLS.")]
TlsCa = Annotated[
    Path | None, typer.Option(envvar="LEGATO_TLS_CA", help="Connect with TLS, trusting this PEM certificate.")
]
VoiceName = Annotated[str | None, typer.Option(help="A built-in or stored voice.")]
Language = Annotated[str | None, typer.Option(help="The text's language, such as de or pt-BR.")]
RefAudio = Annotated[Path | None, typer.Option(help="An audio file whose voice to clone.")]
RefText = Annotated[str | None, typer.Option(help="What is said in --ref-audio.")]
Instructions = Annotated[str | None, typer.Option(help="How to speak, for models that take instructions.")]
ExtraParams = Annotated[str | None, typer.Option(metavar="JSON", help="The model's own request fields.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def references(ref_audio: Path | None, ref_text: str | None) -> list[Reference]:
    if ref_audio is not None:
        return [Reference(read_audio(ref_audio, "ref_audio"), ref_text or "")]
    if ref_text:
        raise InvalidRequestError("--ref-text is the transcript of --ref-audio, which is missing")
    return []


def json_object(text: str | None, flag: str) -> dict[str, Any]:
    if text is None:
        return {}
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidRequestError(f"{flag} is not JSON: {error}") from error
    if not isinstance(value, dict):
        raise InvalidRequestError(f'{flag} must be a JSON object, such as {{"key": 1}}')
    return value
