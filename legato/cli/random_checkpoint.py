"""`legato random-checkpoint`: random weights in a model's official file layout."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from legato.contract.pipeline import resolve
from legato.errors import ConfigurationError


def random_checkpoint(
    pipeline: Annotated[str, typer.Argument(help="A pipeline other than Piper, such as cosyvoice3.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    full: Annotated[
        bool, typer.Option("--full", help="The real model's size, for capacity planning.")
    ] = False,
) -> None:
    """Write a checkpoint of random weights. It runs like the real one, and makes noise."""
    from legato.models.registry import PIPELINES, find_pipeline

    writer = find_pipeline(pipeline).random_checkpoint
    if writer is None:
        choices = ", ".join(name for name, other in PIPELINES.items() if other.random_checkpoint)
        raise ConfigurationError(f"'{pipeline}' has no random checkpoint; choose from {choices}")
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise ConfigurationError(f"{folder} exists and is not an empty folder; nothing was written")
        write = resolve(writer)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            write(folder, full)
        except BaseException:
            _empty(folder)  # half a checkpoint would only block the next attempt
            raise
    except OSError as error:
        raise ConfigurationError(f"cannot write {folder}: {error.strerror or error}") from error
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    typer.echo(f"Wrote {size / 1e6:,.0f} MB. Serve it with: legato serve {pipeline} --model {folder}")


def _empty(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
