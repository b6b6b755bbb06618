"""The plain values that the SDK takes and returns."""

import enum
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from legato.v1 import speech_pb2 as pb

Format = Literal["pcm", "wav", "mp3", "opus", "aac", "flac", "mulaw", "alaw"]
FilePath = str | os.PathLike[str]
AudioFile = bytes | FilePath
"""An audio file in any ordinary format: its contents, or its path."""


@dataclass(frozen=True)
class Reference:
    """A clip whose voice is to be cloned."""

    audio: AudioFile
    transcript: str = ""


@dataclass(frozen=True, slots=True)
class Chunk:
    """A piece of mono audio. The `data` of a stream's chunks, joined, are one file in `format`."""

    data: bytes
    format: Format
    sample_rate: int
    offset: int
    """Samples that went into the chunks before this one."""
    segment: int
    """Which sentence or clause of the text this belongs to."""
    model: str | None = None
    """The name of the model that speaks."""

    @property
    def pcm(self) -> bytes:
        """Signed 16-bit little-endian samples."""
        if self.format != "pcm":
            raise ValueError(f"this chunk holds {self.format}, not PCM: read `.data`")
        return self.data

    def __repr__(self) -> str:
        return (
            f"Chunk({len(self.data)} bytes of {self.format} at {self.sample_rate} Hz, offset={self.offset})"
        )


@dataclass(frozen=True, slots=True)
class Word:
    """One of your own words, such as `$4.75`, and when it is spoken."""

    text: str
    start_s: float
    end_s: float
    """From the start of the stream's audio."""
    text_start: int
    text_end: int
    """Its place in all the text that the stream was given."""
    estimated: bool
    """The model gives no times, so these come from the text and the audio."""


class Outcome(enum.Enum):
    """How an utterance ended, if it did not fail."""

    COMPLETE = "complete"
    CAPPED = "capped"
    """At least one segment was cut at `max_new_tokens` or at the model's own cap."""
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Result:
    """How a stream ended. One that is cancelled ends before the server reports its seed and id."""

    outcome: Outcome
    samples: int
    sample_rate: int
    """0 if no audio came."""
    first_audio_s: float | None
    """From the first text until the first chunk was read."""
    seed: int | None = None
    request_id: str | None = None
    """Names the request in the logs of all three services."""
    dropped_chars: int = 0
    """Characters that were not spoken, because they lay in a hidden block, such as `<think>`, left open."""
    model: str | None = None
    """The name of the model that spoke."""

    @property
    def capped(self) -> bool:
        return self.outcome is Outcome.CAPPED

    @property
    def duration_s(self) -> float:
        return self.samples / self.sample_rate if self.sample_rate else 0.0


@dataclass(frozen=True)
class Voice:
    """A built-in or stored voice of the server."""

    name: str
    built_in: bool
    transcript: str
    description: str
    created_at: datetime | None
    duration_s: float
    language: str = ""
    """Such as `en-GB`; empty if the voice speaks several."""
    shared: bool = False
    """It is stored, and every key may use it."""
    model: str = ""
    """The name of the model that speaks it, if a request names none."""


@dataclass(frozen=True)
class Info:
    """What a server speaks with, and what it can do."""

    version: str
    pipeline: str
    model: str
    sample_rate: int
    max_text_chars: int
    can_clone: bool
    needs_reference: bool
    takes_instructions: bool
    extra_params: tuple[str, ...]
    """The keys that a request's `extra_params` may hold."""
    models: tuple[str, ...] = ()
    """The names of all the server's models, the first one first."""


def voice_from_message(voice: pb.Voice) -> Voice:
    return Voice(
        name=voice.name,
        built_in=voice.built_in,
        transcript=voice.transcript,
        description=voice.description,
        created_at=datetime.fromtimestamp(voice.created_at, UTC) if voice.created_at else None,
        duration_s=voice.duration_s,
        language=voice.language,
        shared=voice.shared,
        model=voice.model,
    )


def info_from_message(info: pb.GetInfoResponse) -> Info:
    return Info(
        version=info.version,
        pipeline=info.pipeline,
        model=info.model,
        sample_rate=info.sample_rate,
        max_text_chars=info.max_text_chars,
        can_clone=info.can_clone,
        needs_reference=info.needs_reference,
        takes_instructions=info.takes_instructions,
        extra_params=tuple(info.extra_params),
        models=tuple(info.models),
    )
