"""Whole voices on the compiled kernels. Each kernel is tested alone in `tests/cpu`."""

import platform
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from llvmlite import binding as llvm

from legato.contract.talker import TalkRequest
from legato.cpu.cores import Cores
from legato.cpu.kernels.processor import host, processor_for
from legato.cpu.kernels.product import product
from legato.models.piper.decoder import PiperDecoder
from legato.models.piper.talker import PiperTalker
from legato.models.piper.voice import find_voice
from tests.cpu.test_kernels import ONE_CORE, in_pieces, normal
from tests.support.piper import decibels, decode, talk

PROCESSORS = {
    "avx512": ("x86_64-linux-gnu", "skylake-avx512", "+avx,+avx512f"),
    "avx2": ("x86_64-linux-gnu", "haswell", "+avx"),
    "neon": ("aarch64-linux-gnu", "neoverse-n1", "+neon"),
}


@cache
def shaped_like(name):
    """This processor's instructions, with another's vectors and panels."""
    other = processor_for(*PROCESSORS[name])
    if (other.lanes, other.rows, other.vectors) == (host().lanes, host().rows, host().vectors):
        return host()
    return replace(host(), lanes=other.lanes, rows=other.rows, vectors=other.vectors, _addresses={})


def test_one_streams_nans_do_not_stay_in_the_memory_that_the_next_uses(tiny):
    request = TalkRequest("We will meet again tomorrow.", seed=1)
    frames, _ = talk(tiny.talker, request)
    expected = decode(tiny.decoder, frames, [20, 33])
    for rows in (15, 50, 400):
        poison = np.full((rows, tiny.decoder.vocoder.input_channels), np.nan, np.float32)
        assert np.isnan(tiny.decoder.vocoder(poison, 0, ONE_CORE)).all()
        assert np.array_equal(expected, decode(tiny.decoder, frames, [20, 33]))
        assert np.array_equal(frames.latents, talk(tiny.talker, request)[0].latents)


def test_threads_that_share_a_run_change_nothing(medium):
    vocoder, latents = medium.decoder.vocoder, normal(40, 192)
    assert np.array_equal(in_pieces(vocoder, latents, 20), in_pieces(vocoder, latents, 20, Cores(4)))


@pytest.mark.slow
@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_whole_voice_sounds_the_same_in_each_shape(tiny, processor):
    voice, target, request = find_voice(str(tiny.path)), shaped_like(processor), TalkRequest("Good day.", 1)
    frames, _ = talk(PiperTalker(voice, {}, ONE_CORE, target), request)
    audio = decode(PiperDecoder(voice, None, ONE_CORE, target), frames)
    assert decibels(decode(tiny.decoder, talk(tiny.talker, request)[0]), audio) > 80


@pytest.mark.skipif(platform.system() != "Linux", reason="reads the GNU assembler's syntax")
@pytest.mark.parametrize(
    ("processor", "multiply_add", "spill"),
    [
        ("avx512", r"vfmadd\w+ps.*%zmm", r"%zmm.*\(%r[sb]p\)"),
        ("avx2", r"vfmadd\w+ps.*%ymm", r"%ymm.*\(%r[sb]p\)"),
        ("neon", r"fmla\s+v\d+\.4s", r"\sq\d+.*\[sp"),
    ],
)
def test_the_product_keeps_its_sums_in_full_vector_registers(processor, multiply_add, spill):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = processor_for(*PROCESSORS[processor])
    assembly = target.machine.emit_assembly(target.module(product, target.rows)[1])
    count = len(re.findall(multiply_add, assembly))
    assert count > 0
    assert count % (target.rows * target.vectors) == 0
    assert not re.findall(spill, assembly)
