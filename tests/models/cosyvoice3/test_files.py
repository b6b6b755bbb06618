"""The loaders and the random checkpoint against the official key lists, and voices from the files."""

import shutil

import numpy as np
import pytest
import torch

from legato.contract.settings import StageSettings
from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Voice, VoiceSource
from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.cosyvoice3 import decoder, talker
from legato.models.cosyvoice3.loading import load_flow, load_hift
from legato.models.cosyvoice3.voice import VoicePreparer
from legato.nn.weights import Weights
from legato.synthetic import cosyvoice3 as sizes
from legato.synthetic.cosyvoice3_layout import flow_layout, hift_layout, talker_layout
from tests.support.cosyvoice3 import decode
from tests.support.latent import clip
from tests.support.manifests import manifest, manifest_weights
from tests.support.talking import talk

META = torch.device("meta")


@pytest.fixture(scope="module")
def folder(tiny_checkpoint):
    return tiny_checkpoint("cosyvoice3")


def source(seconds, rate=16_000):
    return VoiceSource([clip(seconds, rate, "Grüße.")])


def test_the_loaders_need_and_explain_exactly_the_official_keys():
    flow, hift = (manifest_weights("cosyvoice3", file) for file in ("flow.pt", "hift.pt"))
    assert load_flow(flow, META, torch.bfloat16).config == sizes.FULL_FLOW
    load_hift(hift, META)
    assert flow.unexplained() == hift.unexplained() == []


def test_the_full_random_checkpoint_has_the_official_layout():
    assert manifest("cosyvoice3") == {
        "llm.pt": talker_layout(sizes.FULL_QWEN),
        "flow.pt": flow_layout(sizes.FULL_FLOW),
        "hift.pt": hift_layout(sizes.FULL_HIFT_WIDTH),
    }


def test_the_older_vocoder_names_load_too():
    def older(key):
        key = key.replace("parametrizations.weight.original0", "weight_g")
        return "generator." + key.replace("parametrizations.weight.original1", "weight_v")

    weights = Weights.of_shapes("hift.pt", {older(key): shape for key, shape in hift_layout(32).items()})
    load_hift(weights, META)
    assert not weights.unexplained()


@pytest.mark.parametrize("name", ["1.attn_norm.linear.weight", "0.attn.to_q.weight", "1.ff.ff.2.bias"])
def test_a_missing_or_misshapen_flow_tensor_fails_by_name(name):
    layout, key = flow_layout(sizes.TINY_FLOW), f"decoder.estimator.transformer_blocks.{name}"
    del layout[key]
    for shapes in (layout, layout | {key: (3, 3, 3)}):
        with pytest.raises(ConfigurationError, match=name):
            load_flow(Weights.of_shapes("flow.pt", shapes), META, torch.float32)


def test_another_models_flow_fails_by_name():
    with pytest.raises(ConfigurationError, match=r"flow\.pt: the tensor .* is missing"):
        load_flow(Weights.of_shapes("flow.pt", {"encoder.weight": (3, 3)}), META, torch.float32)


@pytest.mark.parametrize(("seconds", "rate"), [(0.5, 8000), (3.03, 44_100), (30, 16_000)])
def test_a_voice_has_two_mel_frames_for_each_token(folder, seconds, rate):
    voice = VoicePreparer(folder).prepare(source(seconds, rate))
    tokens = voice.decoder["tokens"]
    assert len(tokens) == int(seconds * 25) and tokens.min() >= 0 and tokens.max() < 6561
    assert voice.decoder["mel"].shape == (2 * len(tokens), 80)
    assert voice.decoder["speaker"].shape == (192,)
    assert voice.talker["transcript"].tobytes().decode() == "Grüße."


@pytest.mark.parametrize("unusable", [VoiceSource(), source(0.2), source(45)])
def test_an_unusable_reference_is_refused(folder, unusable):
    with pytest.raises(InvalidRequestError) as refusal:
        VoicePreparer(folder).prepare(unusable)
    assert refusal.value.param == "ref_audio"


def test_the_rl_talker_takes_the_place_of_the_plain_one(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    settings = StageSettings("cosyvoice3", str(tmp_path), options={"rl_talker": True})
    with pytest.raises(ConfigurationError, match=r"lacks llm\.rl\.pt"):
        talker.load(settings)
    (tmp_path / "llm.pt").rename(tmp_path / "llm.rl.pt")
    model = talker.load(settings)
    voice = Voice(arrays=model.prepare_voice(source(1)).talker)
    assert len(talk(model, [TalkRequest("Hi.", 1, voice, max_frames=2)])[0][0]) == 2


def test_the_random_checkpoint_speaks_in_proportion_to_its_text(folder):
    settings = StageSettings("cosyvoice3", str(folder))
    model = talker.load(settings)
    prepared = model.prepare_voice(source(2))
    texts = ["Hello there.", "A sentence that is some five times as long as the other one."]
    spoken = talk(model, [TalkRequest(text, 1, Voice(key="a", arrays=prepared.talker)) for text in texts])
    for text, (frames, finish) in zip(texts, spoken, strict=True):
        assert finish == Finish.STOPPED and 2 * len(text) <= len(frames) < 2 * len(text) + 40

    audio = decode(decoder.load(settings), Voice(key="a", arrays=prepared.decoder), spoken[0][0].tokens[:, 0])
    assert audio.std() > 0.02 and np.abs(audio).max() < 0.99
