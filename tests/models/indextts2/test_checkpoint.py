"""The loaders against the release's key lists, and against damaged or incomplete folders."""

import logging
import os
import shutil
from dataclasses import replace

import pytest
import torch

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import VoiceSource
from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.indextts2 import decoder, files, talker
from legato.models.indextts2.bigvgan import load_bigvgan
from legato.models.indextts2.campplus import load_campplus
from legato.models.indextts2.codec import load_codec_encoder
from legato.models.indextts2.conditioning import load_conditioning
from legato.models.indextts2.config import RELEASE, VocoderConfig
from legato.models.indextts2.dit import load_dit
from legato.models.indextts2.gpt import load_gpt
from legato.models.indextts2.head import load_head
from legato.models.indextts2.regulator import load_content_encoder
from legato.models.indextts2.w2v_bert import load_w2v_bert
from legato.synthetic.indextts2_layout import layouts
from tests.support.indextts2 import decode_alone, hum, random_frames, random_voice
from tests.support.manifests import manifest, manifest_weights
from tests.support.talking import talk_alone

META = torch.device("meta")
AUXILIARIES = (files.CODEC, files.CAMPPLUS, files.BIGVGAN, files.W2V_BERT)
LISTED_AS = {part.local_weights: f"{part.repository}:{part.weights}" for part in AUXILIARIES}


def test_every_key_of_the_release_is_loaded_or_known_to_be_unused():
    gpt, s2mel = manifest_weights("indextts2", files.GPT), manifest_weights("indextts2", files.S2MEL)
    codec, campplus, bigvgan, w2v = (manifest_weights("indextts2", name) for name in LISTED_AS.values())

    load_gpt(RELEASE.gpt, gpt, META, torch.float32)
    load_head(RELEASE.gpt, gpt, s2mel, {}, META, torch.float32)
    load_conditioning(RELEASE, gpt, META)
    load_codec_encoder(RELEASE.semantic_codec, codec, META)
    load_content_encoder(RELEASE, s2mel, codec, META)
    load_dit(RELEASE.s2mel, s2mel, 25, META, torch.float32)
    assert load_bigvgan(VocoderConfig(), bigvgan, META, torch.float32).reach == 38
    load_campplus(campplus, META)
    load_w2v_bert({}, w2v, META)

    gpt.ignore("text_head.*", "*.pos_enc.pe")
    s2mel.ignore("*.x_embedder.*", "*.cond_embedder.*", "*.content_mask_embedder.*", "*.input_pos", "*.freqs")
    s2mel.ignore("*.layers.[0-6].skip_in_linear.*", "*/embedding.weight", "*/mask_token")
    codec.ignore("decoder.*")
    bigvgan.ignore("*.filter")
    w2v.ignore("masked_spec_embed", *(f"encoder.layers.{layer}.*" for layer in range(17, 24)))
    assert [key for file in (gpt, s2mel, codec, campplus, bigvgan, w2v) for key in file.unexplained()] == []


def test_the_full_random_checkpoint_has_the_release_s_keys_and_shapes():
    release, ours = manifest("indextts2"), layouts(RELEASE, VocoderConfig(), {})
    assert {LISTED_AS.get(path, path) for path in ours} == set(release)
    for path, shapes in ours.items():
        assert shapes.items() <= release[LISTED_AS.get(path, path)].items()


@pytest.fixture
def copy(tiny, tmp_path):
    """A checkpoint whose files can be unlinked and replaced."""
    folder = shutil.copytree(tiny.folder, tmp_path / "copy", copy_function=os.link)
    return StageSettings("indextts2", str(folder), options={"diffusion_steps": 3}), folder


def replace_file(path, content):
    path.unlink()
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)


def test_training_wrappers_around_the_weights_are_accepted(tiny, tiny_talker, voice, copy):
    settings, folder = copy
    replace_file(folder / files.GPT, {"model": torch.load(folder / files.GPT)})
    net = torch.load(folder / files.S2MEL)["net"]
    wrapped = {name: {f"module.{key}": value for key, value in part.items()} for name, part in net.items()}
    replace_file(folder / files.S2MEL, {"net": wrapped, "optimizer": {"step": torch.ones(1)}, "epoch": 3})

    request = TalkRequest("Hello.", 1, voice, max_frames=5)
    assert (
        talk_alone(talker.load(settings), request).latents == talk_alone(tiny_talker, request).latents
    ).all()
    segment = random_voice(), random_frames(5)
    assert (decode_alone(decoder.load(settings), *segment) == decode_alone(tiny.decoder(), *segment)).all()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (files.CONFIG, b"gpt: {}", "not a config of IndexTTS2 .*: semantic_codec"),
        (files.CONFIG, b"!!python/object/apply:os.getcwd []", "cannot read"),
        (files.S2MEL, {"net": {}}, "is missing"),
        (files.TOKENIZER, b"nonsense", "cannot read"),
        (files.EMOTION_VECTORS, torch.zeros(5, 5), "has shape"),
        (files.CAMPPLUS.local_weights, b"nonsense", "campplus_cn_common.bin"),
        (f"{files.EMOTION_TEXT_MODEL}/model.safetensors", b"nonsense", "emo_text_model: false"),
    ],
)
def test_a_damaged_file_is_named(copy, file, content, message):
    settings, folder = copy
    replace_file(folder / file, content)
    with pytest.raises(ConfigurationError, match=message):
        talker.load(settings)


