"""The talker's step time on the native engine and on vLLM, at 1 and 8 streams, with random weights.

    scripts/test-vllm --run python -m benchmarks.engines --full           # on a CPU
    python -m benchmarks.engines --full --device cuda:0                   # with the `vllm` extra

The engines take turns, a step at a time, so that a machine whose speed drifts slows both alike. On a CPU the
times are the process's CPU time; on a GPU, the wall clock's.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from legato.contract.pipeline import resolve
from legato.models.registry import find_pipeline
from tests.vllm_engine.talkers import ON_THE_CUDA_WHEEL, PIPELINES, load_talker, never_stopping, requests_for

ENGINES = ("native", "vllm")
STREAMS = (1, 8)
MAX_FRAMES = 200


def start_streams(talker, request):
    """As many as the largest batch, each past its prefill."""
    slots = []
    for seed in range(max(STREAMS)):
        slots.append(talker.open(talker.prompt(replace(request, seed=seed, max_frames=MAX_FRAMES))))
        while not len(talker.step([(slots[-1], 1)])[0].frames):
            pass
    return slots


def timed_step(talker, slots, clock):
    started = clock()
    results = talker.step([(slot, 1) for slot in slots])
    elapsed = clock() - started
    if any(len(spoken.frames) != 1 for spoken in results):
        raise RuntimeError("a stream reached its cap: lower --steps")
    return elapsed


def measure(pipeline, folder, device, steps):
    """The median milliseconds of a step, by engine and number of streams."""
    on_cpu = device == "cpu"
    settings = {
        "device": device,
        "max_num_seqs": max(STREAMS),
        "max_num_batched_tokens": 2048,
        "max_model_len": 1024,
        "kv_cache_memory_bytes": 1 << 30,
        "memory_fraction": 0.45,
        "enforce_eager": on_cpu,
        "engine_args": ON_THE_CUDA_WHEEL if on_cpu else {},
    }
    clock = time.process_time if on_cpu else time.perf_counter
    times = {(engine, count): [] for count in STREAMS for engine in ENGINES}
    with never_stopping(), ExitStack() as stack:
        talkers = {}
        for engine in ENGINES:
            talkers[engine] = load_talker(pipeline, folder, engine, **settings)
            stack.callback(talkers[engine].shutdown)
        [request] = requests_for(talkers["native"], 1)
        slots = {engine: start_streams(talker, request) for engine, talker in talkers.items()}
        for _ in range(steps):
            for engine, count in times:
                times[engine, count].append(timed_step(talkers[engine], slots[engine][:count], clock))
    return {key: 1000 * statistics.median(values) for key, values in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pipeline", choices=PIPELINES, default="cosyvoice3")
    parser.add_argument("--full", action="store_true", help="the official size, not a tiny one")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    with TemporaryDirectory() as folder:
        resolve(find_pipeline(options.pipeline).random_checkpoint)(Path(folder), options.full)
        step_ms = measure(options.pipeline, folder, options.device, options.steps)

    print(f"{'streams':>7} {'native ms':>10} {'vLLM ms':>10} {'vLLM / native':>14}")
    for count in STREAMS:
        native, vllm = (step_ms[engine, count] for engine in ENGINES)
        print(f"{count:>7} {native:>10.1f} {vllm:>10.1f} {vllm / native:>14.2f}")


if __name__ == "__main__":
    main()
