"""A VoxCPM2 checkpoint of random weights, in the official layout."""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from legato.models.voxcpm2.causal_layers import DILATIONS, KERNEL
from legato.models.voxcpm2.config import Config, Vae
from legato.models.voxcpm2.text import REFERENCE_END
from legato.nn.llama import LlamaConfig
from legato.synthetic import stop_circuit
from legato.synthetic.llama_layout import add_llama_stack
from legato.synthetic.random_weights import Layout, random_tensors
from legato.synthetic.stop_circuit import BALANCE, MARK, MARK_SIZE, TALLY, Wire
from legato.synthetic.tokenizer import write_tokenizer

_LOC_ENC, _LOC_DIT = "feat_encoder.encoder", "feat_decoder.estimator"


def config_json(full: bool) -> dict[str, Any]:
    head_size, heads = (128, 16) if full else (8, 4)
    factors = torch.logspace(0, 1.5, head_size // 2).tolist()
    local = {
        "hidden_dim": 1024 if full else 24,
        "ffn_dim": 4096 if full else 48,
        "num_heads": heads,
        "num_layers": 12 if full else 2,
        "kv_channels": head_size,
    }
    return {
        "architecture": "voxcpm2",
        "lm_config": {
            "bos_token_id": 1,
            "eos_token_id": 2,
            "hidden_size": 2048 if full else 48,
            "intermediate_size": 6144 if full else 96,
            "num_hidden_layers": 28 if full else 2,
            "num_attention_heads": heads,
            "num_key_value_heads": 2,
            "kv_channels": head_size,
            "vocab_size": 73_448 if full else 1280,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10_000,
            "max_position_embeddings": 32_768,
            "rope_scaling": {
                "type": "longrope",
                "short_factor": factors,
                "long_factor": factors,
                "original_max_position_embeddings": 32_768,
            },
            "use_mup": False,
            "scale_emb": 12,
            "scale_depth": 1.4,
            "dim_model_base": 256,
        },
        "patch_size": 4,
        "feat_dim": 64,
        "scalar_quantization_latent_dim": 512 if full else 4,
        "scalar_quantization_scale": 9,
        "residual_lm_num_layers": 8 if full else 1,
        "residual_lm_no_rope": True,
        "encoder_config": local,
        "dit_config": {**local, "mean_mode": False, "cfm_config": {"inference_cfg_rate": 2.0}},
        "audio_vae_config": (Vae() if full else Vae(encoder_dim=4, decoder_dim=128)).model_dump(),
        "max_length": 8192,
        "dtype": "bfloat16",
    }


def talker_layout(config: Config) -> Layout:
    layout = Layout()
    encoder, dit = config.local(config.encoder_config), config.local(config.dit_config)
    width, narrow = config.base_lm.width, config.scalar_quantization_latent_dim
    stacks: dict[str, LlamaConfig] = {
        "base_lm": config.base_lm,
        "residual_lm": config.residual_lm,
        _LOC_ENC: encoder,
        f"{_LOC_DIT}.decoder": dit,
    }
    for name, stack in stacks.items():
        add_llama_stack(layout, name, stack)
    layout["base_lm.embed_tokens.weight"] = (config.lm_config.vocab_size, width)
    layout["feat_encoder.special_token"] = (1, 1, 1, encoder.width)
    layout.linear("feat_encoder.in_proj", encoder.width, config.feat_dim)
    layout.linear(f"{_LOC_DIT}.in_proj", dit.width, config.feat_dim)
    layout.linear(f"{_LOC_DIT}.cond_proj", dit.width, config.feat_dim)
    layout.linear(f"{_LOC_DIT}.out_proj", config.feat_dim, dit.width)
    for mlp in ("time_mlp", "delta_time_mlp"):
        layout.linear(f"{_LOC_DIT}.{mlp}.linear_1", dit.width, dit.width)
        layout.linear(f"{_LOC_DIT}.{mlp}.linear_2", dit.width, dit.width)
    layout.linear("fsq_layer.in_proj", narrow, width)
    layout.linear("fsq_layer.out_proj", width, narrow)
    layout.linear("enc_to_lm_proj", width, encoder.width)
    layout.linear("lm_to_dit_proj", dit.width, width)
    layout.linear("res_to_dit_proj", dit.width, width)
    layout.linear("fusion_concat_proj", width, 2 * width)
    layout.linear("stop_proj", width, width)
    layout.linear("stop_head", 2, width, bias=False)
    return layout


def vae_layout(vae: Vae) -> Layout:
    layout = Layout()

    def conv(name: str, outputs: int, inputs: int, kernel: int) -> None:
        layout.conv(name, outputs, inputs, kernel, weight_norm="legacy")

    def snake(name: str, channels: int) -> None:
        layout[f"{name}.alpha"] = (1, channels, 1)

    def units(block: str, first: int, channels: int) -> None:
        for unit in range(first, first + len(DILATIONS)):
            snake(f"{block}.{unit}.block.0", channels)
            conv(f"{block}.{unit}.block.1", channels, 1, KERNEL)
            snake(f"{block}.{unit}.block.2", channels)
            conv(f"{block}.{unit}.block.3", channels, channels, 1)

    channels = vae.encoder_dim
    conv("encoder.block.0", channels, 1, KERNEL)
    for number, stride in enumerate(vae.encoder_rates, start=1):
        block = f"encoder.block.{number}.block"
        units(block, 0, channels)
        snake(f"{block}.3", channels)
        conv(f"{block}.4", 2 * channels, channels, 2 * stride)
        channels *= 2
    conv("encoder.fc_mu", vae.latent_dim, channels, 3)
    conv("encoder.fc_logvar", vae.latent_dim, channels, 3)

    channels, rates = vae.decoder_dim, len(vae.sr_bin_boundaries) + 1
    layout["decoder.sr_bin_boundaries"] = (rates - 1,)
    conv("decoder.model.0", vae.latent_dim, 1, KERNEL)
    conv("decoder.model.1", channels, vae.latent_dim, 1)
    for number, stride in enumerate(vae.decoder_rates, start=2):
        block = f"decoder.model.{number}.block"
        layout[f"decoder.sr_cond_model.{number}.scale_embed.weight"] = (rates, channels)
        layout[f"decoder.sr_cond_model.{number}.bias_embed.weight"] = (rates, channels)
        snake(f"{block}.0", channels)
        conv(f"{block}.1", channels, channels // 2, 2 * stride)  # transposed: inputs come first
        channels //= 2
        layout[f"{block}.1.bias"] = (channels,)
        units(block, 2, channels)
    last = len(vae.decoder_rates) + 2
    snake(f"decoder.model.{last}", channels)
    conv(f"decoder.model.{last + 1}", 1, channels, KERNEL)
    return layout


def write(folder: Path, full: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    content = config_json(full)
    config = Config.model_validate(content)
    (folder / "config.json").write_text(json.dumps(content, indent=2))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "LlamaTokenizer"}))
    special = ["<unk>", "<s>", "</s>", *(f"<marker_{number}>" for number in range(3, REFERENCE_END + 1))]
    spoken = write_tokenizer(folder, special, prefix_space=True)

    tensors = random_tensors(talker_layout(config), dtype=torch.bfloat16)
    stop_circuit.count_syllables(tensors["base_lm.embed_tokens.weight"], spoken)
    tensors["feat_encoder.special_token"][..., TALLY : BALANCE + 1] = 0
    stop_circuit.connect(tensors, _pacing_wires(config))
    save_file(tensors, folder / "model.safetensors")
    torch.save({"state_dict": vae_tensors(config.audio_vae_config)}, folder / "audiovae.pth")


