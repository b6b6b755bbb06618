"""Runs each stage on a pretend device of its own, and keeps what its passes launched."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.pretend import Device, Fault, Totals, pretend_cuda
from benchmarks.pretend.device import Trace
from benchmarks.reference_clip import reference_clip
from benchmarks.stages import DECODER_ROWS, TALKER_ROWS, DrivenDecoder, DrivenTalker, Segment, filled
from legato.contract.frames import Frames
from legato.contract.talker import TalkRequest
from legato.contract.voices import Arrays, Voice, VoiceSource
from legato.deploy.plan import Plan
from legato.errors import ConfigurationError

SENTENCE_S = 8.0
VOICE_S = 5.0
# Random checkpoints make a token of each letter, so these have about as many as 8 s and 5 s of English.
_TEXT = "A fox jumps over a lazy dog."
_TRANSCRIPT = "This is a voice."
_NEWCOMERS = 8

Opener = Callable[[int], Any]


@dataclass
class Stage:
    """What was counted of one stage: its passes, its rows and its capacity."""

    device: Device
    rows: int
    """The most in a step."""
    share: float
    """Of the device's memory."""
    capacity: int = 0
    """The segments that its memory holds."""
    passes: dict[str, Trace] = field(default_factory=dict)
    first_audio: Trace = field(default_factory=Trace)
    per_audio_second: dict[int, Totals] = field(default_factory=dict)
    """What a second of one listener's audio costs, by the rows of a step."""

    @property
    def faults(self) -> list[Fault]:
        return list(self.device.faults)


def count(plan: Plan, own_voices: bool) -> tuple[Stage, Stage]:
    """The talker, and code2wav. With `own_voices`, no two listeners share a voice's caches."""

    def voice(arrays: Arrays, number: int) -> Voice:
        return Voice(key=f"voice {number if own_voices else 0}", arrays=arrays)

    # code2wav needs the talker's voice, and the talker needs to know how long code2wav's frames are.
    with pretend_cuda() as device:
        talker = DrivenTalker(plan.talker.settings)
        prepared = talker.model.prepare_voice(VoiceSource([reference_clip(VOICE_S, _TRANSCRIPT)]))
        talking = Stage(device, talker.rows, plan.talker.settings.memory_fraction)
    with pretend_cuda() as device:
        decoder = DrivenDecoder(plan.code2wav.settings, plan.chunks)
        decoding = Stage(device, decoder.rows, plan.code2wav.settings.memory_fraction)
        sentence = decoder.any_frames(SENTENCE_S)
        first_frames = _count_decoder(
            decoding, decoder, lambda number: decoder.open(voice(prepared.decoder, number), sentence), plan
        )

    def talk(driven: DrivenTalker) -> _Talking:
        return _Talking(driven, lambda number: voice(prepared.talker, number), sentence)

    with pretend_cuda(talking.device):
        _count_talker(talking, talk(talker), plan, first_frames)
    rows = TALKER_ROWS[plan.pipeline]
    if rows > talker.rows:  # a size that the deploy file does not reach
        with pretend_cuda() as device:
            wider = DrivenTalker(replace(plan.talker.settings, max_num_seqs=rows, auto_max_num_seqs=False))
            talking.passes[f"talker@{rows}"] = talk(wider).middle_step(device, rows)
    return talking, decoding