@pytest.mark.parametrize("part", AUXILIARIES, ids=lambda part: part.subfolder)
def test_an_auxiliary_model_comes_from_the_hub_at_its_pinned_revision(hub, tmp_path, part):
    def publish(content, commit=None):
        hub.publish(part.repository, dict.fromkeys([part.weights, *part.configs], content), commit)

    publish(b"newest")
    with pytest.raises(ConfigurationError, match=f"{part.repository}@{part.revision}.*{part.option}: main"):
        part.weights_file(tmp_path)
    assert part.weights_file(tmp_path, {part.option: "main"}).read_bytes() == b"newest"
    publish(b"pinned", part.revision)
    publish(b"newer still")
    assert part.weights_file(tmp_path).read_bytes() == b"pinned"


@pytest.mark.parametrize(("stage", "part"), [(talker, files.CAMPPLUS), (decoder, files.BIGVGAN)])
def test_each_stage_takes_the_revision_that_the_options_name(hub, copy, stage, part):
    settings, folder = copy
    shutil.rmtree(folder / part.subfolder)
    with pytest.raises(ConfigurationError, match=f"{part.repository}@mine"):
        stage.load(replace(settings, options={part.option: "mine"}))


@pytest.mark.parametrize("stage", [talker, decoder])
def test_indextts_2_5_under_another_name_is_refused_before_any_download(hub, stage):
    names = [files.CONFIG, files.GPT, files.S2MEL, "codec.pth", "multilingual_zh_ja_yue_char_del.tiktoken"]
    hub.publish("someone/tts", dict.fromkeys(names, b"content"))
    with pytest.raises(ConfigurationError, match=r"is IndexTTS-2\.5"):
        stage.load(StageSettings("indextts2", "someone/tts"))
    assert hub.downloaded == []


def test_the_auxiliary_models_may_lie_where_the_makers_download_puts_them(tiny, copy):
    settings, folder = copy
    cache = folder / "hf_cache"
    cache.mkdir()
    (folder / "w2v-bert-2.0").rename(cache / "w2v-bert-2.0")
    (folder / files.BIGVGAN.subfolder).rename(cache / "bigvgan")
    (folder / files.CODEC.local_weights).rename(cache / "semantic_codec_model.safetensors")
    (folder / files.CAMPPLUS.local_weights).rename(cache / "campplus_cn_common.bin")
    for part in (files.CODEC, files.CAMPPLUS):
        shutil.rmtree(folder / part.subfolder)
    assert all(cache in part.weights_file(folder).parents for part in AUXILIARIES)
    assert talker.load(settings).prepare_voice(VoiceSource([hum(1)])).decoder["codes"].size
    assert decode_alone(decoder.load(settings), random_voice(), random_frames(5)).size

    (cache / "bigvgan/config.json").unlink()
    with pytest.raises(ConfigurationError, match=r"bigvgan' lacks config\.json"):
        files.BIGVGAN.weights_file(folder)


def test_the_emotion_text_model_is_optional(copy, voice):
    settings, folder = copy
    shutil.rmtree(folder / files.EMOTION_TEXT_MODEL)
    with pytest.raises(InvalidRequestError, match="reads emotion from text"):
        talker.load(settings).prompt(TalkRequest("Hello.", 1, voice, params={"use_emo_text": True}))
    with pytest.raises(ConfigurationError, match=r"lacks qwen0\.6b"):
        talker.load(replace(settings, options={"emo_text_model": True}))


def test_start_up_names_the_licences(tiny, caplog):
    with caplog.at_level(logging.WARNING):
        tiny.decoder()
    assert "bilibili Model Use License" in caplog.text
    assert "amphion/MaskGCT (CC BY-NC 4.0, NON-COMMERCIAL)" in caplog.text
