"""One stored voice on disk: a zip of `voice.json` and the audio as it was uploaded. See docs/voices.md."""

import json
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter

from legato.errors import ConfigurationError

FORMAT = 2
"""The newest format that this release reads."""
SHARED = ""
"""The owner of a voice that every key may use."""
_RECORD, _AUDIO = "voice.json", "audio"


@dataclass(frozen=True)
class StoredVoice:
    name: str
    """As it was given. Look-ups ignore case."""
    created_at: int
    """Unix time."""
    owner: str = SHARED
    """The name of the API key that stored it."""
    transcript: str = ""
    description: str = ""
    consent: str = ""
    mime_type: str = ""
    duration_s: float = 0.0
    speaker_embedding: tuple[float, ...] = ()
    audio_size: int = 0
    audio_sha256: str = ""
    audio: bytes = field(default=b"", repr=False)
    """Empty in a listing, and for a voice that is only an embedding."""


_VOICE = TypeAdapter(StoredVoice)


def write_voice(file: BinaryIO, voice: StoredVoice) -> None:
    # An older gateway knows no owners. It must refuse a private voice, and may go on serving a shared one.
    record = {"format": 1 if voice.owner == SHARED else 2} | _VOICE.dump_python(voice, exclude={"audio"})
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_RECORD, json.dumps(record, ensure_ascii=False, indent=2))
        archive.writestr(_AUDIO, voice.audio)


def read_voice(path: Path, owner: str, *, with_audio: bool) -> StoredVoice | None:
    """None if there is no such file. The zip's checksums vouch for what is read."""
    try:
        with zipfile.ZipFile(path) as archive:
            record = json.loads(_member(archive, _RECORD))
            if record["format"] > FORMAT:
                raise ConfigurationError(
                    f"the voice file {path.name} has format {record['format']}, and this Legato reads up to "
                    f"{FORMAT}; upgrade Legato to use it"
                )
            voice = _VOICE.validate_python(record)
            if voice.owner != owner:
                raise ValueError("the file has been renamed from another owner's")
            return replace(voice, audio=_member(archive, _AUDIO) if with_audio else b"")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError as error:
        raise ConfigurationError(f"the voice file {path.name} cannot be read: {error.strerror}") from error
    except (zipfile.BadZipFile, OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ConfigurationError(
            f"the voice file {path.name} is damaged; replace the voice, or delete it"
        ) from error


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise zipfile.BadZipFile(f"{name} is compressed")
    return archive.read(name)
