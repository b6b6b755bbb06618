"""Ming's language model, Qwen2 or Bailing MoE: loaded for the native engine, or named for vLLM."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from legato.engine.head import StockBackbone
from legato.models.ming.config import Config
from legato.models.ming.experts import Experts, has_grouped_kernel
from legato.nn.checkpoint import read_json
from legato.nn.llama import FUSED, LlamaStack
from legato.nn.weights import Weights, blank_weights, load_module

PREFIX = "model.model."

_MOE_RENAMES = [
    (r"self_attn\.qkv_proj", "attention.query_key_value"),
    (r"self_attn\.o_proj", "attention.dense"),
]


def embedding_key(config: Config) -> str:
    return PREFIX + ("word_embeddings.weight" if config.is_moe else "embed_tokens.weight")


def stock_backbone(config: Config, folder: Path) -> StockBackbone:
    return StockBackbone(
        architecture="bailing_moe" if config.is_moe else "qwen2",
        config=read_json(folder / "config.json")["llm_config"],
        files=[folder],
        prefix=PREFIX,
    )


def load_backbone(config: Config, weights: Weights, device: torch.device, dtype: torch.dtype) -> LlamaStack:
    # Speech samples no tokens, and routes every position through the text gate.
    weights.ignore("model.lm_head.weight", "*.mlp.audio_gate.weight", "*.mlp.image_gate.weight")
    weights = weights.under(PREFIX)
    if not config.is_moe:
        with blank_weights():
            dense = LlamaStack(config.backbone)
        return load_module(dense, weights, device=device, dtype=dtype, fused=FUSED)

    with blank_weights():
        moe = LlamaStack(
            config.backbone, mlp=partial(Experts, config.llm_config, has_grouped_kernel(device, dtype))
        )
    derived: dict[str, Callable[[], Tensor]] = {}
    width = config.backbone.width
    inner = config.llm_config.moe_intermediate_size
    count = config.llm_config.num_experts
    for layer in range(config.backbone.layers):
        stack = partial(_stack_experts, weights.under(f"layers.{layer}.mlp.experts."), count, device, dtype)
        derived[f"layers.{layer}.mlp.gate_up"] = partial(stack, ("gate_proj", "up_proj"), (inner, width))
        derived[f"layers.{layer}.mlp.down"] = partial(stack, ("down_proj",), (width, inner))
    return load_module(
        moe, weights, device=device, dtype=dtype, renames=_MOE_RENAMES, fused=FUSED, derived=derived
    )


def _stack_experts(
    weights: Weights,
    count: int,
    device: torch.device,
    dtype: torch.dtype,
    parts: Sequence[str],
    shape: tuple[int, int],
) -> Tensor:
    """Joined on the device, so that the host does not copy 30 GB first."""
    stacked = torch.empty(count * len(parts), *shape, device=device, dtype=dtype)
    for matrix, (expert, part) in zip(stacked, product(range(count), parts), strict=True):
        matrix.copy_(weights.take(f"{expert}.{part}.weight", shape))
    return stacked.view(count, -1, shape[1])
