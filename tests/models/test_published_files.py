"""The makers' own `config.json` files, and the pinned revisions."""

import json
import math

import pytest

from legato.deploy import load_plan
from legato.models.ming.config import Config as MingConfig
from legato.models.voxcpm2.config import Config as VoxConfig
from legato.synthetic import ming, voxcpm2
from tests.support.manifests import manifest
from tests.support.outside import outside_file


def published(name):
    return json.loads(outside_file(f"models/real/{name}.config.json").read_text())


def test_voxcpm2s_config_gives_the_official_layout():
    config = VoxConfig.model_validate(published("voxcpm2"))
    assert voxcpm2.talker_layout(config) == manifest("voxcpm2")["model.safetensors"]
    assert voxcpm2.vae_layout(config.audio_vae_config) == manifest("voxcpm2")["audiovae.pth"]
    assert config.residual_lm.rope_theta is None


def test_mings_config_gives_the_official_layout():
    config = MingConfig.model_validate(published("ming-0.5b"))
    layout = ming.checkpoint_layout(config)
    assert layout == manifest("ming")["Ming-omni-tts-0.5B/model.safetensors"]
    # The published file also stores the tied output layer. What is left over is its header.
    weights = sum(map(math.prod, layout.values())) + config.llm_config.vocab_size * config.backbone.width
    assert 0 < 3_231_324_920 - 2 * weights < 200_000
    assert config.audio_tokenizer_config.dec_kwargs.backbone.window == 65


@pytest.mark.parametrize("profile", ["voxcpm2", "cosyvoice3", "indextts2", "ming_tts"])
def test_a_profile_pins_its_checkpoint_unless_another_revision_is_chosen(profile):
    plan = load_plan(profile)
    name, _, commit = plan.talker.for_replica(0).model.partition("@")
    assert (name, len(commit)) == (plan.model, 40)
    assert load_plan(profile, model=f"{name}@main").code2wav.for_replica(0).model == f"{name}@main"
