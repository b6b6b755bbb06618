"""The bidirectional transformer of a flow head or a patch encoder: many sequences of one short length."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from legato.nn.kernels.norm import Norm
from legato.nn.kernels.short_attention import ShortAttention


@dataclass(frozen=True)
class Shape:
    """The sizes of a `ShortTransformer`."""

    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    norm_eps: float
    bias: bool
    length: int
    adjacent_pairs: bool
    """Whether RoPE turns each channel with its neighbour, rather than with the one half a head on."""


class _Block(nn.Module):
    """Input and output are both `x + update`: the next norm does the adding."""

    def __init__(self, shape: Shape, mlp: nn.Module) -> None:
        super().__init__()
        self.shape = shape
        self.attention_norm = Norm(shape.width, shape.norm_eps)
        self.attend = ShortAttention(
            shape.heads, shape.kv_heads, shape.head_size, shape.length, adjacent_pairs=shape.adjacent_pairs
        )
        self.out = nn.Linear(shape.heads * shape.head_size, shape.width, shape.bias)
        self.mlp_norm = Norm(shape.width, shape.norm_eps)
        self.mlp = mlp

    def _projection(self, heads: int) -> nn.Linear:
        return nn.Linear(self.shape.width, heads * self.shape.head_size, self.shape.bias)

    def _heads(self, projected: Tensor) -> Tensor:
        return projected.unflatten(-1, (-1, self.shape.head_size))

    def _mix(self, x: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
        x, normed = self.mlp_norm(x, self.out(heard))
        return x, self.mlp(normed)


class _InnerBlock(_Block):
    def __init__(self, shape: Shape, mlp: nn.Module) -> None:
        super().__init__(shape, mlp)
        self.qkv = self._projection(shape.heads + 2 * shape.kv_heads)

    def forward(self, x: Tensor, update: Tensor | None, turns: Tensor) -> tuple[Tensor, Tensor]:
        x, normed = self.attention_norm(x, update)
        return self._mix(x, self.attend(self._heads(self.qkv(normed)), turns))


class _LastBlock(_Block):
    """Rows that nobody reads supply keys and values, and need no query and no MLP."""

    def __init__(self, shape: Shape, mlp: nn.Module) -> None:
        super().__init__(shape, mlp)
        self.q = self._projection(shape.heads)
        self.kv = self._projection(2 * shape.kv_heads)

    def forward(self, x: Tensor, update: Tensor | None, turns: Tensor, rows: slice) -> tuple[Tensor, Tensor]:
        x, normed = self.attention_norm(x, update)
        q, first = self._heads(self.q(normed[:, rows].contiguous())), range(self.shape.length)[rows].start
        return self._mix(x[:, rows], self.attend(self._heads(self.kv(normed)), turns, q, first))


class ShortTransformer(nn.Module):
    """A bidirectional transformer over sequences of one fixed length."""

    turns: Tensor

    def __init__(
        self, shape: Shape, mlp: Callable[[], nn.Module], frequencies: Tensor, output_rows: slice
    ) -> None:
        super().__init__()
        self._output_rows = output_rows
        self.blocks = nn.ModuleList(_InnerBlock(shape, mlp()) for _ in range(shape.layers - 1))
        self.blocks.append(last := _LastBlock(shape, mlp()))
        self.norm = Norm(shape.width, shape.norm_eps)
        angles = torch.arange(shape.length, device="cpu")[:, None] * frequencies
        self.register_buffer("turns", last.attend.turns(angles), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """[batch, length, width] -> [batch, output rows, width]"""
        *inner, last = self.blocks
        update = None
        for block in inner:
            x, update = block(x, update, self.turns)
        return self.norm(*last(x, update, self.turns, self._output_rows))[1]


def rope_frequencies(head_size: int, theta: float) -> Tensor:
    return theta ** (-torch.arange(0, head_size, 2, device="cpu") / head_size)
