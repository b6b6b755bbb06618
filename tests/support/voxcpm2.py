"""The makers' VoxCPM2, on the weights of a checkpoint folder."""

import json
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch

import torch
from safetensors.torch import load_file
from transformers import LlamaTokenizerFast

from legato.nn import noise
from tests.support.references import reference


def makers_model(folder, lora=None):
    """In float32, and loaded strictly."""
    module = reference("voxcpm.model.voxcpm2")
    module.tqdm = lambda steps: steps
    content = json.loads((folder / "config.json").read_text())
    config = module.VoxCPMConfig.model_validate({**content, "dtype": "float32"})
    vae = module.AudioVAEV2(config.audio_vae_config)
    model = module.VoxCPM2Model(config, LlamaTokenizerFast.from_pretrained(folder), vae, device="cpu")
    vae_state = torch.load(folder / "audiovae.pth", weights_only=True)["state_dict"]
    state = load_file(folder / "model.safetensors")
    model.load_state_dict(
        state | {f"audio_vae.{key}": value for key, value in vae_state.items()}, assign=True
    )
    if lora:
        model.lora_config = module.LoRAConfig(**lora)
        model._apply_lora()
    return model.float().eval().requires_grad_(False)


def prompt_cache(model, clip, mode):
    """The makers' encoding of a 16 kHz clip, which they would read from a file."""
    librosa = SimpleNamespace(load=lambda *_, **__: (clip.samples, clip.sample_rate))
    with patch.object(reference("voxcpm.model.voxcpm2"), "librosa", librosa):
        return model.build_prompt_cache(
            prompt_text=None if mode == "reference" else clip.transcript,
            prompt_wav_path=None if mode == "reference" else "clip",
            reference_wav_path=None if mode == "continuation" else "clip",
        )


@contextmanager
def our_noise(seed):
    """Within the block, the makers' solver starts each patch from the noise that ours would."""
    indices = count()

    def draw(shape, dtype, **_):
        rows, channels, frames = shape
        values = noise.normal(torch.tensor(seed), torch.tensor(next(indices)), channels * frames)
        return values.view(rows, frames, channels).mT.to(dtype)

    with patch.object(torch, "randn", draw):
        yield
