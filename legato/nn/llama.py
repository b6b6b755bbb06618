"""The Llama and Qwen2 transformer, from embeddings to normed hidden states."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from legato.errors import ConfigurationError
from legato.nn.backbone import Attention, Backbone, KvShape, LayerAttention, PagedKv
from legato.nn.kernels.norm import Norm
from legato.nn.kernels.rope import Rotation
from legato.nn.kernels.swiglu import SiluGate
from legato.nn.linear import Linear

FUSED = {"qkv_proj": ("q_proj", "k_proj", "v_proj"), "gate_up_proj": ("gate_proj", "up_proj")}
"""For `load_module`: our matrices that checkpoints store in parts."""


@dataclass(frozen=True)
class LlamaConfig:
    """The sizes of a Llama or Qwen2 transformer."""

    layers: int
    width: int
    ffn_width: int
    heads: int
    kv_heads: int
    head_size: int
    norm_eps: float
    rope_theta: float | None
    """None leaves positions unencoded."""
    rope_factors: tuple[float, ...] | None = None
    """LongRoPE: what each frequency is divided by."""
    qkv_bias: bool = False

    @staticmethod
    def from_transformers(config: Mapping[str, Any], *, qkv_bias: bool = True) -> LlamaConfig:
        """From a `config.json` with plain RoPE. Qwen2 has the bias without saying so."""
        try:
            heads = config["num_attention_heads"]
            return LlamaConfig(
                layers=config["num_hidden_layers"],
                width=config["hidden_size"],
                ffn_width=config["intermediate_size"],
                heads=heads,
                kv_heads=config.get("num_key_value_heads") or heads,
                head_size=config.get("head_dim") or config["hidden_size"] // heads,
                norm_eps=config["rms_norm_eps"],
                rope_theta=config.get("rope_theta") or config["rope_parameters"]["rope_theta"],
                qkv_bias=qkv_bias,
            )
        except KeyError as error:
            raise ConfigurationError(f"the backbone's config.json lacks {error}") from error


@cache
def _frequencies(config: LlamaConfig, device: torch.device) -> Tensor:
    """[head_size], negated in the first half so that the sines carry their sign. Always float32."""
    assert config.rope_theta is not None
    exponents = torch.arange(0, config.head_size, 2, device="cpu").float() / config.head_size
    half = 1 / config.rope_theta**exponents
    if config.rope_factors is not None:
        half = half / torch.tensor(config.rope_factors, device="cpu")
    return torch.cat((-half, half)).to(device)


class SwiGlu(nn.Module):
    """The SwiGLU feed-forward layer."""

    def __init__(self, width: int, ffn_width: int) -> None:
        super().__init__()
        self.gate_up_proj = Linear(width, 2 * ffn_width, bias=False)
        self.gate = SiluGate(ffn_width)
        self.down_proj = Linear(ffn_width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(self.gate(self.gate_up_proj(x)))


class SelfAttention(nn.Module):
    def __init__(self, config: LlamaConfig, layer: int) -> None:
        super().__init__()
        channels = (config.heads + 2 * config.kv_heads) * config.head_size
        self.qkv_proj = Linear(config.width, channels, bias=config.qkv_bias)
        self.mix = LayerAttention(
            layer, config.heads, config.kv_heads, config.head_size, rotary=config.rope_theta is not None
        )
        self.o_proj = Linear(config.heads * config.head_size, config.width, bias=False)

    def forward(self, x: Tensor, attention: PagedKv | Attention, rotation: Rotation | None) -> Tensor:
        return self.o_proj(self.mix(self.qkv_proj(x), attention, rotation))


class LlamaLayer(nn.Module):
    def __init__(self, config: LlamaConfig, layer: int, mlp: nn.Module) -> None:
        super().__init__()
        self.input_layernorm = Norm(config.width, config.norm_eps)
        self.self_attn = SelfAttention(config, layer)
        self.post_attention_layernorm = Norm(config.width, config.norm_eps)
        self.mlp = mlp

    def forward(
        self, x: Tensor, update: Tensor | None, attention: PagedKv | Attention, rotation: Rotation | None
    ) -> tuple[Tensor, Tensor]:
        """Input and output are both `x + update`: the next norm does the adding."""
        x, normed = self.input_layernorm(x, update)
        x, normed = self.post_attention_layernorm(x, self.self_attn(normed, attention, rotation))
        return x, self.mlp(normed)


class LlamaStack(Backbone):
    """The transformer's layers and final norm.

    `first_layer` numbers the layers of a stack that shares its KV pool with an earlier one.
    """

    def __init__(
        self, config: LlamaConfig, first_layer: int = 0, mlp: Callable[[], nn.Module] | None = None
    ) -> None:
        super().__init__()
        self.config = config
        self.kv = KvShape(first_layer + config.layers, config.kv_heads, config.head_size)
        self.input_width = config.width
        self.layers = nn.ModuleList(
            LlamaLayer(config, first_layer + number, mlp() if mlp else SwiGlu(config.width, config.ffn_width))
            for number in range(config.layers)
        )
        self.norm = Norm(config.width, config.norm_eps)

    def rotation(self, positions: Tensor) -> Rotation | None:
        if self.config.rope_theta is None:
            return None
        angles = positions[:, :, None, None] * _frequencies(self.config, positions.device)
        return angles.cos(), angles.sin()

    def forward(self, x: Tensor, attention: PagedKv | Attention) -> Tensor:
        rotation = self.rotation(attention.positions)
        update = None
        for layer in self.layers:
            x, update = layer(x, update, attention, rotation)
        return self.norm(x, update)[1]
