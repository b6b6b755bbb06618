"""Runs each stage on a pretend device of its own, and keeps what its passes launched."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.pretend import Device, Fault, Totals, pretend_cuda
from benchmarks.pretend.device import Trace
from benchmarks.pretend.stages import SENTENCE_S, PretendDecoder, PretendTalker, filled
from legato.contract.settings import StageSettings
from legato.contract.voices import Arrays, Voice
from legato.deploy.plan import Plan

_TALKER_ROWS = {"cosyvoice3": 48, "indextts2": 32}
_USUAL_TALKER_ROWS = 256
_DECODER_ROWS = {"cosyvoice3": 8, "indextts2": 1}
_USUAL_DECODER_ROWS = 16
_NEWCOMERS = 8


@dataclass
class Stage:
    rows: int = 0
    """The most in a step."""
    capacity: int = 0
    """Streams that its memory holds."""
    passes: dict[str, Trace] = field(default_factory=dict)
    first_audio: Trace = field(default_factory=Trace)
    per_audio_second: dict[int, Totals] = field(default_factory=dict)
    """What a second of one stream's audio costs, by the number of streams."""
    graphs: int = 0
    peak_bytes: int = 0
    faults: list[Fault] = field(default_factory=list)

    def note(self, device: Device) -> None:
        self.graphs, self.peak_bytes, self.faults = device.graphs, device.memory.peak, list(device.faults)


def count(plan: Plan, own_voices: bool) -> tuple[Stage, Stage]:
    """The talker, and code2wav. With `own_voices`, no two streams share a voice's caches."""
    talking, decoding = Stage(), Stage()

    def voices(arrays: Arrays) -> Callable[[int], Voice]:
        return lambda number: Voice(key=f"voice {number if own_voices else 0}", arrays=arrays)

    # code2wav needs the talker's voice, and the talker needs to know how long code2wav's frames are.
    with pretend_cuda() as talker_device:
        talker = PretendTalker(talker_device, plan.talker.settings)
        prepared = talker.prepare_voice()
    with pretend_cuda() as device:
        decoder = PretendDecoder(plan.code2wav.settings, plan.chunks)
        first_frames = _count_decoder(device, decoder, plan, voices(prepared.decoder), decoding)
    frames = math.ceil(SENTENCE_S / decoder.model.spec.frame_s)
    with pretend_cuda(talker_device):
        _count_talker(talker, plan, voices(prepared.talker), frames, first_frames, talking)

    rows = _TALKER_ROWS.get(plan.pipeline, _USUAL_TALKER_ROWS)
    if f"talker@{rows}" not in talking.passes:
        talking.passes[f"talker@{rows}"] = _wider_step(
            plan.talker.settings, rows, voices(prepared.talker), frames
        )
    return talking, decoding


def _count_talker(
    talker: PretendTalker,
    plan: Plan,
    voice: Callable[[int], Voice],
    frames: int,
    first_frames: int,
    stage: Stage,
) -> None:
    device, model = talker.device, talker.model

    def opener(number: int) -> Any:
        return talker.open(voice(number))

    with filled(opener, model.close, 1) as slots:
        talker.speak(slots, 1)
    device.ready = True
    with device.trace() as stage.first_audio, filled(opener, model.close, 1) as slots:
        talker.speak(slots, first_frames)
    with filled(opener, model.close, plan.limits.max_open_streams) as slots:
        stage.rows, stage.capacity = talker.rows, len(slots)

    for rows in (1, _NEWCOMERS):
        with device.trace() as trace, filled(opener, model.close, rows) as slots:
            talker.speak(slots, 1)
        stage.passes[f"first frame@{len(slots)}"] = trace
    most = min(stage.rows, stage.capacity)
    for rows in (1, _TALKER_ROWS.get(plan.pipeline, _USUAL_TALKER_ROWS)):
        if rows <= most:
            stage.passes[f"talker@{rows}"] = _middle_step(talker, rows, voice, frames)
    for rows in _samples(most):
        stage.per_audio_second[rows] = _steady_talking(talker, opener, rows, frames) * (1 / SENTENCE_S)
    stage.note(device)


