"""`legato read`: prints the segments that a model would be handed."""

import dataclasses
import enum
import json
from pathlib import Path
from typing import Annotated

import typer

from legato.cli import client_options as flags
from legato.cli.text_input import choose_text, dropped_warning, read_stdin
from legato.contract.capabilities import Capabilities
from legato.contract.pipeline import resolve
from legato.errors import ConfigurationError, InvalidRequestError


class Split(enum.StrEnum):
    AUTO = "auto"
    SENTENCE = "sentence"
    CLAUSE = "clause"
    NONE = "none"


def read(
    text: Annotated[str | None, typer.Argument(help="What to read. `-` is standard input.")] = None,
    file: Annotated[Path | None, typer.Option(help="A text file to read, in place of TEXT.")] = None,
    deploy: Annotated[str | None, typer.Option(help="A deploy file, or a bundled profile's name.")] = None,
    model: Annotated[str | None, typer.Option(help="A hub id or a folder.")] = None,
    voice: flags.VoiceName = None,
    language: flags.Language = None,
    split: Annotated[Split, typer.Option(help="Where text is cut.")] = Split.AUTO,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Cut the text, but do not rewrite it.")
    ] = False,
    instructions: flags.Instructions = None,
    extra_params: flags.ExtraParams = None,
    as_json: flags.AsJson = False,
) -> None:
    """Print the segments that a model would be handed, one on each line. Loads no model."""
    text = choose_text(text, file)
    text = "".join(read_stdin()) if text is None else text
    options = {"instructions": instructions or "", **flags.json_object(extra_params, "--extra-params")}
    capabilities, lexicon = _reading_of(deploy, model, voice or "")

    from legato.text import Reader
    from legato.text.language import Language

    own, stated = (Language.parse(tag).code for tag in (capabilities.language, language or ""))
    if own and stated and own != stated:
        raise InvalidRequestError(f"this model's only language is {capabilities.language!r}")
    reader = Reader(
        capabilities,
        split="none" if split is Split.AUTO and capabilities.invents_voice else split.value,
        verbatim=verbatim,
        language=language or "",
        lexicon=lexicon,
        options=options,
    )
    reader.push(text)
    reader.end()
    segments = iter(reader.pop, None)
    if as_json:
        described = [dataclasses.asdict(segment) | {"ending": segment.ending.value} for segment in segments]
        report = {"segments": described, "dropped_chars": reader.total_dropped_chars}
        typer.echo(json.dumps(report, indent=2))
    for segment in segments:
        if segment.text:
            typer.echo(segment.text.encode())  # UTF-8 whatever the locale, as the input is
    if reader.total_dropped_chars:
        typer.echo(dropped_warning(reader.total_dropped_chars), err=True)


def _reading_of(deploy: str | None, model: str | None, voice: str) -> tuple[Capabilities, dict[str, str]]:
    """What bears on reading for this voice, and the deployment's lexicon."""
    from legato.deploy import load_plan
    from legato.deploy.weights import check_paths
    from legato.models.registry import find_pipeline

    plan = load_plan(deploy, model=model)
    check_paths(plan)
    pipeline, settings = find_pipeline(plan.pipeline), plan.talker.settings
    if pipeline.reading is None:
        raise ConfigurationError(f"{pipeline.name} does not say how its text is read until it is loaded")
    voice = plan.voice_aliases.get(voice.lower(), voice) or plan.default_voice
    further = {name.casefold(): each.model for name, each in plan.voices.items()}.get(voice.casefold())
    capabilities = resolve(pipeline.reading)(dataclasses.replace(settings, model=further or settings.model))
    if voice and pipeline.voices_are_models and not further and not capabilities.built_in_voice(voice):
        raise InvalidRequestError(f"this deployment has no voice '{voice}'")
    invents_voice = capabilities.invents_voice and not voice
    return dataclasses.replace(capabilities.for_voice(voice), invents_voice=invents_voice), plan.lexicon
