"""Each stock backbone as vLLM needs it described: a `config.json`, and the tensors to take from the files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from legato.engine.head import StockBackbone
from legato.errors import ConfigurationError
from legato.nn.llama import LlamaConfig
from legato.nn.weights import Weights

VOCABULARY = 64
"""vLLM embeds and samples only a placeholder id, so its own tables can be tiny."""

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Architecture:
    """One backbone, as vLLM needs it described."""

    config: dict[str, Any]
    width: int
    shapes: Shapes
    """Of every tensor that the backbone needs, by its key below the prefix."""


def describe(stock: StockBackbone) -> Architecture:
    try:
        return _ARCHITECTURES[stock.architecture](stock.config)
    except KeyError as error:
        raise ConfigurationError(
            f"the {stock.architecture} backbone's configuration lacks {error}"
        ) from error


def model_config(stock: StockBackbone, max_model_len: int) -> dict[str, Any]:
    """Also tells the plugin, in whichever process it runs, where the weights are."""
    architecture = describe(stock)
    return architecture.config | {
        "vocab_size": VOCABULARY,
        "bos_token_id": None,
        "eos_token_id": None,
        "max_position_embeddings": max_model_len,
        "legato_weights": {
            "architecture": stock.architecture,
            "config": dict(stock.config),
            "files": [str(path.absolute()) for path in stock.files],
            "prefix": stock.prefix,
        },
    }


def stock_of(source: Mapping[str, Any]) -> StockBackbone:
    """The backbone that `legato_weights` names."""
    files = [Path(name) for name in source["files"]]
    return StockBackbone(source["architecture"], source["config"], files, source["prefix"])


def read_tensors(stock: StockBackbone) -> Iterator[tuple[str, Tensor]]:
    """Memory-mapped. A missing or misshapen tensor fails by name, where vLLM might crop it or leave a gap."""
    files = [
        Weights.open(path).without_prefix("model/", "module.").under(stock.prefix) for path in stock.files
    ]
    return take_tensors(files, describe(stock).shapes)


def take_tensors(files: Sequence[Weights], shapes: Shapes) -> Iterator[tuple[str, Tensor]]:
    for key, shape in shapes.items():
        holder = next((weights for weights in files if key in weights), files[0])
        yield key, holder.take(key, shape)


def _per_layer(name: str, count: int, layer: Shapes) -> Shapes:
    return {f"{name}.{number}.{key}": shape for number in range(count) for key, shape in layer.items()}


def _swiglu(name: str, width: int, ffn_width: int) -> Shapes:
    return {
        f"{name}.gate_proj.weight": (ffn_width, width),
        f"{name}.up_proj.weight": (ffn_width, width),
        f"{name}.down_proj.weight": (width, ffn_width),
    }


def _llama_like(sizes: LlamaConfig, config: dict[str, Any], layer: Shapes) -> Architecture:
    common = {
        # transformers has no `bailing_moe`. Any type that it knows carries further keys through.
        "model_type": "qwen2",
        "num_hidden_layers": sizes.layers,
        "hidden_size": sizes.width,
        "intermediate_size": sizes.ffn_width,
        "num_attention_heads": sizes.heads,
        "num_key_value_heads": sizes.kv_heads,
        "head_dim": sizes.head_size,
        "rms_norm_eps": sizes.norm_eps,
        "rope_parameters": {"rope_type": "default", "rope_theta": sizes.rope_theta},
    }
    norms = dict.fromkeys(("input_layernorm.weight", "post_attention_layernorm.weight"), (sizes.width,))
    shapes = _per_layer("layers", sizes.layers, layer | norms) | {"norm.weight": (sizes.width,)}
    return Architecture(common | config, sizes.width, shapes)


def _qwen2(source: Mapping[str, Any]) -> Architecture:
    sizes = LlamaConfig.from_transformers(source)
    layer = _swiglu("mlp", sizes.width, sizes.ffn_width)
    layer["self_attn.o_proj.weight"] = (sizes.width, sizes.heads * sizes.head_size)
    for name, heads in (("q", sizes.heads), ("k", sizes.kv_heads), ("v", sizes.kv_heads)):
        layer[f"self_attn.{name}_proj.weight"] = (heads * sizes.head_size, sizes.width)
        layer[f"self_attn.{name}_proj.bias"] = (heads * sizes.head_size,)
    return _llama_like(sizes, {"architectures": ["LegatoQwen2"]}, layer)


def _bailing_moe(source: Mapping[str, Any]) -> Architecture:
    expert_width, shared = source["moe_intermediate_size"], source["num_shared_experts"]
    sizes = LlamaConfig.from_transformers({**source, "intermediate_size": expert_width})
    config = {
        "architectures": ["LegatoBailingMoe"],
        "moe_intermediate_size": expert_width,
        "num_experts": source["num_experts"],
        "num_experts_per_tok": source["num_experts_per_tok"],
        "num_shared_experts": shared,
        "norm_topk_prob": source.get("norm_topk_prob", True),
        "first_k_dense_replace": 0,
        "use_bias": False,
        "use_qkv_bias": False,
        "embedding_dropout": 0.0,
    }
    layer: Shapes = {
        "attention.query_key_value.weight": (
            (sizes.heads + 2 * sizes.kv_heads) * sizes.head_size,
            sizes.width,
        ),
        "attention.dense.weight": (sizes.width, sizes.heads * sizes.head_size),
        "mlp.gate.weight": (source["num_experts"], sizes.width),
        **_swiglu("mlp.shared_experts", sizes.width, shared * expert_width),
    }
    for expert in range(source["num_experts"]):
        layer |= _swiglu(f"mlp.experts.{expert}", sizes.width, expert_width)
    return _llama_like(sizes, config, layer)


def _gpt2(source: Mapping[str, Any]) -> Architecture:
    width, layers = source["n_embd"], source["n_layer"]
    ffn_width = source.get("n_inner") or 4 * width
    config = {
        "architectures": ["LegatoGpt2"],
        "model_type": "gpt2",
        "n_layer": layers,
        "n_embd": width,
        "n_head": source["n_head"],
        "n_inner": ffn_width,
    }
    matrices = {
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "mlp.c_fc": (width, ffn_width),
        "mlp.c_proj": (ffn_width, width),
    }
    parts: Shapes = _per_layer("h", layers, {"ln_1": (width,), "ln_2": (width,), **matrices})
    shapes: Shapes = {}
    for name, shape in (parts | {"ln_f": (width,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return Architecture(config, width, shapes)


_ARCHITECTURES: dict[str, Callable[[Mapping[str, Any]], Architecture]] = {
    "qwen2": _qwen2,
    "bailing_moe": _bailing_moe,
    "gpt2": _gpt2,
}
