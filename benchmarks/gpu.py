"""First audio, speed and gapless capacity of any torch pipeline on one device, on random weights.

    python -m benchmarks.gpu cosyvoice3
    python -m benchmarks.gpu cosyvoice3 --device cpu --tiny

It needs no network and no deploy file. Both stages run in this process and take turns on the device, least
slack first, so the figures leave out gRPC and the gateway; `legato bench` measures a whole server.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch

from benchmarks.turns import Rig
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.voices import Clip, Voice, VoiceSource
from legato.errors import LegatoError
from legato.models.registry import PIPELINES

TEXT = "The quick brown fox jumps over the lazy dog, then trots home to rest by the warm fire."
FIRST_AUDIO_BUDGET_S = 0.75
"""What load may add to first audio: the server's default."""


def reference_clip(seconds=5.0, rate=24_000):
    """A buzz that glides in pitch and pulses like syllables."""
    times = np.arange(int(seconds * rate)) / rate
    phase = np.cumsum(140 + 30 * np.sin(2 * np.pi * 0.7 * times)) / rate
    samples = 0.3 * (2 * (phase % 1) - 1) * (0.6 + 0.4 * np.sin(2 * np.pi * 4 * times))
    return Clip(samples.astype(np.float32), rate, transcript="This is the voice that the model should copy.")


def load(stack, pipeline, options):
    model = options.model
    if model is None:
        model = stack.enter_context(tempfile.TemporaryDirectory())
        resolve(pipeline.random_checkpoint)(Path(model), not options.tiny)

    def stage(loader, rows, memory):
        settings = StageSettings(
            pipeline.name,
            model,
            device=options.device,
            dtype=options.dtype,
            max_num_seqs=rows,
            memory_fraction=memory,
            enforce_eager=options.enforce_eager,
            options=options.options,
        )
        loaded = resolve(loader)(settings)
        stack.callback(loaded.shutdown)
        return loaded

    talker = stage(pipeline.talker, options.rows[0], options.memory[0])
    decoder = stage(pipeline.decoder, options.rows[1], options.memory[1])
    voices = Voice(), Voice()
    if talker.capabilities.max_speaker_clips:
        prepared = talker.prepare_voice(VoiceSource([reference_clip()]))
        voices = Voice(key="voice", arrays=prepared.talker), Voice(key="voice", arrays=prepared.decoder)
    return Rig(pipeline, talker, decoder, voices, options.rows, options.text, options.seconds)


def burst(rig, streams, repeats):
    """`streams` requests that arrive together and run flat out."""
    runs = [rig.run([0.0] * streams) for _ in range(repeats)]
    served = [listener for run in runs for listener in run.listeners if not listener.refused]
    first_audio_ms = [1000 * listener.first_audio_s for listener in served] or [math.nan]
    return {
        "streams": streams,
        "first_audio_ms": statistics.median(first_audio_ms),
        "worst_first_audio_ms": max(first_audio_ms),
        "times_real_time": sum(listener.audio_s for listener in served) / sum(run.busy_s for run in runs),
        "gapless": sum(listener.playout.continuous for listener in served) / (streams * repeats),
        "refused": 1 - len(served) / (streams * repeats),
    }


def gapless_capacity(rig, utterance_s, first_audio_limit_s, most):
    """The most listeners at once, in a steady flow of requests, with no gap, refusal or late start."""

    def holds(streams):
        run = rig.run([index * utterance_s / streams for index in range(3 * streams)])
        return all(
            not listener.refused
            and listener.playout.continuous
            and listener.first_audio_s <= first_audio_limit_s
            for listener in run.listeners
        )

    good, bad = 0, most + 1
    while bad - good > max(1, good // 16):
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)
    return good


def measure(rig, options):
    results = []
    print("streams  first audio, ms   worst  x real time  gapless  refused")
    for streams in sorted({1, *options.streams}):
        rig.run([0.0] * streams)  # fills the voice's caches, and captures any graph that these sizes need
        results.append(burst(rig, streams, options.repeats))
        print("{:7} {:16.0f} {:7.0f} {:12.1f} {:8.0%} {:8.0%}".format(*results[-1].values()), flush=True)

    utterance_s = statistics.mean(listener.audio_s for listener in rig.run([0.0, 60.0, 120.0]).listeners)
    limit_s = results[0]["first_audio_ms"] / 1000 + FIRST_AUDIO_BUDGET_S
    most = min(options.max_streams, math.ceil(1.25 * max(result["times_real_time"] for result in results)))
    capacity = gapless_capacity(rig, utterance_s, limit_s, most)
    print(f"gapless capacity: {capacity} ({utterance_s:.1f} s utterances, each heard within {limit_s:.2f} s)")
    return {"bursts": results, "utterance_s": utterance_s, "gapless_capacity": capacity}


def parse(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("pipeline", choices=[name for name, pipeline in PIPELINES.items() if pipeline.random_checkpoint])
    add("--device", default="cuda:0")
    add("--dtype")
    add("--enforce-eager", action="store_true", help="no CUDA graphs")
    add("--model", help="a checkpoint to use in place of random weights")
    add("--tiny", action="store_true", help="tiny random weights, to try the script")
    add("--streams", type=int, nargs="+", default=[4, 16, 48], help="burst sizes, besides 1")
    add("--max-streams", type=int, default=512, help="where the search for capacity stops")
    add("--repeats", type=int, default=3)
    add("--text", default=TEXT)
    add("--seconds", type=float, default=8, help="the longest that an utterance may last")
    add("--rows", type=int, nargs=2, default=[64, 8], metavar=("TALKER", "CODE2WAV"), help="max_num_seqs")
    add("--memory", type=float, nargs=2, default=[0.45, 0.5], metavar=("TALKER", "CODE2WAV"), help="shares")
    add("--options", type=json.loads, default={}, help="the model's hf_overrides, as flat JSON")
    add("--json", type=Path, help="also write the results here")
    return parser.parse_args(arguments)


def main(arguments=None):
    options = parse(arguments)
    with ExitStack() as stack:
        started = time.perf_counter()
        rig = load(stack, PIPELINES[options.pipeline], options)
        hardware = "CPU" if options.device == "cpu" else torch.cuda.get_device_name()
        load_s = time.perf_counter() - started
        print(f"{options.pipeline} on {hardware}, torch {torch.__version__}; ready in {load_s:.0f} s")
        results = {"pipeline": options.pipeline, "hardware": hardware, **measure(rig, options)}
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    try:
        main()
    except LegatoError as error:
        raise SystemExit(f"error: {error}") from None
