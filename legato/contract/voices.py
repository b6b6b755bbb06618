"""A voice on its way from reference audio to each stage's conditioning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from legato.contract.frames import Samples

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Clip:
    """A decoded reference recording."""

    samples: Samples  # [samples], mono, at the rate that the file had
    sample_rate: int
    transcript: str = ""
    role: str = "speaker"


@dataclass(frozen=True, eq=False)
class VoiceSource:
    """What a client gave to clone a voice from: recordings, an embedding or both."""

    clips: Sequence[Clip] = ()
    speaker_embedding: NDArray[np.float32] | None = None  # [speaker_embedding_width]


@dataclass(frozen=True, eq=False)
class PreparedVoice:
    """Conditioning for each stage. Plain arrays, because it travels between replicas."""

    talker: Arrays
    decoder: Arrays


@dataclass(frozen=True, eq=False)
class Voice:
    """A request's voice, as one stage sees it."""

    name: str = ""
    """A built-in voice; empty for the default, and for a prepared one."""
    key: str = ""
    """Identifies `arrays`: a model may cache what it derives from them under it, within a bound."""
    arrays: Arrays = field(default_factory=dict)
