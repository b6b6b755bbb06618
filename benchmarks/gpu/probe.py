"""Loads both stages with one setting of `kernels`, profiles their steps, and saves what they made.

It runs in a process of its own, so that the device is empty again afterwards. Given the arrays of an earlier
probe, it takes that one's voice and frames, so that the two can be compared step by step.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch.profiler import ProfilerActivity, profile

from benchmarks.reference_clip import reference_clip
from benchmarks.stages import DECODER_ROWS, TALKER_ROWS, DrivenDecoder, DrivenTalker, filled
from legato.contract.frames import Frames
from legato.contract.voices import Voice, VoiceSource
from legato.deploy import load_plan
from legato.deploy.plan import StagePlan

_TEXT = "The quick brown fox jumps over the lazy dog, then trots home to rest by the warm fire."
_MOST_FRAMES = 64
_COMPARED_STEPS = 8
_PROFILED_STEPS = 4
_LISTED_KERNELS = 15
_FEW_ROWS = 2


def profiled(step: Callable[[], object], steps: int, on_gpu: bool) -> dict[str, Any]:
    """Of one step: its time by the clock, and where the device spent its own."""
    step()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    wall_ms = 1000 * (time.perf_counter() - began) / steps
    with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as profiler:
        for _ in range(steps):
            step()
    times = [
        (event.self_device_time_total if on_gpu else event.self_cpu_time_total, event.count, event.key)
        for event in profiler.key_averages()
    ]
    kernels = [
        {"name": name[:100], "calls": calls / steps, "ms": us / 1000 / steps}
        for us, calls, name in sorted(times, reverse=True)
        if us
    ]
    return {
        "wall_ms": wall_ms,
        "device_ms": sum(kernel["ms"] for kernel in kernels),
        "launches": sum(kernel["calls"] for kernel in kernels),
        "kernels": kernels[:_LISTED_KERNELS],
    }


def speak(talker: DrivenTalker, voice: Voice, frames: int, resume: Frames | None = None) -> list[Frames]:
    with filled(lambda _: talker.open(voice, _TEXT, seed=0, resume=resume), talker.model.close, 1) as slots:
        parts, finish = list[Frames](), None
        while sum(map(len, parts)) < frames and not finish:
            [spoken] = talker.step(slots)
            parts, finish = [*parts, spoken.frames], spoken.finish
    return parts


def probe_talker(talker: DrivenTalker, arrays: dict[str, Any], on_gpu: bool) -> dict[str, Any]:
    if not arrays:
        prepared = talker.model.prepare_voice(VoiceSource([reference_clip()]))
        arrays |= {f"talker/{name}": array for name, array in prepared.talker.items()}
        arrays |= {f"code2wav/{name}": array for name, array in prepared.decoder.items()}
    voice = _voice(arrays, "talker/")
    if "tokens" not in arrays:
        said = Frames.join(speak(talker, voice, _MOST_FRAMES))
        arrays["tokens"], arrays["latents"] = said.tokens, said.latents
    # Each step starts from the same history: a whole run would drift apart at the first rounding.
    history = Frames(arrays["tokens"], arrays["latents"])
    lengths = range(min(_COMPARED_STEPS, len(history) - 1))
    steps = Frames.join([Frames.join(speak(talker, voice, 1, history[:length])) for length in lengths])
    arrays["step_tokens"], arrays["step_latents"] = steps.tokens, steps.latents

    profiles = {}
    for rows in (1, talker.rows):
        with filled(lambda _: talker.open(voice, _TEXT), talker.model.close, rows) as slots:
            talker.speak(slots, 1)
            profiles[f"talker@{len(slots)}"] = profiled(
                lambda slots=slots: talker.step(slots), _PROFILED_STEPS, on_gpu
            )
    return profiles


def probe_decoder(decoder: DrivenDecoder, arrays: dict[str, Any], on_gpu: bool) -> dict[str, Any]:
    voice, frames = _voice(arrays, "code2wav/"), Frames(arrays["tokens"], arrays["latents"])

    def play(rows: int) -> Any:
        with filled(lambda _: decoder.open(voice, frames), decoder.close, rows) as segments:
            decoder.play(segments)
            return np.concatenate(segments[0].audio)

    arrays["audio"] = play(1)
    seconds = len(frames) * decoder.model.spec.frame_s
    return {
        f"code2wav@{rows}, {seconds:.1f} s each": profiled(lambda rows=rows: play(rows), 1, on_gpu)
        for rows in sorted({1, decoder.rows})
    }


def _voice(arrays: dict[str, Any], prefix: str) -> Voice:
    own = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    return Voice(key="voice", arrays=own)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("deploy", "model", "kernels"):
        parser.add_argument(name)
    parser.add_argument("out", type=Path, help="where the arrays (.npz) and the profiles (.json) go")
    parser.add_argument("--like", type=Path, help="an earlier probe's arrays")
    parser.add_argument("--device")
    options = parser.parse_args()

    plan = load_plan(options.deploy, model=options.model, device=options.device)
    on_gpu = plan.talker.settings.device != "cpu"

    def settings(stage: StagePlan, rows: int) -> Any:
        rows = min(rows if on_gpu else _FEW_ROWS, stage.settings.max_num_seqs)
        fixed = {"max_num_seqs": rows, "auto_max_num_seqs": False}
        return replace(stage.settings, engine="native", kernels=options.kernels, **fixed)

    arrays = dict(np.load(options.like)) if options.like else {}
    talker = DrivenTalker(settings(plan.talker, TALKER_ROWS[plan.pipeline]))
    profiles = probe_talker(talker, arrays, on_gpu)
    decoder = DrivenDecoder(settings(plan.code2wav, DECODER_ROWS[plan.pipeline]), plan.chunks)
    profiles |= probe_decoder(decoder, arrays, on_gpu)
    np.savez(options.out.with_suffix(".npz"), **arrays)
    options.out.with_suffix(".json").write_text(json.dumps(profiles))


if __name__ == "__main__":
    main()
