"""Saves a stream: with a true header, and whole or not at all."""

import itertools
import os
import secrets
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from legato.client.requests import Options
from legato.client.values import Chunk, FilePath, Format, Outcome, Result
from legato.errors import InvalidRequestError

_BY_EXTENSION: dict[str, Format] = {
    ".wav": "wav",
    ".mp3": "mp3",
    ".opus": "opus",
    ".ogg": "opus",
    ".aac": "aac",
    ".flac": "flac",
    ".pcm": "pcm",
    ".raw": "pcm",
    ".mulaw": "mulaw",
    ".ulaw": "mulaw",
    ".alaw": "alaw",
}
_WAV_CODECS = {"pcm": (1, 2), "alaw": (6, 1), "mulaw": (7, 1)}
"""Bare samples that a WAV file can hold: their format tag, and bytes a sample."""
_MAX_WAV_BYTES = 0xFFFFFFFF
_FLAC_LENGTH_AT = 18
"""The low 36 bits of the 8 bytes here count a FLAC file's samples."""


def format_of(path: FilePath) -> Format:
    """The format that a file's extension stands for."""
    format = _BY_EXTENSION.get(Path(path).suffix.lower())
    if format is None:
        raise InvalidRequestError(
            f"cannot tell the audio format of '{path}': end its name in one of {', '.join(_BY_EXTENSION)}"
        )
    return format


def options_for_file(path: FilePath, options: Options) -> Options:
    filled = options.copy()
    filled["format"] = options.get("format") or format_of(path)
    filled["whole_file"] = options.get("whole_file") is not False
    return filled


class AudioWriter:
    """Writes beside the target, which `finish` then replaces. Leaving the block without it leaves nothing.

    With `keeps_partial` it leaves any audio so far in `partial`, a new file such as `speech.partial.wav`.
    """

    def __init__(self, path: FilePath, format: Format, *, keeps_partial: bool = False) -> None:
        self._keeps_partial = keeps_partial
        self.has_audio = False
        self._name = os.fspath(path)
        self._format = format
        named = _BY_EXTENSION.get(Path(path).suffix.lower(), format)
        self._needs_header = named == "wav" and format in _WAV_CODECS
        self._is_wav = self._needs_header or format == "wav"
        if named != format and not self._needs_header:
            raise InvalidRequestError(f"cannot save {format} audio as '{path}': ask for format='{named}'")
        with self._reporting():
            self._target = Path(os.path.realpath(path))  # write through a link, as `open` would
            if self._target.exists() and not self._target.is_file():
                raise InvalidRequestError(f"cannot write {path}: it is not a regular file")
            hidden = self._target.with_name(f".legato-{secrets.token_hex(6)}.part")
            self.partial = _unused_partial_name(self._target) if keeps_partial else hidden
            self._file = self.partial.open("xb+")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        keeps = self._keeps_partial and self.has_audio
        with suppress(OSError, ValueError), self._file:  # a full disk fails again here
            if keeps and self._is_wav and not self._file.closed:
                self._set_wav_length()
        if not keeps:
            self.partial.unlink(missing_ok=True)

    def write(self, chunk: Chunk) -> None:
        with self._reporting():
            if self._needs_header and self._file.tell() == 0:
                self._file.write(_wav_header(chunk))
            self._file.write(chunk.data)
            self.has_audio = True

    def finish(self, result: Result) -> None:
        if result.outcome is Outcome.CANCELLED or not self.has_audio:
            return
        with self._reporting():
            if self._is_wav:
                self._set_wav_length()
            elif self._format == "flac":
                self._set_flac_length(result.samples)
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            self.partial.replace(self._target)

    def _set_wav_length(self) -> None:
        end = self._file.tell()
        self._file.write(bytes(end % 2))  # RIFF pads to an even size
        self._file.seek(0)
        start = self._file.read(512).index(b"data") + 8
        for position, size in ((4, end + end % 2 - 8), (start - 4, end - start)):
            self._file.seek(position)
            self._file.write(struct.pack("<I", min(size, _MAX_WAV_BYTES)))

    def _set_flac_length(self, samples: int) -> None:
        self._file.seek(_FLAC_LENGTH_AT)
        (packed,) = struct.unpack(">Q", self._file.read(8))
        self._file.seek(_FLAC_LENGTH_AT)
        self._file.write(struct.pack(">Q", packed >> 36 << 36 | samples))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InvalidRequestError(f"cannot write {self._name}: {error.strerror}") from error


def _unused_partial_name(target: Path) -> Path:
    labels = ("partial" if number == 1 else f"partial-{number}" for number in itertools.count(1))
    names = (target.with_stem(f"{target.stem}.{label}") for label in labels)
    return next(name for name in names if not os.path.lexists(name))


def _wav_header(first: Chunk) -> bytes:
    tag, width = _WAV_CODECS[first.format]
    layout = struct.pack("<HHIIHH", tag, 1, first.sample_rate, first.sample_rate * width, width, width * 8)
    return b"RIFF\0\0\0\0WAVEfmt " + struct.pack("<I", len(layout)) + layout + b"data\0\0\0\0"
