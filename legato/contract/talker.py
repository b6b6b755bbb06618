"""The interface of the talker's model: text in, frames out. `model.py` says which thread calls what."""

from __future__ import annotations

import enum
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from legato.contract.capabilities import Capabilities
from legato.contract.frames import Frames
from legato.contract.model import Model, Slot
from legato.contract.voices import PreparedVoice, Voice, VoiceSource
from legato.errors import InvalidRequestError, LegatoError

Prompt = TypeVar("Prompt")


@dataclass(frozen=True, eq=False)
class TalkRequest:
    """The request to speak one segment."""

    text: str
    seed: int
    """This segment's own, below 2**63."""
    voice: Voice = field(default_factory=Voice)
    instructions: str = ""
    speed: float = 1.0
    max_frames: int | None = None
    """The caller's cap, on top of the model's own."""
    params: Mapping[str, Any] = field(default_factory=dict)
    resume: Frames | None = None
    """The segment's frames so far, made by another replica. Steps return only those that follow."""
    stream_seed: int = 0
    """The whole request's seed, for choices that must hold from one segment to the next."""
    language: str = ""
    """The language that the caller stated, such as `de` or `pt-BR`; empty if none."""
    verbatim: bool = False
    """The model's own front end must not rewrite the text either."""


class Finish(enum.Enum):
    """Why a segment ended: the model stopped by itself, or it reached a cap on its frames."""

    STOPPED = "stopped"
    CAPPED = "capped"


@dataclass(frozen=True)
class TextTiming:
    """The frames in which a part of the segment's text, usually a word, is spoken."""

    text_start: int
    text_end: int
    start_frame: int
    end_frame: int
    """From the start of the segment."""


@dataclass(frozen=True, eq=False)
class Spoken:
    """One slot's output from a step of the talker."""

    frames: Frames
    """May be empty, as after one slice of a long prefill."""
    finish: Finish | None = None
    timings: tuple[TextTiming, ...] = ()
    """From a model that knows them: the whole segment's, in order, with its first frames."""


class Talker(Model[Slot], Generic[Prompt, Slot]):
    """The model that the talker service runs. It turns many segments' text into frames, in batched steps."""

    capabilities: Capabilities
    autoregressive = False
    """Each frame takes a pass of the model, so a step takes as many passes as its longest row has frames."""

    def prepare_voice(self, source: VoiceSource) -> PreparedVoice:
        raise InvalidRequestError("this model cannot clone voices", param="ref_audio")

    @abstractmethod
    def prompt(self, request: TalkRequest) -> Prompt:
        """Check, normalise and tokenise."""

    @abstractmethod
    def open(self, prompt: Prompt) -> Slot:
        """Reserve memory. The arithmetic, prefill included, belongs in `step`."""

    @abstractmethod
    def step(self, work: Sequence[tuple[Slot, int]]) -> Sequence[Spoken | LegatoError]:
        """Advance each slot, most urgent first, by at most its number of frames, which is at least 1."""
