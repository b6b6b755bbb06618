import json

import pytest
import torch
from safetensors.torch import save_file

from legato.contract.talker import TalkRequest
from legato.errors import ConfigurationError
from legato.models.voxcpm2 import RUNTIME
from legato.models.voxcpm2.lora import with_adapter
from legato.nn.weights import Weights
from tests.support.latent import assert_close, load_talker
from tests.support.talking import talk_alone
from tests.support.voxcpm2 import makers_model, our_noise

LAYERS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
EVERYWHERE = {"enable_lm": True, "enable_dit": True, "enable_proj": True, "target_modules_lm": LAYERS}
LAYER = "base_lm.layers.0.self_attn.o_proj"


def write_config(folder, **config):
    (folder / "lora_config.json").write_text(json.dumps({"base_model": None, "lora_config": config}))


def test_a_merged_adapter_speaks_as_the_makers_module_does(folder, talker, tmp_path):
    config = {**EVERYWHERE, "r": 4, "alpha": 6}
    makers = makers_model(folder, lora=config)
    generator = torch.Generator().manual_seed(0)
    adapter = {
        key: 0.02 * torch.randn(tensor.shape, generator=generator)
        for key, tensor in makers.state_dict().items()
        if "lora_" in key
    }
    save_file(adapter, tmp_path / "lora_weights.safetensors")
    write_config(tmp_path, **config)
    assert makers.load_lora_weights(str(tmp_path))[1] == []

    request = TalkRequest("Hello there.", 7, max_frames=3)
    ours = talk_alone(
        load_talker("voxcpm2", folder, options={RUNTIME + "startup_lora_path": str(tmp_path)}), request
    )
    with our_noise(7):
        _, _, patches = makers.generate_with_prompt_cache(request.text, None, max_len=3)
    assert_close(ours.latents, patches.flatten(1))
    assert abs(ours.latents - talk_alone(talker, request).latents).max() > 0.01


def base():
    return Weights("base", {f"{LAYER}.weight": torch.ones(3, 5), "norm.weight": torch.ones(5)})


def pair(rank=8, layer=LAYER, inputs=5, value=1.0):
    return {f"{layer}.lora_A": torch.ones(rank, inputs), f"{layer}.lora_B": torch.full((3, rank), value)}


@pytest.mark.parametrize(
    ("file", "given", "content"),
    [
        ("lora_weights.ckpt", "", {"state_dict": pair()}),
        ("mine.pth", "mine.pth", pair()),
        ("mine.safetensors", "mine.safetensors", pair(layer=LAYER.replace(".layers", "._orig_mod.layers"))),
    ],
)
def test_each_of_the_makers_formats_with_their_default_scale(tmp_path, file, given, content):
    (save_file if file.endswith("safetensors") else torch.save)(content, tmp_path / file)
    merged = with_adapter(base(), str(tmp_path / given), torch.float32)
    assert torch.equal(merged.take(f"{LAYER}.weight"), torch.full((3, 5), 1 + 8 * 16 / 8))
    assert merged.unexplained() == ["norm.weight"]


@pytest.mark.parametrize(
    ("tensors", "config", "message"),
    [
        (None, None, "neither a file nor a folder"),
        ({"weight": torch.ones(1)}, None, "not a VoxCPM2 adapter"),
        (pair(32), None, "keep the adapter's own lora_config.json"),
        (pair(), {"r": 0}, "a rank `r` above 0"),
        (pair(layer="norm"), None, "not a linear layer"),
        (pair(layer="elsewhere"), None, "not a linear layer"),
        (pair(inputs=4), None, "has shape"),
        (pair(value=float("nan")), None, "not finite"),
        ({f"{LAYER}.lora_A": torch.ones(8, 5)}, None, "lora_B' is missing"),
        (pair() | {"other.lora_B": torch.ones(3, 8)}, None, "other.lora_B"),
    ],
)
def test_an_adapter_that_does_not_fit_stops_the_start(tmp_path, tensors, config, message):
    if tensors:
        save_file(tensors, tmp_path / "lora_weights.safetensors")
    if config:
        write_config(tmp_path, **config)
    with pytest.raises(ConfigurationError, match=message):
        with_adapter(base(), str(tmp_path), torch.float32)
