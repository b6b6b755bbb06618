"""The flow and the vocoder against vLLM-Omni's modules, on shared random weights."""

import copy
import dataclasses

import numpy as np
import pytest
import torch

from legato.models.cosyvoice3.hift_runner import HiftRunner
from legato.synthetic.cosyvoice3 import TINY_FLOW, TINY_HIFT_WIDTH, flow_tensors, hift_tensors
from tests.support.cosyvoice3 import (
    as_official,
    block_causal,
    decode,
    omni_arguments,
    omni_code2wav,
    random_tokens,
    random_voice,
    tiny_decoder,
    tiny_modules,
)


@pytest.fixture(scope="module")
def omni():
    return omni_code2wav(TINY_FLOW, flow_tensors(TINY_FLOW), hift_tensors(TINY_HIFT_WIDTH))


@pytest.fixture(scope="module")
def exact_vocoder(omni):
    """In float32 the reference's phase, which it never wraps, is off by 1e-3 after a second."""
    return copy.deepcopy(omni.hift).double()


@pytest.fixture
def mel_of(monkeypatch):
    """The mel that a decoder hands to its vocoder."""

    def run(decoder, voice, tokens, chunk=None):
        parts = []
        monkeypatch.setattr(
            "legato.models.cosyvoice3.hift_runner.HiftSegment.feed", lambda _, mel: parts.append(mel.numpy())
        )
        decode(decoder, voice, tokens, chunk)
        return np.concatenate(parts)

    return run


def reference_mel(omni, voice, tokens, mask=block_causal, finalize=True):
    with as_official(omni, mask):
        return omni._forward_mel(*omni_arguments(voice, tokens), finalize=finalize)[0].T.numpy()


def assert_matches(ours, theirs):
    assert theirs.std() > 0.02
    np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("prompt", "count", "chunk"), [(60, 71, 15), (50, 25, None), (52, 49, 1), (13, 1, 4)]
)
def test_the_flow_matches_the_block_causal_reference(omni, mel_of, prompt, count, chunk):
    voice, tokens = random_voice(prompt), random_tokens(count)
    ours = mel_of(tiny_decoder(first_block_frames=0), voice, tokens, chunk)
    assert_matches(ours, reference_mel(omni, voice, tokens))


def test_the_flow_matches_the_references_streamed_chunks(omni, mel_of):
    voice, tokens = random_voice(35), random_tokens(60)
    ours = mel_of(tiny_decoder(), voice, tokens, chunk=15)
    for edge in (15, 40):
        assert_matches(ours[: 2 * edge], reference_mel(omni, voice, tokens[: edge + 3], finalize=False))


def test_within_one_block_the_flow_matches_the_offline_reference(omni, mel_of):
    voice, tokens = random_voice(12), random_tokens(11)
    assert_matches(mel_of(tiny_decoder(), voice, tokens), reference_mel(omni, voice, tokens, mask=None))


def test_trimming_drops_the_head_of_the_prompt(omni, mel_of):
    voice, tokens = random_voice(47), random_tokens(20)
    rest = voice.arrays | {"tokens": voice.arrays["tokens"][12:], "mel": voice.arrays["mel"][24:]}
    expected = reference_mel(omni, dataclasses.replace(voice, arrays=rest), tokens)
    assert_matches(mel_of(tiny_decoder(), voice, tokens), expected)


def test_the_window_sees_the_prompt_and_the_last_block(omni, mel_of):
    def windowed(length):
        block = torch.arange(length) // 50
        return block_causal(length) & ((block[None, :] < 2) | (block[None, :] >= block[:, None] - 1))

    voice, tokens = random_voice(35), random_tokens(110)
    ours = mel_of(tiny_decoder(flow_window_frames=25), voice, tokens)
    assert_matches(ours, reference_mel(omni, voice, tokens, windowed))
    assert np.abs(ours - reference_mel(omni, voice, tokens)).max() > 1e-2


@pytest.mark.parametrize(("frames", "chunk"), [(2, 2), (23, 1), (130, 7), (130, 130)])
def test_the_vocoder_matches_the_reference(exact_vocoder, frames, chunk):
    mel = np.random.default_rng(0).standard_normal((frames, 80), np.float32)
    assert_vocodes_like(exact_vocoder, tiny_modules()[1], mel, chunk)


def test_the_vocoder_matches_the_reference_as_voicing_comes_and_goes(exact_vocoder):
    ours, theirs = copy.deepcopy(tiny_modules()[1]), copy.deepcopy(exact_vocoder)
    for layer in (ours.pitch.out, theirs.f0_predictor.classifier):
        layer.bias.fill_(10)
    mel = 3 * np.random.default_rng(0).standard_normal((60, 80), np.float32)
    voiced = theirs.f0_predictor(torch.from_numpy(mel).double().T[None]) > 10
    assert voiced.any() and not voiced.all()
    assert_vocodes_like(theirs, ours, mel, 25)


def assert_vocodes_like(theirs, ours, mel, chunk):
    runner = HiftRunner(ours, max_segments=1, max_rows=1, graphs=False, in_tf32=False)
    stream, parts = runner.open(), []
    for start in range(0, len(mel), chunk):
        stream.feed(torch.from_numpy(mel[start : start + chunk]))
        stream.ended = start + chunk >= len(mel)
        parts += runner([stream])
    assert_matches(
        np.concatenate(parts), theirs.inference(torch.from_numpy(mel).double().T[None])[0][0].numpy()
    )


def test_the_whole_decoder_matches_the_reference(omni, exact_vocoder):
    voice, tokens = random_voice(35), random_tokens(45)
    mel = torch.from_numpy(reference_mel(omni, voice, tokens)).double()
    assert_matches(
        decode(tiny_decoder(), voice, tokens, 15), exact_vocoder.inference(mel.T[None])[0][0].numpy()
    )
