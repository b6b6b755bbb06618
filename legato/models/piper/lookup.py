"""Finds a Piper voice's two files, on disk or on the hub. Imports nothing that a bare install lacks."""

import re
from pathlib import Path

from legato.errors import ConfigurationError
from legato.nn.checkpoint import find_checkpoint, find_in_catalogue, is_hub_id

DEFAULT_VOICE = "en_US-ljspeech-medium"
_CATALOGUE = "rhasspy/piper-voices"
_VOICE_NAME = re.compile(
    r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<name>[^/]+)-(?P<quality>x_low|low|medium|high)"
)


def find_files(model: str) -> tuple[Path, Path]:
    """Return the voice's .onnx file and its description, downloading them if need be.

    `model` is an .onnx file, a folder or hub repository that holds one, or a name in Piper's catalogue.
    """
    check_model(model)
    if Path(model).expanduser().exists():
        voice = _on_disk(model)
    elif entry := _catalogue_entry(model):
        catalogue, file = entry
        voice = _from_catalogue(model, catalogue, file, f"{file}.json")
    else:
        voice = _only_voice(find_checkpoint(model, ["*.onnx", "*.json"]), model)
    return voice, _description(voice)


def find_description(model: str) -> tuple[Path, Path]:
    """Return the same as `find_files`, but download no .onnx file, so that one may not exist yet."""
    if Path(model).expanduser().exists():
        return find_files(model)
    if entry := _catalogue_entry(model):
        catalogue, file = entry
        description = _from_catalogue(model, catalogue, f"{file}.json")
        return description.with_suffix(""), description
    raise ConfigurationError(f"the voices of '{model}' are not known until it is downloaded")


def check_model(model: str) -> None:
    """Raise if `model` cannot be a Piper voice, as far as can be told without the network."""
    if Path(model).expanduser().exists():
        _description(_on_disk(model))
    elif not _catalogue_entry(model) and (model.endswith(".onnx") or not is_hub_id(model)):
        raise ConfigurationError(
            f"the model '{model}' is not a file, a folder, a hub id (owner/name) or the name of a Piper "
            f"voice, such as {DEFAULT_VOICE}"
        )


def _on_disk(model: str) -> Path:
    path = Path(model).expanduser()
    return _only_voice(path, model) if path.is_dir() else path


def _catalogue_entry(model: str) -> tuple[str, str] | None:
    """The catalogue's hub id, with the revision that `model` asks for, and the voice's path in it."""
    name, at, revision = model.partition("@")
    match = _VOICE_NAME.fullmatch(DEFAULT_VOICE if name.lower() == _CATALOGUE else name)
    if match is None:
        return None
    folder = "{language}/{locale}/{name}/{quality}".format_map(match.groupdict())
    return f"{_CATALOGUE}{at}{revision}", f"{folder}/{match[0]}.onnx"


def _from_catalogue(model: str, catalogue: str, *files: str) -> Path:
    """Return the first of `files`."""
    try:
        return find_in_catalogue(catalogue, files) / files[0]
    except ConfigurationError as error:
        raise ConfigurationError(f"cannot get the Piper voice '{model}': {error.message}") from error


def _only_voice(folder: Path, model: str) -> Path:
    voices = sorted(folder.glob("*.onnx"))
    if not voices:
        raise ConfigurationError(f"the model '{model}' holds no Piper voice (an .onnx file)")
    if len(voices) > 1:
        names = ", ".join(voice.name for voice in voices)
        raise ConfigurationError(f"{folder} holds several voices ({names}); give --model one of the files")
    return voices[0]


def _description(voice: Path) -> Path:
    # Voices that are published on their own often call the description config.json.
    candidates = (voice.with_name(f"{voice.name}.json"), voice.with_name("config.json"))
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise ConfigurationError(f"the voice {voice} needs {candidates[0].name} beside it")