def _middle_step(talker: PretendTalker, rows: int, voice: Callable[[int], Voice], frames: int) -> Trace:
    """A step in the middle of a sentence."""
    with filled(
        lambda number: talker.open(voice(number), max_frames=frames), talker.model.close, rows
    ) as slots:
        if len(slots) < rows:
            raise MemoryError(f"the talker holds only {len(slots)} of {rows} streams")
        talker.speak(slots, frames // 2)
        with talker.device.trace() as trace:
            talker.step(slots)
    return trace


def _wider_step(settings: StageSettings, rows: int, voice: Callable[[int], Voice], frames: int) -> Trace:
    """For a size that the profile does not reach."""
    with pretend_cuda() as device:
        wider = replace(settings, max_num_seqs=rows, auto_max_num_seqs=False)
        return _middle_step(PretendTalker(device, wider), rows, voice, frames)


def _steady_talking(talker: PretendTalker, opener: Callable[[int], Any], rows: int, frames: int) -> Totals:
    """One sentence's share, when `rows` streams of all ages share each step and newcomers replace them."""
    made: dict[Any, int] = {}
    opened, spoken_frames, totals = 0, 0, Totals()
    for step in range(2 * frames):
        with talker.device.trace() as trace:
            while len(made) < min(rows, math.ceil(rows * (step + 1) / frames)):
                made[opener(opened)], opened = 0, opened + 1
            results = talker.step(slots := list(made))
            for slot, spoken in zip(slots, results, strict=True):
                made[slot] += len(spoken.frames)
                if spoken.finish or made[slot] >= frames:
                    talker.model.close(slot)
                    del made[slot]
        if step >= frames:
            totals += trace.totals
            spoken_frames += sum(len(spoken.frames) for spoken in results)
    for slot in made:
        talker.model.close(slot)
    return totals * (frames / spoken_frames)


def _count_decoder(
    device: Device, decoder: PretendDecoder, plan: Plan, voice: Callable[[int], Voice], stage: Stage
) -> int:
    """Returns the frames that first audio waits for."""

    def opener(number: int) -> Any:
        return decoder.open(voice(number))

    with filled(opener, decoder.close, 1) as segments:
        decoder.play(segments)
    device.ready = True
    with device.trace() as stage.first_audio, filled(opener, decoder.close, 1) as [first]:
        while not first.samples:
            decoder.step([first])
    stage.passes["first chunk@1"] = stage.first_audio
    with filled(opener, decoder.close, plan.limits.max_open_streams) as segments:
        stage.rows, stage.capacity = decoder.rows, len(segments)

    most = min(stage.rows, stage.capacity)
    for rows in sorted({1, min(most, _DECODER_ROWS.get(plan.pipeline, _USUAL_DECODER_ROWS))}):
        with filled(opener, decoder.close, rows) as segments:
            stage.passes |= _middle_passes(device, decoder, segments)
    for rows in _samples(most):
        with device.trace() as trace, filled(opener, decoder.close, rows) as segments:
            decoder.play(segments)
        stage.per_audio_second[rows] = trace.totals * (1 / rows / SENTENCE_S)
    stage.note(device)
    return first.fed


def _middle_passes(device: Device, decoder: PretendDecoder, segments: Sequence[Any]) -> dict[str, Trace]:
    """The graphs that make the chunk at the middle of a sentence, each named for the module that runs it."""
    calls: deque[Trace] = deque()
    while segments[-1].samples < decoder.model.spec.sample_rate * SENTENCE_S / 2:
        heard, calls = segments[-1].samples, deque()
        while segments[-1].samples == heard:
            with device.trace() as trace:
                decoder.step(sorted(segments, key=lambda playing: playing.samples))
            calls.append(trace)
    bursts = [burst for call in calls for burst in call.bursts]
    passes = {"chunk": Trace(bursts, sum(call.round_trips for call in calls))}
    for burst in bursts:
        if burst.graph:
            passes.setdefault(burst.graph.removesuffix("_runner"), Trace([burst]))
    return {f"{name}@{len(segments)}": trace for name, trace in passes.items()}


def _samples(most: int) -> list[int]:
    """Numbers of streams to cost: a stage may be able to batch more than the card can serve."""
    return sorted({math.ceil(most / divisor) for divisor in (1, 2, 4, 8)})
