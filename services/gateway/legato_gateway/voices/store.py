"""Uploaded voices, a file each, in a directory that several gateways may share.

A file only ever appears by a rename, so readers take no lock and see a voice either
whole or not at all. Writers take turns under a lock that dies with its process.

Each owner has its own names and its own room. Who may act for an owner is decided in `library.py`.
"""

import contextlib
import hashlib
import logging
import math
import os
import re
import time
import unicodedata
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from legato.errors import AlreadyExistsError, ConfigurationError, InvalidRequestError, UnavailableError
from legato_gateway.voices.file import SHARED, StoredVoice, read_voice, write_voice

log = logging.getLogger(__name__)

MAX_NAME_CHARS = 100
MAX_FIELD_CHARS = 10_000
LOCK_TIMEOUT_S = 10.0
_JOINERS = re.compile("[\u200c\u200d\u180e]")  # part of the spelling in Persian, Indic scripts and Mongolian
_SUFFIX, _PARTIAL_SUFFIX, _DELETED_SUFFIX = ".voice", ".partial", ".deleted"
_PRIVATE_PREFIX = "key."


def fold_name(name: str) -> str:
    """Two names with the same result are one voice."""
    return unicodedata.normalize("NFC", name.casefold())


def check_voice_name(name: str) -> None:
    visible = _JOINERS.sub("", name)
    if not visible.strip(". "):
        fault = "must hold more than spaces and dots"
    elif len(name) > MAX_NAME_CHARS:
        fault = f"must be at most {MAX_NAME_CHARS} characters"
    elif "/" in name or "\\" in name or not visible.isprintable():
        fault = "cannot hold a slash, a backslash or a control character"
    elif visible != visible.strip():
        fault = "cannot start or end with a space"
    else:
        return
    raise InvalidRequestError(f"a voice's name {fault}", param="name")