def vae_tensors(vae: Vae) -> dict[str, Tensor]:
    tensors = random_tensors(vae_layout(vae))
    tensors["decoder.sr_bin_boundaries"] = torch.tensor(vae.sr_bin_boundaries, dtype=torch.int32)
    for key, tensor in tensors.items():
        if key.endswith("scale_embed.weight"):
            tensor.mul_(0.3).add_(1)
        elif key.endswith("block.3.weight_g"):
            tensor.mul_(0.3)  # keeps each residual unit from amplifying rounding errors
    tensors[f"decoder.model.{len(vae.decoder_rates) + 3}.weight_g"].mul_(0.08)  # about as loud as speech
    tensors["encoder.fc_mu.weight_g"][MARK] = tensors["encoder.fc_mu.bias"][MARK] = 0
    return tensors


def _pacing_wires(config: Config) -> list[Wire]:
    """About one patch for each syllable."""
    encoder = config.local(config.encoder_config)
    wires = [Wire(f"{_LOC_DIT}.out_proj", MARK, bias=-MARK_SIZE)]
    for name, stack in ((_LOC_ENC, encoder), ("base_lm", config.base_lm)):
        layers = [f"{name}.layers.{number}" for number in range(stack.layers)]
        wires += stop_circuit.reserve(
            f"{layer}.{out}" for layer in layers for out in ("self_attn.o_proj", "mlp.down_proj")
        )
        first = f"{layers[0]}.self_attn"
        wires += stop_circuit.average(
            f"{first}.q_proj", f"{first}.v_proj", f"{first}.o_proj", stack.head_size
        )
    return [
        *wires,
        *stop_circuit.reserve(["feat_encoder.in_proj", "enc_to_lm_proj"]),
        Wire("feat_encoder.in_proj", TALLY, MARK),
        # LocEnc's final norm divides by the size of its residual stream, which grows with depth.
        Wire("enc_to_lm_proj", TALLY, BALANCE, gain=-0.6 * math.sqrt(encoder.layers)),
        Wire("fsq_layer.in_proj", 0, BALANCE, gain=100),
        Wire("fsq_layer.out_proj", 0, 0),
        Wire("stop_proj", 0, 0),
        Wire("stop_head", 0, 0),
        Wire("stop_head", 1),
    ]
