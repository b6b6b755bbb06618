"""Finds a model's files, in a folder or on the Hugging Face Hub. Needs no torch."""

import contextlib
import json
import logging
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from legato.errors import ConfigurationError

log = logging.getLogger(__name__)

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")


def find_checkpoint(model: str, files: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The folder that holds `files`: paths or globs, of which each must match something.

    A hub id, `owner/name` or `owner/name@revision`, is served from the local cache when that is complete and
    sound, so a restart needs no network. Otherwise only `files` and `optional` are downloaded.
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

    from legato.nn.hub_cache import is_damaged

    repository, _, revision = model.partition("@")
    patterns = [*files, *optional]
    snapshot = partial(hub.snapshot_download, repository, revision=revision or None, allow_patterns=patterns)
    folder = None
    with contextlib.suppress(OSError, ValueError):  # not cached, or not all of it
        folder = Path(snapshot(local_files_only=True))
    if folder is None or _missing(folder, files):
        log.info("downloading %s", model)
        with _downloading(f"the model '{model}' is not a folder here", "give --model a local folder"):
            folder = Path(snapshot())
    for file in {file for pattern in patterns for file in folder.glob(pattern) if file.is_file()}:
        if is_damaged(file):
            fault = f"{file} does not match the hub's hash"
            log.warning("%s; fetching it again", fault)
            with _downloading(fault, "put a sound copy there"):
                name = file.relative_to(folder).as_posix()
                hub.hf_hub_download(repository, name, revision=folder.name, force_download=True)
            if is_damaged(file):
                raise ConfigurationError(f"{fault}, even when fetched again. Check the disk and any proxy")
    return folder


@contextlib.contextmanager
def _downloading(why: str, otherwise: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client lets its transport's errors through, and they vary by version
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConfigurationError(
            f"{why}, and could not be downloaded from the Hugging Face Hub ({reason}). "
            f"Check the name, the network and HF_TOKEN, or {otherwise}"
        ) from error
