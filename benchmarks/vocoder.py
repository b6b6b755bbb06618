"""The vocoder on one core, as a share of that core's measured peak.

    python -m benchmarks.vocoder [--model VOICE]

The peak is that of multiply-adds between registers. The share counts only the multiplications that the
convolutions really make, which Winograd's form leaves at about a third of the model's nominal number.
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from legato.cpu.cores import Cores
from legato.cpu.kernels.code import Code, Pointer
from legato.cpu.kernels.processor import Processor, host
from legato.cpu.kernels.product import Sums
from legato.cpu.program import Feeder, Program
from legato.models.piper import PIPELINE
from legato.models.piper.vocoder import build_vocoder, vocode
from legato.models.piper.voice import find_voice

_ROUNDS, _FRAMES = 2_000_000, 200


def multiply_in_registers(code: Code, target: Processor, paired: bool) -> None:
    memory, sums = code.argument(Pointer), Sums(code, target, target.rows, paired)
    with code.loop(_ROUNDS):
        sums.add(memory.one, memory)
    sums.store(memory, target.panel)


def least_time_s(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times)


def peak_rate(paired: bool = False) -> float:
    """Multiply-adds a second, of float32s or of pairs of int16s."""
    target = host()
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(target.address(multiply_in_registers, paired))
    memory = np.zeros(target.rows * target.panel, np.float32)
    return (1 + paired) * _ROUNDS * memory.size / least_time_s(lambda: spin(memory.ctypes.data))


def report(model: str) -> str:
    target, voice, peak = host(), find_voice(model), peak_rate()
    vocoder = Program(target, partial(build_vocoder, weights=voice.read_weights()))
    latents = np.random.default_rng(0).standard_normal((_FRAMES, vocoder.input_channels), np.float32)
    time_s = least_time_s(lambda: vocode(Feeder(vocoder, 0, Cores(1)), latents, last=True))
    rate = vocoder.multiplications * _FRAMES / time_s
    audio_s = _FRAMES * vocoder.rate / voice.config.sample_rate
    return (
        f"{target.cpu}, {32 * target.lanes}-bit vectors. On one core the vocoder is "
        f"{audio_s / time_s:.0f}x real time, "
        f"at {rate / 1e9:.0f} of a peak {peak / 1e9:.0f} G multiply-adds a second: {rate / peak:.0%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=PIPELINE.default_model)
    print(report(parser.parse_args().model))
