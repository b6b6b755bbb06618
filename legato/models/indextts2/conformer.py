"""The conformer with which the speaker and emotion encoders read w2v-BERT's features, one clip at a time."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import ConformerConfig

_CONV_KERNEL = 15


def _sinusoids(frames: int, width: int, device: torch.device) -> Tensor:
    rates = torch.exp(torch.arange(0, width, 2, device=device) * (-math.log(10_000) / width))
    angles = torch.arange(frames, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class PositionalAttention(nn.Module):
    """Transformer-XL's two score terms, but on absolute positions: it was trained without the shift."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.linear_q, self.linear_k, self.linear_v, self.linear_out = (
            nn.Linear(width, width) for _ in range(4)
        )
        self.linear_pos = nn.Linear(width, width, bias=False)
        self.pos_bias_u = nn.Parameter(torch.empty(heads, width // heads))
        self.pos_bias_v = nn.Parameter(torch.empty(heads, width // heads))

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        heads, size = self.pos_bias_u.shape
        projected = self.linear_q(x), self.linear_k(x), self.linear_v(x), self.linear_pos(positions)
        q, k, v, p = (
            part.view(-1, heads, size).transpose(0, 1) for part in projected
        )  # [heads, frames, size]
        by_position = (q + self.pos_bias_v[:, None]) @ p.mT / math.sqrt(size)
        mixed = F.scaled_dot_product_attention(q + self.pos_bias_u[:, None], k, v, by_position)
        return self.linear_out(mixed.transpose(0, 1).flatten(1))


class Convolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.pointwise_conv1 = nn.Conv1d(width, 2 * width, 1)
        self.depthwise_conv = nn.Conv1d(width, width, _CONV_KERNEL, padding="same", groups=width)
        self.norm = nn.LayerNorm(width)
        self.pointwise_conv2 = nn.Conv1d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.depthwise_conv(F.glu(self.pointwise_conv1(x.T), dim=0)).T
        return self.pointwise_conv2(F.silu(self.norm(x)).T).T


class Block(nn.Module):
    def __init__(self, config: ConformerConfig) -> None:
        super().__init__()
        width, inner = config.output_size, config.linear_units
        self.self_attn = PositionalAttention(width, config.attention_heads)
        self.conv_module = Convolution(width)
        self.feed_forward = nn.ModuleDict({"w_1": nn.Linear(width, inner), "w_2": nn.Linear(inner, width)})
        self.norm_mha, self.norm_conv, self.norm_ff, self.norm_final = (nn.LayerNorm(width) for _ in range(4))

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        x = x + self.self_attn(self.norm_mha(x), positions)
        x = x + self.conv_module(self.norm_conv(x))
        x = x + self.feed_forward["w_2"](F.silu(self.feed_forward["w_1"](self.norm_ff(x))))
        return self.norm_final(x)


class Conformer(nn.Module):
    """A conformer encoder, which halves the frame rate."""

    RENAMES = ((r"\.subsample\.", ".embed.conv.0."), (r"\.project\.", ".embed.out.0."))

    def __init__(self, config: ConformerConfig, input_width: int) -> None:
        super().__init__()
        width = config.output_size
        self.subsample = nn.Conv2d(1, width, 3, stride=2)
        self.project = nn.Linear(width * ((input_width - 1) // 2), width)
        self.encoders = nn.ModuleList(Block(config) for _ in range(config.num_blocks))
        self.after_norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        """[frames, input_width] to [(frames - 1) // 2, output_size]."""
        x = self.project(self.subsample(features[None]).relu_().transpose(0, 1).flatten(1))
        frames, width = x.shape
        x, positions = x * math.sqrt(width), _sinusoids(frames, width, x.device)
        for block in self.encoders:
            x = block(x, positions)
        return self.after_norm(x)
