"""Kokoro's voices. Each is a file of styles, and the first letter of its name is its language."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from legato.contract.blends import parse_blend
from legato.cpu.layers import Floats
from legato.errors import ConfigurationError
from legato.models.kokoro import VOICES
from legato.models.kokoro.frames import STYLE_CHANNELS
from legato.models.kokoro.phonemes import DIALECTS, MAX_TOKENS, Dialect
from legato.nn.checkpoint import find_checkpoint

_DEFAULT = "af_heart"
_NAME = re.compile(r"[a-z][fm]_[a-z0-9_]+")
_UNSPOKEN = {"j": "Japanese", "z": "Mandarin"}
_SHAPE = (MAX_TOKENS, 2 * STYLE_CHANNELS)


@dataclass(frozen=True)
class VoiceFiles:
    """The voices in a checkpoint's folder."""

    paths: Mapping[str, Path]
    """Of those that are served, with the default first."""
    refused: Mapping[str, str]
    """The others, each with the reason."""


@dataclass(frozen=True, eq=False)
class Speaker:
    """A voice, or a blend of several."""

    dialect: Dialect
    shares: list[tuple[Path, float]]

    def style(self, tokens: int) -> Floats:
        """`[256]`, for a passage of so many tokens without its pads."""
        return np.sum([_read_styles(path)[tokens - 1] * share for path, share in self.shares], axis=0)


class Voices:
    """Every served voice. Each is checked at the start, and read again when a passage needs its one row."""

    def __init__(self, files: VoiceFiles) -> None:
        self._paths = files.paths
        for path in self._paths.values():
            _read_styles(path)

    def speaker(self, name: str) -> Speaker:
        """`name` is empty for the default voice, or else as `Capabilities.built_in_voice` spells it."""
        blend = parse_blend(name or next(iter(self._paths)))
        return Speaker(dialect_of(blend[0][0]), [(self._paths[voice], share) for voice, share in blend])


def dialect_of(voice: str) -> Dialect:
    return DIALECTS[voice[0]]


def find_voices(folder: Path) -> VoiceFiles:
    paths = sorted(folder.glob(VOICES), key=lambda path: (path.stem != _DEFAULT, path.stem))
    named = {path.stem: path for path in paths if _NAME.fullmatch(path.stem)}
    served = {name: path for name, path in named.items() if name[0] in DIALECTS}
    if not served:
        raise ConfigurationError(
            f"{folder / 'voices'} holds no voice that Legato can speak, such as {_DEFAULT}.bin"
        )
    reason = "Legato cannot turn {} text into the phonemes that Kokoro learnt"
    refused = {
        name: reason.format(_UNSPOKEN.get(name[0], "its language's")) for name in named.keys() - served
    }
    return VoiceFiles(served, refused)


def list_voices(model: str) -> list[str]:
    """Name the voices that are served, without downloading or reading the weights."""
    return list(find_voices(find_checkpoint(model, [VOICES])).paths)


def _read_styles(path: Path) -> Floats:
    try:
        styles = np.fromfile(path, "<f4")
    except OSError as error:
        raise ConfigurationError(f"cannot read the voice {path}: {error}") from error
    if styles.size != _SHAPE[0] * _SHAPE[1] or not np.isfinite(styles).all():
        raise ConfigurationError(
            f"the voice {path} is damaged: it must hold {_SHAPE[0]} by {_SHAPE[1]} finite float32 numbers"
        )
    return styles.reshape(_SHAPE)
