"""Finds a model's files, in a folder or on the Hugging Face Hub. Needs no torch."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from legato.errors import ConfigurationError

log = logging.getLogger(__name__)

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def find_checkpoint(model: str, files: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The folder that holds `files`: paths or globs, of which each must match something.

    A hub id is served from the local cache when that is complete, so a restart needs no network. Otherwise
    only `files` and `optional` are downloaded.
    """
    folder = Path(model).expanduser()
    if not model or not folder.is_dir():
        if folder.is_file():
            raise ConfigurationError(f"the model '{model}' is a file; give the checkpoint's folder")
        if not _HUB_ID.fullmatch(model):
            raise ConfigurationError(f"the model '{model}' is neither a folder nor a hub id (owner/name)")
        folder = _from_hub(model, files, optional)
    if missing := _missing(folder, files):
        raise ConfigurationError(f"the model '{model}' lacks {', '.join(missing)}")
    return folder


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise ConfigurationError(f"{path} must hold a JSON object")
    return content


def _missing(folder: Path, files: Sequence[str]) -> list[str]:
    return [pattern for pattern in files if not _complete([p for p in folder.glob(pattern) if p.exists()])]


def _complete(matches: Sequence[Path]) -> bool:
    """An interrupted download may leave some shards of several. A shard's name says how many there are."""
    totals = (re.search(r"-of-(\d+)\.safetensors$", path.name) for path in matches)
    return len(matches) >= max((int(total[1]) for total in totals if total), default=1)


def _from_hub(model: str, files: Sequence[str], optional: Sequence[str]) -> Path:
    import huggingface_hub as hub

    patterns = [*files, *optional]
    try:
        cached = Path(hub.snapshot_download(model, allow_patterns=patterns, local_files_only=True))
    except (OSError, ValueError):
        pass  # not cached, or not all of it
    else:
        if not _missing(cached, files):
            return cached
    log.info("downloading %s", model)
    try:
        return Path(hub.snapshot_download(model, allow_patterns=patterns))
    except Exception as error:  # the hub client lets its transport's errors through, and they vary by version
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConfigurationError(
            f"the model '{model}' is not a folder here, and could not be downloaded from the Hugging Face "
            f"Hub ({reason}). Check the name, the network and HF_TOKEN, or give --model a local folder"
        ) from error
