"""Kokoro's PyTorch path: on the CPU beside the compiled kernels, on the pretend device, and on a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.precision import GpuProducts
from benchmarks.pretend import pretend_cuda
from legato.contract.decoder import DecodeRequest
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.models.kokoro import GRAPH, decoder, talker
from legato.models.kokoro.cuda import decoder as cuda_decoder
from legato.models.kokoro.cuda import talker as cuda_talker
from legato.models.kokoro.cuda.batching import BatchLimits, padded_length
from legato.models.kokoro.frames import FRAME_SAMPLES, passage_frames
from legato.models.kokoro.weights import read_weights
from legato.nn.device import Placement
from legato.synthetic.kokoro import layout
from tests.support.decoding import decode_jobs
from tests.support.piper import decibels
from tests.support.talking import talk

TEXTS = ["Hi.", "Fetch six, please.", "...", "Is that the last train?"]


def talk_together(model, requests):
    return [frames for frames, _ in talk(model, requests, credit=10_000)]


def decode_together(model, segments):
    return decode_jobs(model, [(DecodeRequest(0), frames, 10_000) for frames in segments])


def assert_same_speech(reference, batched, requests, audio_db):
    """Both decoders get the same frames, since the source's phase is chaotic in the pitch's rounding."""
    segments = talk_together(reference[0], requests)
    for expected, frames in zip(segments, talk_together(batched[0], requests), strict=True):
        assert np.array_equal(expected.tokens, frames.tokens)
        for part in np.split(np.stack([expected.latents, frames.latents]), [512, 514, 516], axis=2):
            assert decibels(*part) > 60 if part[0].any() else not part.any()
    for expected, audio in zip(*(decode_together(m[1], segments) for m in (reference, batched)), strict=True):
        assert decibels(expected, audio) > audio_db if expected.any() else not audio.any()


@pytest.mark.slow
def test_a_padded_batch_says_what_the_cpu_kernels_say_of_each_passage(kokoro, folder):
    settings = StageSettings("kokoro", str(folder))
    requests = [
        TalkRequest("Hi.", 0),
        TalkRequest("...", 0),
        TalkRequest("Fetch six, please.", 0, Voice("bm_george"), speed=1.2),
    ]
    batched = cuda_talker.load(settings), cuda_decoder.load(settings)
    assert_same_speech((kokoro.talker, kokoro.decoder), batched, requests, audio_db=45)


@pytest.mark.slow
def test_tf32_keeps_50_db(kokoro, folder):
    segments = talk_together(kokoro.talker, [TalkRequest("Hi.", 0)])
    heard = []
    for dtype in (torch.float32, torch.float16):
        placement = Placement(torch.device("cpu"), dtype, ceiling_bytes=2**32)
        model = cuda_decoder.CudaDecoder(folder, placement, StageSettings("kokoro", str(folder)))
        with GpuProducts():
            heard += decode_together(model, segments)
    assert 50 < decibels(*heard) < 90


def test_a_passage_is_the_same_alone_and_in_a_batch(tiny_checkpoint, monkeypatch):
    settings = StageSettings("kokoro", str(tiny_checkpoint("kokoro")))
    alone, batched = (
        (cuda_talker.load(each), cuda_decoder.load(each))
        for each in (replace(settings, max_num_seqs=1), settings)
    )
    monkeypatch.setattr(talker, "MAX_TOKENS", 20)  # so that the last text takes two passages
    assert_same_speech(alone, batched, [TalkRequest(text, 0) for text in TEXTS], audio_db=70)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "audio_db"), [("float32", 60), (None, 35)])
def test_a_gpu_says_what_the_cpu_does(tiny_checkpoint, dtype, audio_db):
    on_cpu = StageSettings("kokoro", str(tiny_checkpoint("kokoro")), max_num_seqs=2, dtype=dtype)
    models = [(cuda_talker.load(s), cuda_decoder.load(s)) for s in (on_cpu, replace(on_cpu, device="cuda:0"))]
    assert_same_speech(*models, [TalkRequest(text, 0) for text in TEXTS], audio_db)


@pytest.mark.filterwarnings("ignore:PyTorch was compiled without cuDNN")
def test_no_fault_on_the_pretend_device(tiny_checkpoint):
    """Its memory holds steps of about 130 frames, so the longest segment runs alone and without a graph."""
    settings = StageSettings(
        "kokoro", str(tiny_checkpoint("kokoro")), device="cuda:0", max_num_seqs=2, memory_fraction=0.01
    )
    with pretend_cuda() as device:
        models = talker.load(settings), decoder.load(settings)
        device.ready = True
        with device.trace() as talking:
            said = talk_together(models[0], [TalkRequest(text, 0) for text in TEXTS[:2]])
        segments = [*said, passage_frames(np.ones((300, said[0].latents.shape[1]), np.float32))]
        with device.trace() as decoding:
            audio = decode_together(models[1], segments)
    assert not device.faults, "\n".join(map(str, device.faults))
    assert list(map(len, audio)) == [len(frames) * FRAME_SAMPLES for frames in segments]
    assert (talking.round_trips, decoding.round_trips) == (2, 2)
    assert sum(burst.graph is not None for burst in decoding.bursts) == 1


def test_every_batch_that_fits_has_a_captured_shape_and_the_most_urgent_passage_runs():
    draw = np.random.default_rng(0)
    for _ in range(300):
        limits = BatchLimits(rows=int(draw.integers(1, 20)), area=int(draw.integers(10, 3000)))
        lengths = dict(enumerate(draw.integers(1, 700, draw.integers(1, 25)).tolist()))
        batch = limits.choose(lengths)
        rows, length = limits.padded_rows(len(batch)), padded_length(max(map(lengths.get, batch)))
        assert batch[0] == 0
        assert (rows, length) in limits.shapes() or (batch == [0] and length > limits.area)


def test_the_full_random_checkpoint_has_the_real_ones_weights(folder):
    with read_weights(folder / GRAPH) as weights:
        real = {name: weights[name].shape for name in weights.tensors if ".stft." not in name}
    assert layout(full=True) == real
