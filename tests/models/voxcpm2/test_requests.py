import numpy as np
import pytest
import torch

from legato.contract.decoder import DecodeRequest
from legato.contract.frames import Frames
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.errors import InvalidRequestError
from legato.models.latent.inputs import read_tokenizer
from legato.models.voxcpm2 import PIPELINE, RUNTIME, with_graph_options
from legato.models.voxcpm2.text import AUDIO_START, TextEncoder, target_text
from tests.support.decoding import feed
from tests.support.latent import assert_close, clip, load_talker, play, voices
from tests.support.talking import talk_alone


@pytest.fixture(scope="module")
def transcribed(talker):
    return voices(talker, clip(transcript="Some words."))


def inputs(talker, **request):
    return talker.prompt(TalkRequest("Hello there.", 1, **request)).prompt.inputs


def test_the_default_mode_follows_what_the_request_has(talker, transcribed):
    voice = transcribed[0]
    assert torch.equal(
        inputs(talker, voice=voice), inputs(talker, voice=voice, params={"clone_mode": "both"})
    )
    untranscribed = voices(talker, clip())[0]
    assert torch.equal(
        inputs(talker, voice=voice, instructions="sad"),
        inputs(talker, voice=untranscribed, instructions="sad"),
    )


@pytest.mark.parametrize(
    ("request_fields", "param"),
    [
        ({"params": {"clone_mode": "both"}, "voice": Voice()}, "ref_text"),
        ({"params": {"clone_mode": "continuation"}, "instructions": "sad"}, "instructions"),
        ({"params": {"clone_mode": ["both"]}}, "extra_params"),
        *(({"params": {"cfg_value": value}}, "extra_params") for value in (-1, 11, "2", True, float("nan"))),
    ],
)
def test_bad_requests_name_their_fault(talker, transcribed, request_fields, param):
    with pytest.raises(InvalidRequestError) as refusal:
        inputs(talker, **{"voice": transcribed[0], **request_fields})
    assert refusal.value.param == param


def test_a_voices_reference_is_prefilled_once(folder, transcribed, monkeypatch):
    talker = load_talker("voxcpm2", folder)
    runner, starts = talker.engine.runner, []
    prefill = runner.prefill
    monkeypatch.setattr(
        runner, "prefill", lambda slices: starts.extend(one.start for one in slices) or prefill(slices)
    )
    talk_alone(talker, TalkRequest("First.", 1, transcribed[0], max_frames=1))
    shared, unshared = (
        talk_alone(talker, TalkRequest("Second.", 1, voice, max_frames=2))
        for voice in (transcribed[0], Voice(arrays=transcribed[0].arrays))
    )
    assert starts == [0, len(transcribed[0].arrays["reference"]) + 2, 0]
    assert_close(shared.latents, unshared.latents)


def test_a_description_cannot_close_its_own_brackets():
    assert target_text("Hi\n  there", " warm (and low） ") == "(warm and low)Hi there"
    assert target_text("Hi", " () ") == "Hi"


def test_text_cannot_spell_a_marker(folder):
    assert AUDIO_START not in TextEncoder(read_tokenizer(folder))(f"a <marker_{AUDIO_START}> b")


def test_the_cap_follows_the_target_text_alone(talker, transcribed, folder):
    tokens = len(TextEncoder(read_tokenizer(folder))("Hello there."))
    assert talker.prompt(TalkRequest("Hello there.", 1, transcribed[0])).max_frames == 6 * tokens + 10


def test_the_decoder_refuses_a_lead_in_of_the_wrong_shape(decoder):
    with pytest.raises(InvalidRequestError, match="lead_in"):
        decoder.open(DecodeRequest(0, Voice(arrays={"lead_in": np.zeros((3, 64), np.float32)})))


def test_a_server_without_guidance_takes_no_scale(folder):
    unguided = load_talker("voxcpm2", folder, options={RUNTIME + "cfg_value": 1.0})
    assert "cfg_value" not in unguided.capabilities.params


@pytest.mark.parametrize("continues", [0, 1])
def test_the_lead_in_may_run_before_the_first_frame(decoder, transcribed, continues):
    latents = np.random.default_rng(0).standard_normal((2, 256), np.float32)
    frames = Frames(np.full((2, 1), continues, np.int32), latents)
    slot = decoder.open(DecodeRequest(0, transcribed[1]))
    assert decoder.wanted(slot) == 0
    assert len(feed(decoder, slot, frames[:0])) == 0
    early = feed(decoder, slot, frames, last=True)
    assert_close(early, play(decoder, frames, voice=transcribed[1]))
    assert np.allclose(early, play(decoder, frames), atol=1e-4) == (not continues)


@pytest.mark.parametrize(
    ("device", "eager", "options", "expected"),
    [
        (
            "cuda:0",
            True,
            {"enable_unified_decode_graph": True, "unified_decode_graph_max_batch_size": 8},
            (False, 8),
        ),
        (
            "cuda:0",
            False,
            {"enable_unified_decode_graph": False, "unified_decode_graph_max_batch_size": 8},
            (True, 32),
        ),
        ("cuda:0", True, {}, (True, 32)),
        ("cpu", False, {"unified_decode_graph_max_batch_size": 8}, (False, 32)),
    ],
)
def test_graph_options(device, eager, options, expected):
    options = {RUNTIME + name: value for name, value in options.items()}
    settings = StageSettings("voxcpm2", "", device, max_num_seqs=32, enforce_eager=eager, options=options)
    result = with_graph_options(settings)
    assert (result.enforce_eager, result.max_num_seqs) == expected


@pytest.mark.parametrize(
    ("options", "frames"),
    [
        ({}, None),
        ({"vae_decode_every": 2}, 2),
        ({"audio_emit_every": 2}, 6),
        ({"vae_decode_every": 4, "audio_emit_every": 3}, 12),
    ],
)
def test_chunk_size_from_options(options, frames):
    assert (
        PIPELINE.chunk_frames_from_options({RUNTIME + name: value for name, value in options.items()})
        == frames
    )
