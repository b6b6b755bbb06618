"""Warming a talker up, and timing it alone and batched."""

import statistics
import time
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from legato.contract.frames import Frames, FrameSpec
from legato.contract.talker import Talker, TalkRequest
from legato.contract.voices import Clip, PreparedVoice, Voice, VoiceSource
from legato.errors import SynthesisError
from legato.stage.trials import TRIAL_TIME_S, WARM_UP_VOICE_KEY, checked, open_slots, trial_rows
from legato.streaming.costs import SLICE_S, Costs, Trial
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

_TEXT = "This sentence is spoken once at the start and nobody hears it."
_TEXT_S = 4.0


def time_talker(talker: Talker[Any, Any], spec: FrameSpec, max_rows: int) -> tuple[Costs, pb.Sample]:
    prepared, voice = PreparedVoice({}, {}), Voice()
    if talker.capabilities.needs_reference:
        prepared = talker.prepare_voice(VoiceSource([_buzz()]))
        voice = Voice(key=WARM_UP_VOICE_KEY, arrays=prepared.talker)
    request = TalkRequest(_TEXT, seed=0, voice=voice)
    asked = 1 if talker.autoregressive else max(2, round(SLICE_S / spec.frame_s))

    _trial(talker, spec, request, 1, asked)  # the first run pays for allocations
    solo, steps = _trial(talker, spec, request, 1, asked)
    batch, _ = _trial(talker, spec, request, trial_rows(max_rows), asked)
    costs = Costs.fit(solo, batch, segment_s=_TEXT_S, max_rows=max_rows)
    if (most := statistics.median_high(map(len, steps))) < asked or talker.autoregressive:
        costs = replace(costs, quantum_s=most * spec.frame_s, autoregressive=talker.autoregressive)
    return costs, pb.Sample(
        frames=wire.pack_frames(Frames.join(steps)), voice=wire.pack_arrays(prepared.decoder)
    )


def _trial(
    talker: Talker[Any, Any], spec: FrameSpec, request: TalkRequest, rows: int, asked: int
) -> tuple[Trial, list[Frames]]:
    """Also returns one row's frames, step by step."""
    with ExitStack() as stack:
        prompts = [talker.prompt(request) for _ in range(rows)]  # in service, these hold up no step
        began = time.perf_counter()
        slots = open_slots(stack, talker, lambda: talker.open(prompts.pop()), rows)
        start_s, times, steps = 0.0, list[float](), list[Frames]()
        finished = False
        while not finished:
            before = time.perf_counter()
            results = [checked(result) for result in talker.step([(slot, asked) for slot in slots])]
            now = time.perf_counter()
            if all(len(result.frames) for result in results):
                start_s = start_s or now - began
                times.append(now - before)
                steps.append(results[0].frames)
            enough = sum(times) > TRIAL_TIME_S or sum(map(len, steps)) * spec.frame_s > _TEXT_S
            finished = any(result.finish for result in results) or (enough and len(steps) > 2)
    if not steps:
        raise SynthesisError("the talker said nothing")
    # Means, because a talker may make many frames in one step and hand them out over the next.
    audio_s = statistics.fmean(map(len, steps[1:] or steps)) * spec.frame_s * len(slots)
    return Trial(len(slots), start_s, statistics.fmean(times[1:] or times), audio_s), steps


def _buzz(rate: int = 24_000, length_s: int = 3) -> Clip:
    """A stand-in for a voice: a gliding tone with harmonics, in four bursts a second."""
    t = np.arange(rate * length_s) / rate
    phase = 2 * np.pi * (140 * t + 3 * np.sin(2 * np.pi * t))
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 20))
    return Clip((0.15 * tone * np.sin(4 * np.pi * t) ** 2).astype(np.float32), rate, "This is a voice.")