@dataclass(frozen=True)
class _Talking:
    talker: DrivenTalker
    voice: Callable[[int], Voice]
    sentence: Frames

    def streams(self, rows: int, **more: Any) -> AbstractContextManager[list[Any]]:
        talker = self.talker
        return filled(lambda number: talker.open(self.voice(number), _TEXT, **more), talker.model.close, rows)

    def copies(self, rows: int, **more: Any) -> AbstractContextManager[list[Any]]:
        """Of one request, which is quicker."""
        model = self.talker.model
        prompt = model.prompt(TalkRequest(_TEXT, 0, self.voice(0), **more))
        return filled(lambda _: model.open(prompt), model.close, rows)

    def half_spoken(self, rows: int) -> AbstractContextManager[list[Any]]:
        frames = len(self.sentence)
        return self.copies(rows, resume=self.sentence[: frames // 2], max_frames=frames)

    def middle_step(self, device: Device, rows: int) -> Trace:
        with self.half_spoken(rows) as slots:
            if len(slots) < rows:
                raise ConfigurationError(f"the talker's memory holds {len(slots)} streams, not {rows}")
            self.talker.speak(slots, 1)
            with device.trace() as trace:
                self.talker.step(slots)
        return trace

    def first_frame(self, device: Device, rows: int) -> tuple[Trace, Totals]:
        """All that newcomers take to their first frame, and how much more that is than a plain step."""
        with device.trace() as whole, self.streams(rows) as slots:
            self.talker.speak(slots, 1)
        with self.streams(rows) as slots:
            self.talker.speak(slots, 1)
            with device.trace() as step:
                self.talker.step(slots)
        return whole, whole.totals + step.totals * -1


def _count_talker(stage: Stage, talking: _Talking, plan: Plan, first_frames: int) -> None:
    device, frames = stage.device, len(talking.sentence)
    talking.first_frame(device, 1)
    device.ready = True
    with device.trace() as stage.first_audio, talking.streams(1) as slots:
        talking.talker.speak(slots, first_frames)
    with talking.half_spoken(plan.limits.max_open_streams) as slots:
        stage.capacity = len(slots)

    for rows in (1, _NEWCOMERS):
        stage.passes[f"first frame@{rows}"], _ = talking.first_frame(device, rows)
    for rows in (1, TALKER_ROWS[plan.pipeline]):
        if rows <= stage.rows:
            stage.passes[f"talker@{rows}"] = talking.middle_step(device, rows)
    for rows in _samples(min(stage.rows, stage.capacity)):
        # Of listeners of all ages, this many end in each step, and their successors share a prefill.
        newcomers = max(1, round(rows / frames))
        _, prefill = talking.first_frame(device, newcomers)
        step = stage.passes.get(f"talker@{rows}") or talking.middle_step(device, rows)
        sentence = step.totals * (frames / rows) + prefill * (1 / newcomers)
        stage.per_audio_second[rows] = sentence * (1 / SENTENCE_S)


def _count_decoder(stage: Stage, decoder: DrivenDecoder, opener: Opener, plan: Plan) -> int:
    """Returns the frames that first audio waits for."""
    device = stage.device
    with filled(opener, decoder.close, 1) as segments:
        decoder.play(segments)
    device.ready = True
    with device.trace() as stage.first_audio, filled(opener, decoder.close, 1) as [first]:
        while not first.samples:
            decoder.step([first])
    stage.passes["first chunk@1"] = stage.first_audio
    with filled(opener, decoder.close, plan.limits.max_open_streams) as segments:
        stage.capacity = len(segments)

    most = min(stage.rows, stage.capacity)
    for rows in sorted({1, min(most, DECODER_ROWS[plan.pipeline])}):
        with filled(opener, decoder.close, rows) as segments:
            stage.passes |= _middle_chunk(device, decoder, segments)
    for rows in _samples(most):
        with device.trace() as trace, filled(opener, decoder.close, rows) as segments:
            decoder.play(segments)
        stage.per_audio_second[rows] = trace.totals * (1 / rows / SENTENCE_S)
    return int(first.fed)


def _middle_chunk(device: Device, decoder: DrivenDecoder, segments: Sequence[Segment]) -> dict[str, Trace]:
    """The chunk at the middle of a sentence, and its graphs, each named for the module that runs it."""
    passes, last = dict[str, Trace](), segments[-1]
    while last.samples < decoder.model.spec.sample_rate * SENTENCE_S / 2:
        heard = last.samples
        with device.trace() as passes["chunk"]:
            while last.samples == heard:
                decoder.step(segments)
    for burst in passes["chunk"].bursts:
        if burst.graph:
            passes.setdefault(burst.graph.removesuffix("_runner"), Trace([burst]))
    return {f"{name}@{len(segments)}": trace for name, trace in passes.items()}


def _samples(most: int) -> list[int]:
    """Rows to cost a step at: a stage may be able to batch more listeners than the card can serve."""
    return sorted({1, *(math.ceil(most / divisor) for divisor in (1, 4, 16))})
