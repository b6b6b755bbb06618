"""Each part of code2wav, and all of it, against vLLM-Omni's modules on the same random weights."""

import numpy as np
import pytest
import torch

from legato.models.indextts2 import files
from legato.models.indextts2.bigvgan import load_bigvgan
from legato.models.indextts2.dit import load_dit
from legato.models.indextts2.flow import Flow
from legato.models.indextts2.regulator import load_content_encoder
from legato.models.indextts2.windows import mel_frames
from legato.nn import noise
from tests.support.indextts2 import (
    decode_alone,
    random_frames,
    random_voice,
    reference_bigvgan,
    reference_codec,
    reference_content,
    reference_mel,
    reference_s2mel,
)

CPU = torch.device("cpu")


def assert_close(ours, theirs):
    assert theirs.std() > 0.01
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def s2mel(small):
    return reference_s2mel(small.config, small.tensors(files.S2MEL))


@pytest.fixture(scope="module")
def codec(small):
    return reference_codec(small.config, small.tensors(files.CODEC.local_weights))


@pytest.fixture(scope="module")
def bigvgan(small):
    return reference_bigvgan(small.vocoder, small.tensors(files.BIGVGAN.local_weights))


@pytest.fixture(scope="module")
def our_bigvgan(small):
    return load_bigvgan(small.vocoder, small.weights(files.BIGVGAN.local_weights), CPU, torch.float32)


def flow_noise(seed, start, stop):
    return noise.normal(torch.tensor(seed), torch.arange(start, stop), 80)


def test_mel_length_is_the_makers_for_every_number_of_codes():
    counts = torch.arange(1816)
    assert [mel_frames(n) for n in counts.tolist()] == (counts * 1.72).long().tolist()


@pytest.mark.parametrize("count", [1, 37])
def test_content(small, s2mel, codec, count):
    weights = small.weights(files.S2MEL), small.weights(files.CODEC.local_weights)
    ours, frames = load_content_encoder(small.config, *weights, CPU), random_frames(count)
    codes = torch.tensor(frames.tokens[:, 0])
    latents = torch.tensor(frames.latents)
    length = mel_frames(count)
    assert_close(
        ours.of_speech(codes, latents, length), reference_content(s2mel, codec, codes, latents, length)[0]
    )
    assert_close(ours.of_prompt(codes, 66), reference_content(s2mel, codec, codes, None, 66)[0])


def test_flow_rows_of_different_lengths_and_steps_each_match_a_solve_alone(small, s2mel):
    dit = load_dit(small.config.s2mel, small.weights(files.S2MEL), 12, CPU, torch.float32)
    flow = Flow(dit, guidance=0.7, max_rows=4, budget=1, graphs=())
    torch.manual_seed(0)
    windows = [
        (torch.randn(known, 80), torch.randn(known + new, 24), torch.randn(192), torch.randn(new, 80))
        for known, new in [(16, 50), (70, 1), (40, 40)]
    ]
    solves = [flow.begin(*window) for window in windows]
    flow.advance(solves[:1])
    while running := [solve for solve in solves if not flow.is_done(solve)]:
        flow.advance(running)
    for solve, (known, content, style, start) in zip(solves, windows, strict=True):
        assert_close(solve.x, reference_mel(s2mel, content[None], known, style, start, 12)[0].T)


@pytest.mark.parametrize("frames", [1, 20])
def test_bigvgan(our_bigvgan, bigvgan, frames):
    mel = torch.randn(2, frames, 80, generator=torch.Generator().manual_seed(0))
    assert_close(our_bigvgan(mel), bigvgan(mel.mT)[:, 0])


def test_bigvgan_s_stated_reach_is_the_reference_s(our_bigvgan, bigvgan):
    mel = torch.zeros(1, 80, 81)
    mel[..., 40] = torch.nan
    touched = bigvgan(mel).view(81, 256).isnan().any(dim=1).nonzero().flatten() - 40
    assert (touched.min(), touched.max()) == (-our_bigvgan.reach, our_bigvgan.reach)


def test_a_whole_segment(small, s2mel, codec, bigvgan):
    voice, frames = random_voice(), random_frames(70)
    ours = small.decoder({"s2mel_vocoder_capture_sizes": [100]}, streaming=False)  # so, in two windows

    prompt = reference_content(s2mel, codec, voice.arrays["codes"], None, 40)
    content = torch.cat(
        [prompt, reference_content(s2mel, codec, frames.tokens[:, 0], frames.latents, 120)], 1
    )
    mel = reference_mel(s2mel, content, voice.arrays["mel"], voice.arrays["style"], flow_noise(7, 0, 120), 3)
    assert_close(torch.tensor(decode_alone(ours, voice, frames, seed=7)), bigvgan(mel).flatten())


def test_a_streamed_segment_is_the_references_continuing_their_own_mel(small, s2mel, codec, bigvgan):
    voice, frames = random_voice(), random_frames(100)
    prompt = reference_content(s2mel, codec, voice.arrays["codes"], None, 40)
    mel = torch.empty(0, 80)
    for codes, kept in [(57, 81), (92, 141), (100, 172)]:
        done, end = len(mel), mel_frames(codes)
        start = max(0, done - 43)
        speech = reference_content(s2mel, codec, frames.tokens[:codes, 0], frames.latents[:codes], end)
        content = torch.cat([prompt, speech[:, start:]], dim=1)
        known = np.concatenate([voice.arrays["mel"], mel[start:]])
        new = reference_mel(s2mel, content, known, voice.arrays["style"], flow_noise(7, done, end), 3)
        mel = torch.cat([mel, new[0].T])[:kept]
    assert_close(
        torch.tensor(decode_alone(small.decoder(), voice, frames, seed=7)), bigvgan(mel.T[None]).flatten()
    )
