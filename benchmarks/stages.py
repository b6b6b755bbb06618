"""Starts a stage's model as its service does, and drives it through the contract, in this thread."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, TypeVar

import numpy as np

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed, finite
from legato.contract.frames import Frames, Samples
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, Talker, TalkRequest
from legato.contract.voices import Voice
from legato.deploy.plan import ChunkPlan
from legato.errors import OverloadedError
from legato.models.registry import PIPELINES
from legato.stage.trials import checked

Slot = TypeVar("Slot")

TALKER_ROWS = {"cosyvoice3": 48, "indextts2": 32, "voxcpm2": 256, "ming_tts": 256, "ming_tts_moe": 256}
DECODER_ROWS = {"cosyvoice3": 8, "indextts2": 4, "voxcpm2": 16, "ming_tts": 16, "ming_tts_moe": 16}
"""The busy steps that are counted and profiled, beside those of one row."""

_SPEECH_TOKEN = 100
"""To every model that has a vocabulary, this is neither silence nor a mark."""


class DrivenTalker:
    """A talker, loaded and stepped without its service."""

    def __init__(self, settings: StageSettings) -> None:
        self.model: Talker[Any, Any] = resolve(PIPELINES[settings.pipeline].talker)(settings)
        self.rows: int = self.model.max_rows or settings.max_num_seqs
        self._seeds = count()

    def open(self, voice: Voice, text: str, **more: Any) -> Any:
        request = TalkRequest(text, voice=voice, **{"seed": next(self._seeds), **more})
        return self.model.open(self.model.prompt(request))

    def step(self, slots: Sequence[Any], frames: int = 1) -> list[Spoken]:
        """A call for each `rows` of the slots."""
        batches = (slots[start : start + self.rows] for start in range(0, len(slots), self.rows))
        return [checked(r) for batch in batches for r in self.model.step([(slot, frames) for slot in batch])]

    def speak(self, slots: Sequence[Any], frames: int) -> None:
        """Step until every slot has made this many more frames, or has finished."""
        owed = dict.fromkeys(slots, frames)
        while active := [slot for slot, left in owed.items() if left]:
            for slot, spoken in zip(
                active, self.step(active, min(owed[slot] for slot in active)), strict=True
            ):
                owed[slot] = 0 if spoken.finish else max(0, owed[slot] - len(spoken.frames))


class Segment:
    """Frames on their way through a decoder, in the chunks that the deploy file plans."""

    def __init__(self, decoder: Decoder[Any], chunks: ChunkPlan, voice: Voice, frames: Frames) -> None:
        self._decoder, self._chunks, self._frames = decoder, chunks, frames
        self.slot = decoder.open(DecodeRequest(0, voice, expected_frames=len(frames)))
        self.fed = 0
        self.audio: list[Samples] = []
        self.samples = 0
        self.finished = False

    def feed(self) -> Feed[Any]:
        spec, chunks, wanted = self._decoder.spec, self._chunks, self._decoder.wanted(self.slot)
        planned = chunks.frames if self.fed else chunks.initial_frames
        size = spec.whole_blocks(planned, wanted) if chunks.streaming else len(self._frames)
        chunk = self._frames[self.fed : self.fed + (size if wanted else 0)]
        self.fed += len(chunk)
        return Feed(self.slot, chunk, last=self.fed == len(self._frames))

    def take(self, decoded: Decoded) -> None:
        self.audio.append(decoded.samples)
        self.samples += len(decoded.samples)
        self.finished = decoded.finished


class DrivenDecoder:
    """A decoder, loaded and stepped without its service."""

    def __init__(self, settings: StageSettings, chunks: ChunkPlan) -> None:
        self.model: Decoder[Any] = resolve(PIPELINES[settings.pipeline].decoder)(settings)
        self.rows: int = self.model.max_rows or settings.max_num_seqs
        self._chunks = chunks

    def any_frames(self, seconds: float) -> Frames:
        spec = self.model.spec
        size, token = math.ceil(seconds / spec.frame_s), min(_SPEECH_TOKEN, max(spec.vocab_size - 1, 1))
        tokens = np.full((size, spec.token_width), token, np.int32)
        return Frames(tokens, np.zeros((size, spec.latent_width), np.float32))

    def open(self, voice: Voice, frames: Frames) -> Segment:
        return Segment(self.model, self._chunks, voice, frames)

    def close(self, segment: Segment) -> None:
        self.model.close(segment.slot)

    def step(self, segments: Sequence[Segment]) -> None:
        """One call, for the `rows` unfinished segments that have had least audio."""
        batch = sorted((s for s in segments if not s.finished), key=lambda s: s.samples)[: self.rows]
        for segment, result in zip(batch, self.model.decode([s.feed() for s in batch]), strict=True):
            segment.take(checked(finite(result)))

    def play(self, segments: Sequence[Segment]) -> None:
        while not all(segment.finished for segment in segments):
            self.step(segments)


@contextmanager
def filled(opener: Callable[[int], Slot], closer: Callable[[Slot], None], most: int) -> Iterator[list[Slot]]:
    """As many slots as the memory holds, up to `most`. `opener` takes a slot's number."""
    slots: list[Slot] = []
    try:
        with suppress(OverloadedError):
            while len(slots) < most:
                slots.append(opener(len(slots)))
        yield slots
    finally:
        for slot in slots:
            closer(slot)
