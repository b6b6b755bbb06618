"""The CUDA paths against the CPU's."""

import numpy as np
import pytest
import torch

from legato.contract.talker import TalkRequest
from legato.contract.voices import VoiceSource
from tests.support.decoding import decibels
from tests.support.indextts2 import decode_alone, decode_together, hum, random_frames, random_voice
from tests.support.talking import talk, talk_alone

pytestmark = pytest.mark.gpu

SEGMENTS = [
    (random_voice(60 + 7 * n, n), random_frames(count, n), n) for n, count in enumerate([90, 75, 3, 330])
]


@pytest.fixture(autouse=True)
def _true_float32():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.mark.parametrize("streaming", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("graphs", [True, False], ids=["graphs", "eager"])
@pytest.mark.parametrize(("bf16", "least_db"), [(False, 60), (True, 12)])
def test_code2wav(small, streaming, graphs, bf16, least_db):
    cpu, options = small.decoder(streaming=streaming), {"s2mel_dit_bf16": bf16, "s2mel_vocoder_bf16": bf16}
    gpu = small.decoder(options, streaming=streaming, device="cuda:0", enforce_eager=not graphs)
    expected = [decode_alone(cpu, *segment) for segment in SEGMENTS]
    for _ in range(3):  # the flow's shapes run eagerly, are captured, and are replayed
        for samples, exact in zip(decode_together(gpu, SEGMENTS), expected, strict=True):
            assert decibels(samples, exact) > least_db


@pytest.mark.parametrize("graphs", [True, False], ids=["graphs", "eager"])
def test_talker_in_float32(tiny, tiny_talker, voice, graphs):
    gpu = tiny.talker(device="cuda:0", dtype="float32", enforce_eager=not graphs)
    requests = [TalkRequest("Hello, " * n, n, voice, max_frames=30) for n in (1, 2, 3)]
    for (frames, _), request in zip(talk(gpu, requests, stagger=3), requests, strict=True):
        expected = talk_alone(tiny_talker, request)
        assert np.array_equal(frames.tokens, expected.tokens)
        np.testing.assert_allclose(frames.latents, expected.latents, atol=1e-3)


def test_a_voice_and_emotion_from_text_beside_a_bfloat16_talker(tiny, prepared, voice):
    gpu = tiny.talker(device="cuda:0")
    ours = gpu.prepare_voice(VoiceSource([hum(1.5), hum(1, pitch=230, role="emo_audio")]))
    for name, expected in prepared.talker.items():
        np.testing.assert_allclose(ours.talker[name], expected, atol=1e-2)
    frames = talk_alone(gpu, TalkRequest("Hello.", 1, voice, params={"use_emo_text": True}))
    assert 80 < len(frames) < 140
    assert np.isfinite(frames.latents).all()
