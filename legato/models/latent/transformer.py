"""The bidirectional transformer of a flow head or a patch encoder: many sequences of one short length."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    norm_eps: float
    bias: bool


class Rotation(nn.Module):
    """Rotary position encoding for the positions 0 to `length` - 1, applied in float32."""

    cos: Tensor
    sin: Tensor

    def __init__(self, frequencies: Tensor, length: int, *, adjacent_pairs: bool) -> None:
        super().__init__()
        # A head's channels are viewed as [pairs, 2] or as [2, pairs]; flipping that axis swaps each pair.
        self._pair_axis = -1 if adjacent_pairs else -2
        angles = torch.arange(length, device="cpu")[:, None, None] * frequencies  # [length, 1, pairs]
        cos, sin = angles.cos(), angles.sin()
        self.register_buffer("cos", torch.stack([cos, cos], self._pair_axis), persistent=False)
        self.register_buffer("sin", torch.stack([-sin, sin], self._pair_axis), persistent=False)

    def forward(self, x: Tensor, rows: slice = slice(None)) -> Tensor:
        """[batch, n, heads, head_size], at the positions `rows`."""
        pairs = x.unflatten(-1, self.cos.shape[-2:])
        turned = torch.addcmul(pairs * self.cos[rows], pairs.flip(self._pair_axis), self.sin[rows])
        return turned.flatten(-2).to(x.dtype)


class _Block(nn.Module):
    def __init__(self, shape: Shape, mlp: nn.Module) -> None:
        super().__init__()
        self.shape = shape
        self.attention_norm = nn.RMSNorm(shape.width, shape.norm_eps)
        self.out = nn.Linear(shape.heads * shape.head_size, shape.width, shape.bias)
        self.mlp_norm = nn.RMSNorm(shape.width, shape.norm_eps)
        self.mlp = mlp

    def _heads(self, count: int) -> nn.Linear:
        return nn.Linear(self.shape.width, count * self.shape.head_size, self.shape.bias)

    def _attend_and_mix(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        heard = functional.scaled_dot_product_attention(
            q.transpose(1, 2),
            k.transpose(1, 2),
            v.transpose(1, 2),
            enable_gqa=self.shape.heads != self.shape.kv_heads,
        )
        x = x + self.out(heard.transpose(1, 2).flatten(2))
        mixed: Tensor = x + self.mlp(self.mlp_norm(x))
        return mixed


class _InnerBlock(_Block):
    def __init__(self, shape: Shape, mlp: nn.Module) -> None:
        super().__init__(shape, mlp)
        self.qkv = self._heads(shape.heads + 2 * shape.kv_heads)

    def forward(self, x: Tensor, rotate: Rotation) -> Tensor:
        heads, kv_heads = self.shape.heads, self.shape.kv_heads
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (-1, self.shape.head_size))
        qk, v = qkv.split([heads + kv_heads, kv_heads], dim=2)
        q, k = rotate(qk).split([heads, kv_heads], dim=2)
        return self._attend_and_mix(x, q, k, v)


class _LastBlock(_Block):
    """Rows that nobody reads supply keys and values, and need no query and no MLP."""

    def __init__(self, shape: Shape, mlp: nn.Module) -> None:
        super().__init__(shape, mlp)
        self.q = self._heads(shape.heads)
        self.kv = self._heads(2 * shape.kv_heads)

    def forward(self, x: Tensor, rotate: Rotation, rows: slice) -> Tensor:
        normed = self.attention_norm(x)
        q = self.q(normed[:, rows].contiguous()).unflatten(-1, (-1, self.shape.head_size))
        k, v = self.kv(normed).unflatten(-1, (-1, self.shape.head_size)).chunk(2, dim=2)
        return self._attend_and_mix(x[:, rows], rotate(q, rows), rotate(k), v)


class ShortTransformer(nn.Module):
    def __init__(
        self, shape: Shape, mlp: Callable[[], nn.Module], rotation: Rotation, output_rows: slice
    ) -> None:
        super().__init__()
        self._output_rows = output_rows
        self.rotation = rotation
        self.blocks = nn.ModuleList(_InnerBlock(shape, mlp()) for _ in range(shape.layers - 1))
        self.blocks.append(_LastBlock(shape, mlp()))
        self.norm = nn.RMSNorm(shape.width, shape.norm_eps)

    def forward(self, x: Tensor) -> Tensor:
        """[batch, length, width] -> [batch, output rows, width]"""
        *inner, last = self.blocks
        for block in inner:
            x = block(x, self.rotation)
        normed: Tensor = self.norm(last(x, self.rotation, self._output_rows))
        return normed


def rope_frequencies(head_size: int, theta: float) -> Tensor:
    return theta ** (-torch.arange(0, head_size, 2, device="cpu") / head_size)
