"""The encoder of Ming's VAE: a reference clip to patches."""

import torch
from torch import Tensor, nn

from legato.errors import ConfigurationError
from legato.models.ming.config import Config
from legato.models.ming.window import WindowAttention, blank_cache
from legato.nn import noise
from legato.nn.llama import FUSED, LlamaStack
from legato.nn.weights import Weights, blank_weights, load_module

POOLING_LAYERS = 4
DEFAULT_LAYERS = 4
"""The makers' code shares one config between the two stacks, so the main one stops after four layers too."""

_POSITIONS_AT_ONCE = 256


class VaeEncoder(nn.Module):
    """Encodes a reference clip as patches of latents."""

    def __init__(self, config: Config, layers: int) -> None:
        super().__init__()
        vae = config.audio_tokenizer_config
        stack = vae.enc_kwargs.backbone
        self._hop = vae.enc_kwargs.input_dim
        self._frame_positions = vae.patch_size
        self._window = stack.window
        self._latent_width = config.latent_width
        self.fc1 = nn.Linear(self._hop, stack.hidden_size, bias=False)
        self.fc2 = nn.Linear(stack.hidden_size, stack.hidden_size)
        self.encoder = LlamaStack(stack.llama(layers))
        self.cls_embed = nn.Parameter(torch.empty(1, 1, stack.hidden_size))
        self.aggregator = LlamaStack(stack.llama(POOLING_LAYERS))
        self.fc3 = nn.Linear(stack.hidden_size, 2 * config.latent_dim)

    def forward(self, audio: Tensor) -> Tensor:
        """Whole patches of audio [samples] to float32 [patches, latent_width].

        The latents are a draw from the posterior. Its noise is fixed, so a clip always gives the same voice.
        """
        x = self._run(self.encoder, self.fc2(self.fc1(audio.to(self.cls_embed).view(-1, self._hop))))
        frames = x.unflatten(0, (-1, self._frame_positions))
        marked = torch.cat([frames, self.cls_embed.expand(len(frames), -1, -1)], dim=1)
        pooled = self._run(self.aggregator, marked.flatten(0, 1)).view_as(marked)[:, -1]
        mean, scale = self.fc3(pooled).float().chunk(2, dim=-1)  # [frames, latent_dim]
        numbers = torch.arange(len(mean), device=mean.device)
        draws = noise.normal(torch.zeros_like(numbers), numbers, mean.shape[1])
        return torch.addcmul(mean, nn.functional.softplus(scale) + 1e-4, draws).view(-1, self._latent_width)

    def _run(self, stack: LlamaStack, x: Tensor) -> Tensor:
        """[positions, width], in slices so that time and memory grow only with the clip's length."""
        cache, outputs = blank_cache(stack.config, self._window, x), []
        for start in range(0, len(x), _POSITIONS_AT_ONCE):
            part = x[None, start : start + _POSITIONS_AT_ONCE]
            attention = WindowAttention(cache, torch.tensor([start], device=x.device), part.shape[1])
            outputs.append(stack(part, attention)[0])
            cache = attention.next_cache()
        return torch.cat(outputs)


def load_encoder(
    config: Config, weights: Weights, device: torch.device, dtype: torch.dtype, layers: int = DEFAULT_LAYERS
) -> VaeEncoder:
    stored = config.audio_tokenizer_config.enc_kwargs.backbone.num_hidden_layers
    weights = weights.under("audio.encoder.")
    if layers > stored:
        raise ConfigurationError(f"vae_encoder_layers is {layers}, but this model's encoder has {stored}")
    with blank_weights():
        encoder = VaeEncoder(config, layers)
    weights.ignore(
        "norm.*", "*.embed_tokens.weight", *(f"encoder.layers.{n}.*" for n in range(layers, stored))
    )
    return load_module(encoder, weights, device=device, dtype=dtype, fused=FUSED)