class VoiceStore:
    """Every method blocks on the disk. Names are compared without case."""

    def __init__(self, directory: str | os.PathLike[str], max_voices: int) -> None:
        self._directory = Path(directory)
        self.max_voices = max_voices
        self._reported: set[str] = set()
        # Tidying is for the next writer if the volume is read-only, or busy now.
        with contextlib.suppress(ConfigurationError, UnavailableError):
            if self._files(_PARTIAL_SUFFIX):
                with self._writing(timeout_s=0):
                    pass

    def add(
        self,
        name: str,
        *,
        owner: str = SHARED,
        replace: bool = False,
        audio: bytes = b"",
        speaker_embedding: Sequence[float] = (),
        duration_s: float = 0.0,
        **texts: str,
    ) -> StoredVoice:
        """The voice is on the disk when this returns. `texts` are `StoredVoice`'s, such as `transcript`."""
        check_voice_name(name)
        _check_fields(texts)
        embedding = tuple(map(float, speaker_embedding))
        if not audio and not embedding:
            raise InvalidRequestError("a voice needs audio or a speaker embedding", param="audio")
        if not all(map(math.isfinite, embedding)):
            raise InvalidRequestError("a speaker embedding holds finite numbers", param="speaker_embedding")
        voice = StoredVoice(
            name=name,
            created_at=int(time.time()),
            owner=owner,
            duration_s=duration_s,
            speaker_embedding=embedding,
            audio_size=len(audio),
            audio_sha256=hashlib.sha256(audio).hexdigest(),
            audio=audio,
            **texts,
        )
        with self._writing(LOCK_TIMEOUT_S):
            if not replace:
                self.check_free(name, owner=owner)
            if not self.has(name, owner=owner) and len(self._files_of(owner)) >= self.max_voices:
                whose = "the voice store is" if owner == SHARED else "this key's part of the voice store is"
                raise InvalidRequestError(
                    f"{whose} full: max_voices is {self.max_voices}; delete a voice first"
                )
            self._publish(voice, self._path(name, owner))
        return voice

    def has(self, name: str, *, owner: str = SHARED) -> bool:
        return self.version(name, owner=owner) is not None

    def version(self, name: str, *, owner: str = SHARED) -> str | None:
        """A text that changes whenever the voice does, or None if there is none. It reads no file."""
        path = self._path(name, owner)
        try:
            # On NFS, opening a file fetches its attributes afresh, where `stat` may answer from a cache.
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            if os.access(path, os.F_OK):
                return f"{path.name} cannot be opened"  # reading it will say why
            raise self._unusable(error) from error
        try:
            found = os.fstat(descriptor)
        finally:
            os.close(descriptor)
        return f"{path.name} {found.st_ino} {found.st_size} {found.st_ctime_ns}"

    def was_deleted(self, name: str, *, owner: str = SHARED) -> bool:
        """Whether `delete` has left its mark for this name."""
        return os.access(self._path(name, owner).with_suffix(_DELETED_SUFFIX), os.F_OK)

    def check_free(self, name: str, *, owner: str = SHARED) -> None:
        if self.has(name, owner=owner):
            raise AlreadyExistsError(
                f"a voice is already called {name!r}, ignoring case; choose another name, or set `replace`",
                param="name",
            )

    def get(self, name: str, *, owner: str = SHARED) -> StoredVoice | None:
        return read_voice(self._path(name, owner), owner, with_audio=True)

    def delete(self, name: str, *, owner: str = SHARED, leave_mark: bool = False) -> bool:
        """Return whether there was such a voice. A file that cannot be read is deleted too."""
        try:
            if leave_mark:
                self._path(name, owner).with_suffix(_DELETED_SUFFIX).touch()
            self._path(name, owner).unlink()
            self._sync_directory()
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise self._unusable(error) from error
        return True

    def _path(self, name: str, owner: str) -> Path:
        return self._directory / f"{_prefix(owner)}{_stem(fold_name(name))}{_SUFFIX}"

    def _files_of(self, owner: str) -> list[Path]:
        files = self._files(_SUFFIX)
        if owner == SHARED:
            return [path for path in files if not path.name.startswith(_PRIVATE_PREFIX)]
        prefix = _prefix(owner)
        return [path for path in files if path.name.startswith(prefix)]

    def _files(self, suffix: str) -> list[Path]:
        try:
            return [path for path in self._directory.iterdir() if path.suffix == suffix]
        except FileNotFoundError:
            return []
        except OSError as error:
            raise self._unusable(error) from error

    @contextlib.contextmanager
    def _writing(self, timeout_s: float) -> Iterator[None]:
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._directory / ".lock", timeout=timeout_s):
                # With the lock in hand, any partial file is that of a writer who died.
                for partial in self._files(_PARTIAL_SUFFIX):
                    partial.unlink(missing_ok=True)
                yield
        except filelock.Timeout as error:
            raise UnavailableError("another gateway is holding the voice store", retry_after_s=1) from error
        except OSError as error:
            raise self._unusable(error) from error

    def _publish(self, voice: StoredVoice, path: Path) -> None:
        partial = self._directory / f".{uuid.uuid4().hex}{_PARTIAL_SUFFIX}"
        try:
            with partial.open("wb") as file:
                write_voice(file, voice)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        self._sync_directory()

    def _sync_directory(self) -> None:
        if os.name == "posix":
            descriptor = os.open(self._directory, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _unusable(self, error: OSError) -> ConfigurationError:
        return ConfigurationError(
            f"cannot use the voice directory {self._directory}: {error.strerror}; see --voices-dir"
        )

    # Last, because from here on it hides the built-in `list` from annotations.
    def list(self, *, owner: str = SHARED) -> list[StoredVoice]:
        """By name, without audio. A file that cannot be read is logged once and left out."""
        voices = []
        for path in self._files_of(owner):
            try:
                voices.append(read_voice(path, owner, with_audio=False))
            except ConfigurationError as error:
                if error.message not in self._reported:
                    self._reported.add(error.message)
                    log.warning("%s (in %s)", error.message, self._directory)
        return sorted(filter(None, voices), key=lambda voice: voice.name.casefold())


def _prefix(owner: str) -> str:
    """A stem has no dot, so no voice's name leads to a private file, at an older gateway either."""
    return "" if owner == SHARED else f"{_PRIVATE_PREFIX}{_stem(owner)}."


def _stem(text: str) -> str:
    """It is made of letters, digits and a hash, so no name can point outside the directory."""
    label = re.sub(r"[^a-z0-9]+", "_", text)[:40]
    return f"{label}-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:32]}"


def _check_fields(fields: dict[str, str]) -> None:
    for field, text in fields.items():
        if len(text) > MAX_FIELD_CHARS:
            raise InvalidRequestError(
                f"{field} is over the limit of {MAX_FIELD_CHARS:,} characters", param=field
            )
        if re.search(r"[\ud800-\udfff]", text):
            raise InvalidRequestError(f"{field} is not valid Unicode", param=field)
