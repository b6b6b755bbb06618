"""The interface of code2wav's model: frames in, audio out. `model.py` says which thread calls what."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from legato.contract.frames import Frames, FrameSpec, Samples
from legato.contract.model import Model, Slot
from legato.contract.voices import Voice
from legato.errors import LegatoError, SynthesisError


@dataclass(frozen=True, eq=False)
class DecodeRequest:
    """The request to open a slot for one segment."""

    seed: int
    """The same as the talker's."""
    voice: Voice = field(default_factory=Voice)
    first_frame: int = 0
    """Where in the segment the first frame to be fed lies. Above 0 only if the spec has a `reach`; the
    slot's samples then start at `first_frame * samples_per_frame`, and the stage drops the inexact head."""
    expected_frames: int = 0
    """An estimate from the text, for refusing early a segment that could not fit. It may be longer."""
    continues: bool = False
    """A later segment of a turn that has sounded. The turn's last slot was closed just now: do not refuse."""


@dataclass(frozen=True, eq=False)
class Feed(Generic[Slot]):
    """One slot's input to a step of the decoder."""

    slot: Slot
    frames: Frames
    """Those that follow the ones already fed. Any number, zero included."""
    last: bool = False
    """No frames will follow. Repeated, with no frames, until the slot has finished."""


@dataclass(frozen=True, eq=False)
class Decoded:
    """One slot's output from a step of the decoder."""

    samples: Samples  # [samples]
    """Those that follow the ones already returned. Code2wav clips them to -1..1."""
    finished: bool = False


def finite(result: Decoded | LegatoError) -> Decoded | LegatoError:
    """Turns a result whose samples overflowed into an error, so that no decoder needs its own check."""
    if isinstance(result, Decoded) and not np.isfinite(result.samples).all():
        return SynthesisError("code2wav made samples that are not finite; a wider dtype may help")
    return result


class Decoder(Model[Slot]):
    """The model that code2wav runs. It turns many segments' frames into audio, in batched steps."""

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
        """Take in every frame given, and return the audio that is ready. The most urgent slot comes first."""
