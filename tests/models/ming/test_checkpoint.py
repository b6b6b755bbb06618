import json
import shutil

import pytest
import torch

from legato.errors import ConfigurationError
from legato.models.ming.backbone import load_backbone
from legato.models.ming.config import Config
from legato.models.ming.decoder import load_decoder
from legato.models.ming.head import load_head
from legato.models.ming.vae_encoder import load_encoder
from legato.synthetic import ming as synthetic
from tests.support.latent import load_talker
from tests.support.manifests import manifest, manifest_weights

FILES = {False: "Ming-omni-tts-0.5B/model.safetensors", True: "Ming-omni-tts-16.8B-A3B/*.safetensors"}


def full_config(moe):
    return Config.model_validate(synthetic.config_json(moe, full=True))


@pytest.mark.parametrize("moe", FILES)
def test_every_official_tensor_is_taken_or_knowingly_unused(moe):
    weights = manifest_weights("ming", FILES[moe])
    *_, decoder = (
        load(full_config(moe), weights, torch.device("meta"), torch.bfloat16)
        for load in (load_backbone, load_head, load_encoder, load_decoder)
    )
    assert weights.unexplained() == []
    assert (decoder.spec.samples_per_frame, decoder.spec.reach, decoder.delay) == (14_112, 97, 3087)
    assert decoder.istft.window.dtype == torch.float32


@pytest.mark.parametrize("moe", FILES)
def test_a_full_random_checkpoint_has_the_official_layout(moe):
    assert synthetic.checkpoint_layout(full_config(moe)) == manifest("ming")[FILES[moe]]


@pytest.mark.parametrize(
    ("section", "change", "named"),
    [
        ("ditar_config", {"qk_norm": "rms_norm"}, "ditar_config.qk_norm"),
        ("llm_config", {"first_k_dense_replace": 1}, "first_k_dense_replace"),
        ("llm_config", {"num_hidden_layers": 3}, r"model\.model\.layers\.2"),
        ("aggregator_config", {"depth": 1}, r"linear_proj_audio\.blocks\.1"),
    ],
)
def test_a_config_that_we_cannot_run_is_refused_by_name(pipeline, folder, tmp_path, section, change, named):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    content = json.loads((folder / "config.json").read_text())
    content[section].update(change)
    (tmp_path / "config.json").write_text(json.dumps(content))
    with pytest.raises(ConfigurationError, match=named):
        load_talker(pipeline, tmp_path)


def test_more_encoder_layers_than_there_are(pipeline, folder):
    with pytest.raises(ConfigurationError, match="vae_encoder_layers is 6"):
        load_talker(pipeline, folder, options={"vae_encoder_layers": 6})
