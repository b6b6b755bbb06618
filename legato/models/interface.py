"""The contract between the stage services and a model.

A stage calls a model from two kinds of thread. `prepare_voice` and `prompt` run on worker threads, may be
slow, and must leave alone whatever a step uses. Everything else runs on the model's one thread, where a call
holds up every other stream: keep it short, and return early with work left over rather than run long.

A *slot* is the model's state for one segment (about a sentence) of one stream. A slot appears at most once
in a step, and may sit out any number of steps. Its output depends on its request alone, never on its
neighbours or on how its work was sliced.

Raise `InvalidRequestError` for a request that the model cannot serve, and `OverloadedError` from `open` when
memory is short. A step reports one slot's failure by returning the error in that slot's place.
"""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from legato.errors import InvalidRequestError, LegatoError

Samples = NDArray[np.float32]
Arrays = Mapping[str, NDArray[Any]]
Prompt = TypeVar("Prompt")
Slot = TypeVar("Slot")


@dataclass(frozen=True, eq=False)
class Frames:
    """Rows of talker output. A model that has only one kind gives the other a width of zero."""

    tokens: NDArray[np.int32]  # [frames, token_width]
    latents: NDArray[np.float32]  # [frames, latent_width]

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: slice) -> Frames:
        return Frames(self.tokens[rows], self.latents[rows])

    @staticmethod
    def of_tokens(tokens: NDArray[np.int32]) -> Frames:
        return Frames(tokens, np.empty((len(tokens), 0), np.float32))

    @staticmethod
    def of_latents(latents: NDArray[np.float32]) -> Frames:
        return Frames(np.empty((len(latents), 0), np.int32), latents)

    @staticmethod
    def join(parts: Sequence[Frames]) -> Frames:
        if len(parts) == 1:
            return parts[0]
        return Frames(np.concatenate([p.tokens for p in parts]), np.concatenate([p.latents for p in parts]))


@dataclass(frozen=True)
class FrameSpec:
    """How a decoder turns frames into audio."""

    token_width: int
    latent_width: int
    sample_rate: int
    samples_per_frame: float
    """Whole, unless `reach` is None."""
    lookahead: int
    """Frames that the decoder must see beyond the audio that it releases."""
    reach: int | None
    """Frames of left context from which a fresh slot continues exactly, lookahead included: a slot opened
    `reach` frames before a chunk gives the same samples as the old one from where that one stopped.
    None means the whole segment."""
    alignment: int = 1
    """The decoder works in blocks of this many frames: part of one releases nothing, or costs as much."""
    vocab_size: int = 0
    """Tokens lie below this. The stage refuses others, so that a bad chunk cannot fail a whole step."""

    @property
    def frame_s(self) -> float:
        return self.samples_per_frame / self.sample_rate

    def whole_blocks(self, frames: int, wanted: int) -> int:
        """The most frames, up to `frames`, that end on a block's edge, if the next edge is `wanted` away.
        Never fewer than that."""
        return wanted + max(0, frames - wanted) // self.alignment * self.alignment

    def no_frames(self) -> Frames:
        return Frames(np.empty((0, self.token_width), np.int32), np.empty((0, self.latent_width), np.float32))


@dataclass(frozen=True)
class Capabilities:
    """What a talker accepts. The gateway refuses anything else by name."""

    max_segment_chars: int
    """Longest segment, in Latin characters. A CJK character counts as three."""
    voices: tuple[str, ...] = ()
    """Built-in voices."""
    open_voice_names: bool = False
    """The model knows names that it cannot list, so any name is passed on."""
    max_speaker_clips: int = 0
    """0 if the model cannot clone; above 1 if it speaks dialogues."""
    needs_reference: bool = False
    speaker_embedding_width: int = 0
    instructions: bool = False
    native_speed: bool = False
    """If not, the gateway stretches the audio and `speed` reaches the talker as 1."""
    params: tuple[str, ...] = ()
    """Keys of `extra_params` that the talker reads."""
    audio_params: tuple[str, ...] = ()
    """Keys of `extra_params` that hold audio. Each reaches `prepare_voice` as a clip with that role."""
    tags: tuple[str, ...] = ()
    """Markup of the model's own, such as `[breath]`, that text clean-up must leave."""
    language: str = ""
    """The one language that the model speaks, such as `en`; empty if it speaks several."""
    segment_gap_s: float = 0.0
    """Silence that the model's makers put between segments."""
    invents_voice: bool = False
    """Given no voice, the model makes up another for each segment, so the gateway makes few cuts."""


@dataclass(frozen=True, eq=False)
class Clip:
    samples: Samples  # [samples], mono, at the rate that the file had
    sample_rate: int
    transcript: str = ""
    role: str = "speaker"


@dataclass(frozen=True, eq=False)
class VoiceSource:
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


@dataclass(frozen=True, eq=False)
class TalkRequest:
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


@dataclass(frozen=True, eq=False)
class DecodeRequest:
    seed: int
    """The same as the talker's."""
    voice: Voice = field(default_factory=Voice)
    first_frame: int = 0
    """Where in the segment the first frame to be fed lies. Above 0 only if the spec has a `reach`; the
    slot's samples then start at `first_frame * samples_per_frame`, and the stage drops the inexact head."""
    expected_frames: int = 0
    """An estimate from the text, for reserving memory. The segment may be longer."""


class Finish(enum.Enum):
    STOPPED = "stopped"
    CAPPED = "capped"


@dataclass(frozen=True, eq=False)
class Spoken:
    frames: Frames
    """May be empty, as after one slice of a long prefill."""
    finish: Finish | None = None


@dataclass(frozen=True, eq=False)
class Feed(Generic[Slot]):
    slot: Slot
    frames: Frames
    """Those that follow the ones already fed. Any number, zero included."""
    last: bool = False
    """No frames will follow. Repeated, with no frames, until the slot has finished."""


@dataclass(frozen=True, eq=False)
class Decoded:
    samples: Samples  # [samples] in -1..1: those that follow the ones already returned, and are final
    finished: bool = False


@dataclass(frozen=True)
class MemoryUse:
    """Of per-stream state; weights are not counted."""

    used_bytes: int = 0
    limit_bytes: int = 0


class Model(ABC, Generic[Slot]):
    """What a talker and a decoder have in common."""

    @abstractmethod
    def close(self, slot: Slot) -> None:
        """Free a slot, finished or not. Called once for each."""

    def memory(self) -> MemoryUse:
        return MemoryUse()

    def shutdown(self) -> None:
        """Stop threads and processes that the model started."""


class Talker(Model[Slot], Generic[Prompt, Slot]):
    capabilities: Capabilities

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
        """Advance each slot by at most its number of frames, which is at least 1."""


class Decoder(Model[Slot]):
    spec: FrameSpec

    @abstractmethod
    def open(self, request: DecodeRequest) -> Slot:
        """Reserve memory. The arithmetic belongs in `decode`."""

    @abstractmethod
    def wanted(self, slot: Slot) -> int:
        """The fewest further frames that are worth decoding, because they complete a block.

        0 means that the slot has work to do without any: a voice prompt to run, or a long job cut into
        slices. The stage then calls `decode` again, with or without frames.
        """

    @abstractmethod
    def decode(self, work: Sequence[Feed[Slot]]) -> Sequence[Decoded | LegatoError]:
        """Take in every frame given, and return the audio that is ready."""
