import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from legato.contract.frames import Frames
from legato.errors import ConfigurationError
from legato.models.voxcpm2 import vae
from legato.models.voxcpm2.backbone import load_backbone
from legato.models.voxcpm2.config import Config
from legato.models.voxcpm2.head import Solver, load_head
from legato.synthetic import voxcpm2 as synthetic
from tests.support.latent import load_decoder, load_talker, play
from tests.support.manifests import manifest, manifest_weights

FULL = Config.model_validate(synthetic.config_json(full=True))
META = torch.device("meta")


def test_the_talker_takes_every_official_tensor():
    weights = manifest_weights("voxcpm2", "model.safetensors")
    load_head(FULL, weights, META, torch.bfloat16, Solver())
    backbone = load_backbone(FULL, weights, META, torch.bfloat16)
    assert weights.unexplained() == []
    assert (backbone.kv.layers, backbone.kv.heads, backbone.kv.head_size) == (36, 2, 128)


def test_the_vae_takes_every_official_tensor():
    weights = manifest_weights("voxcpm2", "audiovae.pth")
    vae.VaeEncoder(FULL, weights)
    decoder = vae.VaeDecoder(FULL, weights)
    assert weights.unexplained() == []
    assert (decoder.spec.samples_per_frame, decoder.spec.sample_rate, decoder.spec.reach) == (7680, 48_000, 5)
    assert decoder.blank.numel() == 161_856


def test_a_full_random_checkpoint_has_the_official_layout():
    official = manifest("voxcpm2")
    assert synthetic.talker_layout(FULL) == official["model.safetensors"]
    assert synthetic.vae_layout(FULL.audio_vae_config) == official["audiovae.pth"]


def test_the_vae_may_be_a_safetensors_file(folder, decoder, tmp_path):
    shutil.copy(folder / "config.json", tmp_path)
    save_file(torch.load(folder / "audiovae.pth")["state_dict"], tmp_path / "audiovae.safetensors")
    frames = Frames(np.zeros((2, 1), np.int32), np.ones((2, 256), np.float32))
    assert np.array_equal(play(load_decoder("voxcpm2", tmp_path), frames), play(decoder, frames))


@pytest.mark.parametrize(
    ("section", "change", "named"),
    [
        (None, {"architecture": "voxcpm"}, "architecture"),
        ("lm_config", {"use_mup": True}, "lm_config.use_mup"),
        ("lm_config", {"max_position_embeddings": 65_536}, "LongRoPE"),
        ("dit_config", {"num_layers": 3}, "feat_decoder.estimator.decoder.layers.2"),
        (None, {"residual_lm_num_layers": 2}, "residual_lm.layers.1"),
        ("encoder_config", {"num_layers": 1}, "feat_encoder.encoder.layers.1"),
        ("audio_vae_config", {"use_noise_block": True}, "use_noise_block"),
    ],
)
def test_a_config_that_we_cannot_run_is_refused_by_name(folder, tmp_path, section, change, named):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    content = json.loads((folder / "config.json").read_text())
    (content[section] if section else content).update(change)
    (tmp_path / "config.json").write_text(json.dumps(content))
    with pytest.raises(ConfigurationError, match=named):
        load_talker("voxcpm2", tmp_path)


def test_a_damaged_tokenizer_is_named(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(ConfigurationError, match=r"tokenizer\.json"):
        load_talker("voxcpm2", tmp_path)
