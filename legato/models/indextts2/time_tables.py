"""All of the DiT that depends on time alone, worked out once for each Euler step.

The weights read here are a sixth of the DiT, and never reach the device.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from legato.models.indextts2.config import FlowConfig
from legato.nn.weights import Weights

_FREQUENCIES = 128


class TimeTables:
    """Computes the DiT's scales, shifts and gates for every Euler step."""

    def __init__(self, config: FlowConfig, weights: Weights, steps: int) -> None:
        self._config, self._weights = config, weights
        frequencies = torch.exp(-math.log(10_000) * torch.arange(_FREQUENCIES) / _FREQUENCIES)
        angles = 1000 * (torch.arange(steps) / steps)[:, None] * frequencies
        waves = torch.cat([angles.cos(), angles.sin()], dim=1)
        self._time = self._embed("t_embedder", waves, config.DiT.hidden_dim)
        self._head_time = self._embed("t_embedder2", waves, config.wavenet.hidden_dim)

    def norms(self) -> Tensor:
        """[steps, norms, 2, width]: each RMS norm's scale, with its own gain folded in, and its shift."""
        width = self._config.DiT.hidden_dim
        names = [
            f"transformer.layers.{layer}.{norm}"
            for layer in range(self._config.DiT.depth)
            for norm in ("attention_norm", "ffn_norm")
        ]
        rows = []
        for name in (*names, "transformer.norm"):
            scale, shift = self._linear(f"{name}.project_layer", self._time, 2 * width).chunk(2, dim=1)
            rows.append(torch.stack([scale * self._weights.take(f"{name}.norm.weight", (width,)), shift], 1))
        return torch.stack(rows, dim=1)

    def gates(self) -> Tensor:
        """[steps, layers, 2 * head width]: what each WaveNet layer adds before its gate, its own bias too."""
        width, layers = self._config.wavenet.hidden_dim, self._config.wavenet.num_layers
        name, size = "wavenet.cond_layer.conv.conv", 2 * width * layers
        weight = self._weights.take(f"{name}.weight", (size, width, 1)).float()
        bias = self._weights.take(f"{name}.bias", (size,)).float()
        own = [
            self._weights.take(f"wavenet.in_layers.{n}.conv.conv.bias", (2 * width,)) for n in range(layers)
        ]
        return F.linear(self._head_time, weight[..., 0], bias + torch.cat(own)).unflatten(1, (layers, -1))

    def final(self) -> Tensor:
        """[steps, 2, head width]: the last layer norm's scale and shift."""
        size = 2 * self._config.wavenet.hidden_dim
        shift, scale = self._linear("final_layer.adaLN_modulation.1", F.silu(self._time), size).chunk(
            2, dim=1
        )
        return torch.stack([1 + scale, shift], dim=1)

    def _embed(self, name: str, waves: Tensor, width: int) -> Tensor:
        return self._linear(f"{name}.mlp.2", F.silu(self._linear(f"{name}.mlp.0", waves, width)), width)

    def _linear(self, name: str, x: Tensor, width: int) -> Tensor:
        weight = self._weights.take(f"{name}.weight", (width, x.shape[1])).float()
        return F.linear(x.to(weight.device), weight, self._weights.take(f"{name}.bias", (width,)).float())
