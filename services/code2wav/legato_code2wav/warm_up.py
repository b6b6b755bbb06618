"""Warming a decoder up on a talker's frames, and timing it alone and batched."""

import math
import time
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from legato.contract.decoder import Decoder, DecodeRequest, Feed, finite
from legato.contract.frames import Frames
from legato.contract.voices import Voice
from legato.errors import InvalidRequestError, SynthesisError
from legato.stage.trials import TRIAL_TIME_S, WARM_UP_VOICE_KEY, checked, open_slots, trial_rows
from legato.streaming.costs import SLICE_S, Costs, Trial
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

_TRIAL_AUDIO_S = 2.0
_MOST_REPEATS = 5
_USUAL_SEGMENT_S = 4.0


def time_decoder(decoder: Decoder[Any], sample: pb.Sample, max_rows: int) -> Costs:
    said = wire.unpack_frames(sample.frames, decoder.spec)
    if not len(said):
        raise SynthesisError("the warm-up sample has no frames")
    length = math.ceil(_TRIAL_AUDIO_S / decoder.spec.frame_s)
    frames = Frames.join([said] * math.ceil(length / len(said)))[:length]
    arrays = wire.unpack_arrays(sample.voice)
    request = DecodeRequest(0, Voice(key=WARM_UP_VOICE_KEY if arrays else "", arrays=arrays), 0, length)

    try:
        _trial(decoder, request, frames, 1)  # the first run pays for allocations and for the voice
    except InvalidRequestError:  # the smallest caches hold only half of that
        frames = frames[: length // 2]
        request = replace(request, expected_frames=len(frames))
    if decoder.spec.whole_segments:
        # Its steps are slices of the work, and most release nothing, so they show no fixed cost.
        trial = _trial(decoder, request, frames, trial_rows(max_rows))
        return Costs(0.0, trial.step_s / trial.audio_s, max_rows=max_rows, block_s=_USUAL_SEGMENT_S)
    block_s = decoder.spec.alignment * decoder.spec.frame_s
    # Long blocks leave a trial only a step or two, too few to tell the fixed cost from noise.
    repeats = _MOST_REPEATS if block_s > SLICE_S else 1
    solo = _median_trial(decoder, request, frames, 1, repeats)
    batch = _median_trial(decoder, request, frames, trial_rows(max_rows), repeats)
    return replace(Costs.fit(solo, batch, segment_s=_TRIAL_AUDIO_S, max_rows=max_rows), block_s=block_s)


def _median_trial(
    decoder: Decoder[Any], request: DecodeRequest, frames: Frames, rows: int, repeats: int
) -> Trial:
    stop_at = time.perf_counter() + 3 * TRIAL_TIME_S
    trials = [_trial(decoder, request, frames, rows)]
    while len(trials) < repeats and time.perf_counter() < stop_at:
        trials.append(_trial(decoder, request, frames, rows))
    return sorted(trials, key=lambda trial: trial.step_s / trial.audio_s)[len(trials) // 2]


def _trial(decoder: Decoder[Any], request: DecodeRequest, frames: Frames, rows: int) -> Trial:
    piece = round(SLICE_S / decoder.spec.frame_s)
    with ExitStack() as stack:
        slots = open_slots(stack, decoder, lambda: decoder.open(request), rows)
        began, fed, steps, samples = time.perf_counter(), 0, 0, 0
        active = slots
        while active and not (samples and time.perf_counter() - began > TRIAL_TIME_S):
            wanted = decoder.wanted(active[0])
            new = frames[fed : fed + (decoder.spec.whole_blocks(piece, wanted) if wanted else 0)]
            fed += len(new)
            feeds = [Feed(slot, new, fed == len(frames)) for slot in active]
            results = [checked(finite(result)) for result in decoder.decode(feeds)]
            steps += 1
            samples += sum(len(result.samples) for result in results)
            active = [slot for slot, result in zip(active, results, strict=True) if not result.finished]
        took_s = time.perf_counter() - began
    if not samples:
        raise SynthesisError("the decoder made no audio")
    return Trial(len(slots), 0.0, took_s / steps, samples / decoder.spec.sample_rate / steps)
