"""Inputs that both flow heads take: the time, and the latents that came before."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Latents = NDArray[np.float32]


class TimeEmbedding(nn.Module):
    """Embeds the solver's time."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self._features = features
        self.linear_1 = nn.Linear(features, width)
        self.linear_2 = nn.Linear(width, width)

    def forward(self, times: Tensor) -> Tensor:
        """[n] -> [n, width]. The sinusoid is computed in the precision of `times`."""
        half = self._features // 2
        steps = torch.arange(half, dtype=times.dtype, device=times.device)
        angles = 1000 * times[:, None] * torch.exp(steps * (-math.log(10000) / (half - 1)))
        waves = torch.cat([angles.sin(), angles.cos()], dim=-1).to(self.linear_1.weight.dtype)
        embedded: Tensor = self.linear_2(nn.functional.silu(self.linear_1(waves)))
        return embedded


def recent_frames(clip: Latents, made: Latents, frames: int, latent_dim: int) -> Latents:
    """The last VAE frames of the clip's patches followed by the talker's, after zeros if they are too few.

    [patches, latent_width] twice -> [frames, latent_dim]
    """
    parts = [np.zeros((frames, latent_dim), np.float32), clip[-frames:], made[-frames:]]
    return np.concatenate([part.reshape(-1, latent_dim) for part in parts])[-frames:]
