"""Ming-omni-tts checkpoints of random weights, in the official layout but for the full MoE's experts."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from legato.models.latent.transformer import rope_frequencies
from legato.models.ming import prompt
from legato.models.ming.backbone import PREFIX, embedding_key
from legato.models.ming.config import SPEAKER_WIDTH, Config, FlowStack
from legato.models.ming.decoder import HOPS_PER_WINDOW
from legato.models.ming.head import TIME_FEATURES
from legato.models.ming.vae_encoder import POOLING_LAYERS
from legato.synthetic import stop_circuit
from legato.synthetic.llama_layout import add_llama_stack, add_swiglu
from legato.synthetic.random_weights import Layout, random_tensors
from legato.synthetic.stand_in_graphs import write_speaker_graph
from legato.synthetic.stop_circuit import BALANCE, MARK, MARK_SIZE, TALLY, Wire
from legato.synthetic.tokenizer import write_tokenizer

_AGGREGATOR, _DIT = "linear_proj_audio", "flowloss.cfm.model"
_LAYERS_PER_SHARD = 4
_EXPERTS_FILE = "experts.pt"


def _stack(layers: int, width: int, ffn_width: int, heads: int, kv_heads: int, **more: Any) -> dict[str, Any]:
    return {
        "model_type": "qwen2",
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": ffn_width,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-6,
        "rope_theta": 1_000_000.0,
        "max_position_embeddings": 32_768,
        **more,
    }


def config_json(moe: bool, full: bool) -> dict[str, Any]:
    qwen = (24, 896, 4864, 14, 2)
    sizes = ((28, 2048, 5632, 16, 4) if moe else qwen) if full else (2, 128, 128, 4, 2)
    llm = _stack(
        *sizes, vocab_size=(126_464 if moe else 151_936) if full else 1280, tie_word_embeddings=not moe
    )
    if moe:
        llm |= {
            "model_type": "bailing_moe",
            "rms_norm_eps": 1e-5,
            "rope_theta": 600_000.0,
            "rope_scaling": {"type": "3D"},
            "use_bias": False,
            "use_qkv_bias": False,
            "num_experts": 64 if full else 8,
            "num_experts_per_tok": 6 if full else 2,
            "num_shared_experts": 2,
            "moe_intermediate_size": 1408 if full else 64,
            "norm_topk_prob": True,
            "first_k_dense_replace": 0,
            "multi_gate": True,
        }
    windowed = {"vocab_size": 1, "use_sliding_window": True, "max_window_layers": 0}
    # The tiny decoder reaches back 6 patches, so that an ordinary sentence outlasts its memory.
    encoder = _stack(*(qwen if full else (5, 32, 48, 4, 2)), sliding_window=64 if full else 28, **windowed)
    decoder = encoder if full else {**encoder, "num_hidden_layers": 3}
    flow = (
        {"hidden_size": 1024, "depth": 8, "num_heads": 16}
        if full
        else {"hidden_size": 24, "depth": 2, "num_heads": 2}
    )
    return {
        "model_type": "bailingmm" if moe else "dense",
        "llm_config": llm,
        "ditar_config": {**flow, "patch_size": 4, "history_patch_size": 32},
        "aggregator_config": flow,
        "audio_tokenizer_config": {
            "sample_rate": 44_100,
            "patch_size": 4,
            "enc_kwargs": {"backbone": encoder, "input_dim": 882, "hop_size": 882, "latent_dim": 64},
            "dec_kwargs": {"backbone": decoder, "output_dim": 882, "latent_dim": 64},
        },
    }


def checkpoint_layout(config: Config) -> Layout:
    layout = Layout()
    width, latent_dim = config.backbone.width, config.latent_dim
    layout[embedding_key(config)] = (config.llm_config.vocab_size, width)
    if config.is_moe:
        _add_moe(layout, config)
    else:
        add_llama_stack(layout, PREFIX[:-1], config.backbone)
    _add_flow_stack(layout, _AGGREGATOR, config.aggregator_config, latent_dim, width)
    layout[f"{_AGGREGATOR}.word_embedder.weight"] = (1, config.aggregator_config.hidden_size)
    _add_flow_stack(layout, _DIT, config.ditar_config, latent_dim, latent_dim)
    dit_width = config.ditar_config.hidden_size
    layout.linear(f"{_DIT}.t_embedder.time_mlp.0", dit_width, TIME_FEATURES)
    layout.linear(f"{_DIT}.t_embedder.time_mlp.2", dit_width, dit_width)
    layout.linear(f"{_DIT}.c_embedder.cond_embedder", dit_width, width)
    layout.linear("stop_head", 2, width)
    layout.linear("spk_head", width, SPEAKER_WIDTH)
    _add_vae(layout, config)
    return layout


def _add_moe(layout: Layout, config: Config) -> None:
    stack, llm = config.backbone, config.llm_config
    width, inner = stack.width, llm.moe_intermediate_size
    for number in range(stack.layers):
        layer = f"{PREFIX}layers.{number}"
        qkv_width = (stack.heads + 2 * stack.kv_heads) * stack.head_size
        layout.linear(f"{layer}.attention.query_key_value", qkv_width, width, stack.qkv_bias)
        layout.linear(f"{layer}.attention.dense", width, stack.heads * stack.head_size, bias=False)
        for expert in range(llm.num_experts):
            add_swiglu(layout, f"{layer}.mlp.experts.{expert}", width, inner)
        add_swiglu(layout, f"{layer}.mlp.shared_experts", width, llm.num_shared_experts * inner)
        for gate in ("gate", "audio_gate", "image_gate"):
            layout.linear(f"{layer}.mlp.{gate}", llm.num_experts, width, bias=False)
        layout.norm(f"{layer}.input_layernorm", width, bias=False)
        layout.norm(f"{layer}.post_attention_layernorm", width, bias=False)
    layout.norm(f"{PREFIX}norm", width, bias=False)
    layout.linear("model.lm_head", llm.vocab_size, width, bias=False)


def _add_flow_stack(layout: Layout, name: str, stack: FlowStack, inputs: int, outputs: int) -> None:
    width = stack.hidden_size
    layout.linear(f"{name}.x_embedder", width, inputs)
    layout[f"{name}.rotary_embed.inv_freq"] = (width // stack.num_heads // 2,)
    for number in range(stack.depth):
        block = f"{name}.blocks.{number}"
        for part in ("to_q", "to_k", "to_v", "to_out.0"):
            layout.linear(f"{block}.attn.{part}", width, width)
        layout.linear(f"{block}.mlp.ff.0.0", stack.ffn_width, width)
        layout.linear(f"{block}.mlp.ff.2", width, stack.ffn_width)
        layout.norm(f"{block}.norm1", width, bias=False)
        layout.norm(f"{block}.norm2", width, bias=False)
    layout.norm(f"{name}.final_layer.norm_final", width, bias=False)
    layout.linear(f"{name}.final_layer.linear", outputs, width)


def _add_vae(layout: Layout, config: Config) -> None:
    vae = config.audio_tokenizer_config
    encoder, decoder, hop = vae.enc_kwargs.backbone, vae.dec_kwargs.backbone, vae.dec_kwargs.output_dim
    stacks = {
        "audio.encoder.encoder": encoder.llama(),
        "audio.encoder.aggregator": encoder.llama(POOLING_LAYERS),
        "audio.decoder.decoder": decoder.llama(),
    }
    for name, stack in stacks.items():
        add_llama_stack(layout, name, stack)
        layout[f"{name}.embed_tokens.weight"] = (1, stack.width)
    width = encoder.hidden_size
    layout["audio.encoder.cls_embed"] = (1, 1, width)
    layout.linear("audio.encoder.fc1", width, hop, bias=False)
    layout.linear("audio.encoder.fc2", width, width)
    layout.linear("audio.encoder.fc3", 2 * config.latent_dim, width)
    layout.norm("audio.encoder.norm", width)
    layout.linear("audio.decoder.fc1", decoder.hidden_size, config.latent_dim)
    layout.linear("audio.decoder.head.out", HOPS_PER_WINDOW * hop + 2, decoder.hidden_size)
    layout["audio.decoder.head.istft.window"] = (HOPS_PER_WINDOW * hop,)


def write_dense(folder: Path, full: bool) -> None:
    _write(folder, moe=False, full=full)


def write_moe(folder: Path, full: bool) -> None:
    _write(folder, moe=True, full=full)


def _write(folder: Path, moe: bool, full: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    content = config_json(moe, full)
    config = Config.model_validate(content)
    (folder / "config.json").write_text(json.dumps(content, indent=2))
    write_speaker_graph(folder / "campplus.onnx")
    spoken = write_tokenizer(folder, _markup(prompt.MOE if moe else prompt.DENSE), prefix_space=False)

    layout, wires = checkpoint_layout(config), _pacing_wires(config)
    shards = dict(_shards(layout)) if moe else {"model.safetensors": layout}
    files = {key: name for name, keys in shards.items() for key in keys}
    if moe and full:
        experts = _shared_experts(layout, wires)
        torch.save(experts, folder / _EXPERTS_FILE)
        files |= dict.fromkeys(experts, _EXPERTS_FILE)
    for name, shapes in shards.items():
        tensors = random_tensors(
            {key: shapes[key] for key in shapes if files[key] == name}, dtype=torch.bfloat16
        )
        _fill_in_constants(tensors, spoken, config)
        stop_circuit.connect(tensors, wires)
        save_file(tensors, folder / name, metadata={"format": "pt"})
    if moe:
        index = {"metadata": {}, "weight_map": files}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))


def _shared_experts(layout: Layout, wires: list[Wire]) -> dict[str, Tensor]:
    """Every layer's experts are the first's, and a pickle stores those once: 1 GB in place of 31.

    Each layer still gets a copy of its own on the device, so a step reads as much as with real weights.
    """
    firsts = {key: re.sub(r"\.layers\.\d+\.", ".layers.0.", key) for key in layout if ".experts." in key}
    drawn = random_tensors({key: layout[key] for key in firsts.values()}, dtype=torch.bfloat16)
    stop_circuit.connect(drawn, wires)
    return {key: drawn[first] for key, first in firsts.items()}


def _markup(template: prompt.Template) -> list[str]:
    """Each fixed piece of the prompt becomes one token, so that none of it counts as speech."""
    pieces = [*template.user, *template.speaker, *template.assistant, *prompt.TASKS.values()]
    return list(
        dict.fromkeys([prompt.END_OF_CAPTION, prompt.AUDIO, prompt.PATCH, prompt.TEXT_LABEL, *pieces])
    )


def _shards(layout: Layout) -> Iterator[tuple[str, Layout]]:
    groups: dict[int, Layout] = {}
    for key, shape in layout.items():
        layer = re.match(rf"{re.escape(PREFIX)}layers\.(\d+)", key)
        groups.setdefault(int(layer[1]) // _LAYERS_PER_SHARD if layer else -1, Layout())[key] = shape
    for number, group in enumerate(groups.values(), start=1):
        yield f"model-{number:05}-of-{len(groups):05}.safetensors", group


def _fill_in_constants(tensors: dict[str, Tensor], spoken: list[int], config: Config) -> None:
    for key, tensor in tensors.items():
        if key.endswith("inv_freq"):
            tensors[key] = rope_frequencies(2 * len(tensor), 10_000)
        elif key.endswith("istft.window"):
            tensor.copy_(torch.hann_window(len(tensor)))
        elif key.endswith("head.out.bias"):
            tensor[: len(tensor) // 2] += 1  # log magnitudes: about as loud as speech
        elif key.endswith("word_embedder.weight"):
            tensor[:, TALLY : BALANCE + 1] = 0
        elif key == embedding_key(config):
            stop_circuit.count_syllables(tensor, spoken)


def _pacing_wires(config: Config) -> list[Wire]:
    """About one patch for every two syllables."""
    stack, aggregator = config.backbone, config.aggregator_config
    layers = [key.removesuffix(".weight") for key in checkpoint_layout(config) if key.endswith(".weight")]
    writers = ("o_proj", "dense", "down_proj", "to_out.0", "ff.2", "x_embedder", "linear", "spk_head")
    wires = stop_circuit.reserve(
        layer
        for layer in layers
        if layer.startswith((PREFIX, _AGGREGATOR, "spk_head")) and layer.endswith(writers)
    )
    if config.is_moe:
        qkv, out = f"{PREFIX}layers.0.attention.query_key_value", f"{PREFIX}layers.0.attention.dense"
        wires += stop_circuit.average(
            qkv, qkv, out, stack.head_size, (stack.heads + stack.kv_heads) * stack.head_size
        )
    else:
        first = f"{PREFIX}layers.0.self_attn"
        wires += stop_circuit.average(
            f"{first}.q_proj", f"{first}.v_proj", f"{first}.o_proj", stack.head_size
        )
    first = f"{_AGGREGATOR}.blocks.0.attn"
    head_size = aggregator.hidden_size // aggregator.num_heads
    return [
        *wires,
        *stop_circuit.average(f"{first}.to_q", f"{first}.to_v", f"{first}.to_out.0", head_size),
        Wire(f"{_DIT}.final_layer.linear", MARK, bias=MARK_SIZE),
        Wire("audio.encoder.fc3", MARK),
        Wire("audio.encoder.fc3", config.latent_dim + MARK, bias=-20),  # its deviation
        Wire(f"{_AGGREGATOR}.x_embedder", TALLY, MARK),
        # The aggregator's final norm divides by the size of its residual stream, which grows with depth.
        Wire(f"{_AGGREGATOR}.final_layer.linear", TALLY, BALANCE, gain=-1.1 * math.sqrt(aggregator.depth)),
        Wire("stop_head", 0, BALANCE),
        Wire("stop_head", 1),
    ]
