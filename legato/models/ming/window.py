"""Sliding-window attention over a signal that arrives in slices, for the VAE's transformers."""

import torch
from torch import Tensor
from torch.nn import functional

from legato.nn.llama import LlamaConfig


def blank_cache(config: LlamaConfig, window: int, like: Tensor) -> Tensor:
    """[1, layers, 2 * kv_heads, window - 1, head_size]: each layer's latest keys, then values."""
    return like.new_zeros(1, config.layers, 2 * config.kv_heads, window - 1, config.head_size)


class WindowAttention:
    """Sliding-window attention for one pass of `count` positions from `start` [rows]. Negative positions are
    padding, which no other sees."""

    def __init__(self, cache: Tensor, start: Tensor, count: int) -> None:
        past = cache.shape[3]
        keys = start[:, None] + torch.arange(-past, count, device=start.device)  # [rows, past + count]
        self.positions = keys[:, past:]
        distance = self.positions[:, :, None] - keys[:, None]
        visible = (distance == 0) | ((distance > 0) & (distance <= past) & (keys[:, None] >= 0))
        self._bias = torch.zeros_like(visible, dtype=cache.dtype).masked_fill_(~visible, -torch.inf)[:, None]
        self._cache = cache
        self._kept: list[Tensor] = []

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        count, groups = q.shape[1], q.shape[2] // k.shape[2]
        joined = torch.cat([self._cache[:, layer], torch.cat([k, v], dim=2).transpose(1, 2)], dim=2)
        self._kept.append(joined[:, :, count:])
        # The heads that share a key become further rows of queries: with a mask, no fused kernel groups them.
        if self._bias.shape[2] != groups * count:
            self._bias = self._bias.repeat(1, 1, groups, 1)
        queries = q.transpose(1, 2).reshape(len(q), k.shape[2], groups * count, -1)
        keys, values = joined.chunk(2, dim=1)
        heard = functional.scaled_dot_product_attention(queries, keys, values, self._bias)
        return heard.unflatten(2, (groups, count)).permute(0, 3, 1, 2, 4).flatten(2)

    def next_cache(self) -> Tensor:
        return torch.stack(self._kept, dim=1)
