"""Starts a stage's model as its service does, and drives it through the contract."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from benchmarks.pretend.device import Device
from benchmarks.reference_clip import reference_clip
from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import Frames, FrameSpec
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, Talker, TalkRequest
from legato.contract.voices import PreparedVoice, Voice, VoiceSource
from legato.deploy.plan import ChunkPlan, Plan, StagePlan
from legato.errors import OverloadedError
from legato.models.registry import PIPELINES
from legato.stage.trials import checked

# Random checkpoints make a token of each letter, so these have as many as 8 s and 5 s of English have.
TEXT = "A fox jumps over a lazy dog."
TRANSCRIPT = "This is a voice."
SENTENCE_S = 8.0


def pretend_plan(plan: Plan, kernels: str) -> Plan:
    """Both stages on `plan.model`, with the native engine and these kernels."""

    def pretend(stage: StagePlan) -> StagePlan:
        options = dict(stage.settings.options)
        if "emo_text_model" in PIPELINES[plan.pipeline].options:
            options["emo_text_model"] = False  # transformers loads it, and only from real weights
        settings = replace(
            stage.settings, model=plan.model, engine="native", kernels=kernels, options=options
        )
        return replace(stage, settings=settings)

    return replace(plan, talker=pretend(plan.talker), code2wav=pretend(plan.code2wav))


class PretendTalker:
    def __init__(self, device: Device, settings: StageSettings) -> None:
        self.device = device
        self.model: Talker[Any, Any] = resolve(PIPELINES[settings.pipeline].talker)(settings)
        self.rows: int = self.model.max_rows or settings.max_num_seqs
        self._seeds = count()

    def prepare_voice(self, seconds: float = 5.0) -> PreparedVoice:
        with self.device.off_the_stream_path():
            return self.model.prepare_voice(VoiceSource([reference_clip(seconds, TRANSCRIPT)]))

    def open(self, voice: Voice, text: str = TEXT, **more: Any) -> Any:
        return self.model.open(self.model.prompt(TalkRequest(text, next(self._seeds), voice, **more)))

    def step(self, slots: Sequence[Any]) -> list[Spoken]:
        """One frame for each slot that has finished its prefill."""
        batches = (slots[start : start + self.rows] for start in range(0, len(slots), self.rows))
        return [checked(r) for batch in batches for r in self.model.step([(slot, 1) for slot in batch])]

    def speak(self, slots: Sequence[Any], frames: int) -> None:
        """Step until every slot has made this many more frames, or has finished."""
        owed = dict.fromkeys(slots, frames)
        while active := [slot for slot, left in owed.items() if left]:
            for slot, spoken in zip(active, self.step(active), strict=True):
                owed[slot] = 0 if spoken.finish else max(0, owed[slot] - len(spoken.frames))


class Playing:
    """A segment on its way through a decoder, in the chunks that the deploy file plans."""

    def __init__(self, decoder: Decoder[Any], chunks: ChunkPlan, voice: Voice, frames: int) -> None:
        self._decoder, self._chunks, self._frames = decoder, chunks, frames
        self.slot = decoder.open(DecodeRequest(0, voice, expected_frames=frames))
        self.fed = 0
        self.samples = 0
        self.finished = False

    def feed(self) -> Feed[Any]:
        spec, chunks, wanted = self._decoder.spec, self._chunks, self._decoder.wanted(self.slot)
        planned = chunks.frames if self.fed else chunks.initial_frames
        size = spec.whole_blocks(planned, wanted) if chunks.streaming else self._frames
        size = min(size if wanted else 0, self._frames - self.fed)
        self.fed += size
        return Feed(self.slot, any_frames(spec, size), last=self.fed == self._frames)

    def take(self, decoded: Decoded) -> None:
        self.samples += len(decoded.samples)
        self.finished = decoded.finished


class PretendDecoder:
    def __init__(self, settings: StageSettings, chunks: ChunkPlan) -> None:
        self.model: Decoder[Any] = resolve(PIPELINES[settings.pipeline].decoder)(settings)
        self.rows: int = self.model.max_rows or settings.max_num_seqs
        self._chunks = chunks

    def open(self, voice: Voice, seconds: float = SENTENCE_S) -> Playing:
        return Playing(self.model, self._chunks, voice, math.ceil(seconds / self.model.spec.frame_s))

    def close(self, playing: Playing) -> None:
        self.model.close(playing.slot)

    def step(self, segments: Sequence[Playing]) -> None:
        """One call, for the first `rows` of those that have not finished."""
        batch = [playing for playing in segments if not playing.finished][: self.rows]
        for playing, result in zip(batch, self.model.decode([p.feed() for p in batch]), strict=True):
            playing.take(checked(result))

    def play(self, segments: Sequence[Playing]) -> None:
        """Those that have had least audio go first."""
        while not all(playing.finished for playing in segments):
            self.step(sorted(segments, key=lambda playing: playing.samples))


@contextmanager
def filled(opener: Any, closer: Any, most: int) -> Iterator[list[Any]]:
    """As many slots as the memory holds, up to `most`. `opener` takes a slot's number."""
    slots = []
    try:
        try:
            while len(slots) < most:
                slots.append(opener(len(slots)))
        except OverloadedError:
            pass
        yield slots
    finally:
        for slot in slots:
            closer(slot)


def any_frames(spec: FrameSpec, size: int) -> Frames:
    """Token 100 is speech to every model that has a vocabulary."""
    tokens = np.full((size, spec.token_width), min(100, max(spec.vocab_size - 1, 1)), np.int32)
    return Frames(tokens, np.zeros((size, spec.latent_width), np.float32))
