"""The speaker and emotion encoders: each a conformer, whose output a perceiver sums up in a few latents."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import Config, ConformerConfig
from legato.models.indextts2.conformer import Conformer
from legato.nn.weights import Weights, blank_weights, load_module

_HEAD_SIZE = 64
_LAYERS = 2


class PerceiverLayer(nn.Module):
    def __init__(self, width: int, config: ConformerConfig) -> None:
        super().__init__()
        attended, inner = config.attention_heads * _HEAD_SIZE, width * config.perceiver_mult * 2 // 3
        self.to_q = nn.Linear(width, attended, bias=False)
        self.to_kv = nn.Linear(width, 2 * attended, bias=False)
        self.to_out = nn.Linear(attended, width, bias=False)
        self.up, self.down = nn.Linear(width, 2 * inner), nn.Linear(inner, width)

    def forward(self, latents: Tensor, context: Tensor) -> Tensor:
        parts = self.to_q(latents), *self.to_kv(torch.cat([latents, context])).chunk(2, dim=1)
        q, k, v = (part.unflatten(1, (-1, _HEAD_SIZE)).transpose(0, 1) for part in parts)
        latents = latents + self.to_out(F.scaled_dot_product_attention(q, k, v).transpose(0, 1).flatten(1))
        value, gate = self.up(latents).chunk(2, dim=1)
        return latents + self.down(value * F.gelu(gate))


class Perceiver(nn.Module):
    RENAMES = (
        (r"\.(to_q|to_kv|to_out)\.", r".0.\1."),
        (r"\.up\.", ".1.0."),
        (r"\.down\.", ".1.2."),
        (r"\.gamma$", ".norm.gamma"),
    )

    def __init__(self, config: ConformerConfig, count: int, width: int) -> None:
        super().__init__()
        self.latents = nn.Parameter(torch.empty(count, width))
        self.proj_context = nn.Linear(config.output_size, width)
        self.layers = nn.ModuleList(PerceiverLayer(width, config) for _ in range(_LAYERS))
        self.gamma = nn.Parameter(torch.empty(width))

    def forward(self, context: Tensor) -> Tensor:
        """[frames, output_size] to [count, width]."""
        latents: Tensor = self.latents
        context = self.proj_context(context)
        for layer in self.layers:
            latents = layer(latents, context)
        return F.rms_norm(latents, self.gamma.shape, self.gamma, eps=1e-12)


class Conditioning(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        gpt, feature_width = config.gpt, config.semantic_codec.hidden_size
        self.conditioning_encoder = Conformer(gpt.condition_module, feature_width)
        self.perceiver_encoder = Perceiver(gpt.condition_module, gpt.condition_num_latent, gpt.model_dim)
        self.emo_conditioning_encoder = Conformer(gpt.emo_condition_module, feature_width)
        self.emo_perceiver_encoder = Perceiver(gpt.emo_condition_module, 1, feature_width)
        self.emovec_layer = nn.Linear(feature_width, gpt.model_dim)
        self.emo_layer = nn.Linear(gpt.model_dim, gpt.model_dim)

    def speaker(self, features: Tensor) -> Tensor:
        """[frames, feature width] to [latents, model_dim]."""
        return self.perceiver_encoder(self.conditioning_encoder(features))

    def emotion(self, features: Tensor) -> Tensor:
        """[frames, feature width] to [model_dim]."""
        summary = self.emo_perceiver_encoder(self.emo_conditioning_encoder(features))[0]
        return self.emo_layer(self.emovec_layer(summary))


def load_conditioning(config: Config, weights: Weights, device: torch.device) -> Conditioning:
    with blank_weights():
        model = Conditioning(config)
    renames = (*Conformer.RENAMES, *Perceiver.RENAMES)
    return load_module(model, weights, device=device, dtype=torch.float32, renames=renames)
