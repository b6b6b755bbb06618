"""Finds a model's files, in a folder or on the Hugging Face Hub. Needs no torch."""

import contextlib
import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from legato.contract.pipeline import Lookalike
from legato.errors import ConfigurationError

log = logging.getLogger(__name__)

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")

Config = TypeVar("Config", bound=BaseModel)
Glob = Callable[[str], Sequence[str]]
"""Gives the names of a checkpoint's files that match a pattern."""


def is_hub_id(model: str) -> bool:
    """A file or folder of the same name wins over the hub."""
    return bool(_HUB_ID.fullmatch(model)) and not Path(model).exists()


def find_checkpoint(
    model: str, files: Sequence[str], optional: Sequence[str] = (), *, lookalikes: Sequence[Lookalike] = ()
) -> Path:
    """Return the folder that holds `files`: paths or globs, of which each must match something.

    A hub id, `owner/name` or `owner/name@revision`, is served from the local cache when that is complete and
    sound, so a restart needs no network. Otherwise only `files` and `optional` are downloaded, and nothing
    is if the hub's listing shows the wrong model.
    """
    folder = Path(model).expanduser()
    if is_hub_id(model):
        cached = _cached(model, files, optional)
        if cached is None and (listing := _list_on_hub(model)):
            _check_files(model, listing, files, lookalikes)
        folder = _mended(model, cached or _download(model, [*files, *optional]), [*files, *optional])
    elif folder.is_file():
        raise ConfigurationError(f"the model '{model}' is a file; give the checkpoint's folder")
    elif not model or not folder.is_dir():
        raise ConfigurationError(f"the model '{model}' is neither a folder nor a hub id (owner/name)")
    _check_files(model, _list_folder(folder), files, lookalikes)
    return folder


def find_in_catalogue(catalogue: str, files: Sequence[str]) -> Path:
    """Return the folder that holds `files` of a hub repository with many independent models.

    Each model is cached under the commit that was newest when it was fetched, so any commit will do unless
    `catalogue` names a revision.
    """
    from legato.nn.hub_cache import cached_commits

    commits = [] if "@" in catalogue else cached_commits(catalogue)
    candidates = (_cached(model, files) for model in (catalogue, *(f"{catalogue}@{c}" for c in commits)))
    folder = next(filter(None, candidates), None) or _download(catalogue, files)
    _check_files(catalogue, _list_folder(folder), files)
    return _mended(catalogue, folder, files)


def missing_files(folder: Path, files: Sequence[str]) -> list[str]:
    return _missing(_list_folder(folder), files)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise ConfigurationError(f"{path} must hold a JSON object")
    return content


def read_config(kind: type[Config], path: Path, model_name: str) -> Config:
    """Read a checkpoint's JSON or YAML configuration into `kind`. An error names the key at fault."""
    try:
        content = read_json(path) if path.suffix == ".json" else yaml.safe_load(path.read_bytes())
        return kind.model_validate(content)
    except (OSError, yaml.YAMLError) as error:
        raise ConfigurationError(f"cannot read {path}: {error}") from error
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "top level"
        raise ConfigurationError(
            f"{path} is not a config of {model_name} that Legato can run: {key}: {fault['msg']}"
        ) from error


def _list_folder(folder: Path) -> Glob:
    return lambda pattern: [path.name for path in folder.glob(pattern) if path.exists()]


def _list_on_hub(model: str) -> Glob | None:
    import huggingface_hub as hub

    repository, _, revision = model.partition("@")
    try:
        siblings = hub.HfApi().model_info(repository, revision=revision or None).siblings
    except Exception:  # the download that follows fails in the same way, and says why
        return None
    paths = [PurePosixPath("/", sibling.rfilename) for sibling in siblings or ()]
    return (lambda pattern: [path.name for path in paths if path.match(f"/{pattern}")]) if paths else None


def _check_files(model: str, glob: Glob, files: Sequence[str], lookalikes: Sequence[Lookalike] = ()) -> None:
    for lookalike in lookalikes:
        if any(map(glob, lookalike.files)):
            raise lookalike.refusal(model)
    if missing := _missing(glob, files):
        raise ConfigurationError(f"the model '{model}' lacks {', '.join(missing)}")


def _missing(glob: Glob, files: Sequence[str]) -> list[str]:
    return [pattern for pattern in files if not _complete(glob(pattern))]


def _complete(names: Sequence[str]) -> bool:
    """An interrupted download may leave some shards of several. A shard's name says how many there are."""
    totals = (re.search(r"-of-(\d+)\.safetensors$", name) for name in names)
    return len(names) >= max((int(total[1]) for total in totals if total), default=1)


def _snapshot(model: str, patterns: Sequence[str], *, local_files_only: bool) -> Path:
    import huggingface_hub as hub

    repository, _, revision = model.partition("@")
    return Path(
        hub.snapshot_download(
            repository,
            revision=revision or None,
            allow_patterns=list(patterns),
            local_files_only=local_files_only,
        )
    )


def _cached(model: str, files: Sequence[str], optional: Sequence[str] = ()) -> Path | None:
    try:
        folder = _snapshot(model, [*files, *optional], local_files_only=True)
    except (OSError, ValueError):  # not cached, or not all of it
        return None
    return None if missing_files(folder, files) else folder


def _download(model: str, patterns: Sequence[str]) -> Path:
    log.info("downloading %s", model)
    with _downloading(f"the model '{model}' is not a folder here", "give --model a local folder"):
        return _snapshot(model, patterns, local_files_only=False)


def _mended(model: str, folder: Path, patterns: Sequence[str]) -> Path:
    """Return a snapshot's folder, once every file that differs from the hub's hash has been fetched again."""
    import huggingface_hub as hub

    from legato.nn.hub_cache import is_damaged

    repository = model.partition("@")[0]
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
            f"Check the name, the revision, the network and HF_TOKEN, or {otherwise}"
        ) from error
