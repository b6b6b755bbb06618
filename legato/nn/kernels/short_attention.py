"""Rotary, bidirectional attention within many sequences of a few dozen positions."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from legato.nn.kernels.launch import MIN_DOT, Cost, blocks, launch, nbytes, power_of_two
from legato.nn.kernels.op import Draw, Op

_MOST_QUERIES = 64


class ShortAttention(Op):
    """Applies RoPE and attends: qkv [batch, length, heads + 2 * kv_heads, size] to [batch, length, heads *
    size].

    If only n positions from `first` on ask, `q` is [batch, n, heads, size] and `qkv` holds no queries.
    `turns` is float32 [2, length, *pairs]: cosines, then sines, negated for each pair's first channel.
    `pairs` is [size / 2, 2] if `adjacent_pairs`, and otherwise [2, size / 2].
    """

    def __init__(
        self, heads: int, kv_heads: int, head_size: int, length: int, *, adjacent_pairs: bool
    ) -> None:
        super().__init__()
        self.heads, self.kv_heads, self.head_size, self.length = heads, kv_heads, head_size, length
        self.adjacent_pairs = adjacent_pairs
        self._pair_axis = -1 if adjacent_pairs else -2

    def turns(self, angles: Tensor) -> Tensor:
        """From angles [length, size / 2]."""
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([torch.stack(pair, self._pair_axis) for pair in ((cos, cos), (-sin, sin))])

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        turns = self.turns(draw(self.length, self.head_size // 2, dtype=torch.float32))
        for batch in (2, 64):
            yield draw(batch, self.length, self.heads + 2 * self.kv_heads, self.head_size), turns

    def torch_form(self, qkv: Tensor, turns: Tensor, q: Tensor | None = None, first: int = 0) -> Tensor:
        rotated, v = self._rotate(qkv[:, :, : -self.kv_heads], turns), qkv[:, :, -self.kv_heads :]
        k = rotated[:, :, -self.kv_heads :]
        q = (
            rotated[:, :, : self.heads]
            if q is None
            else self._rotate(q, turns[:, first : first + q.shape[1]])
        )
        mixed = scaled_dot_product_attention(
            q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), enable_gqa=self.heads != self.kv_heads
        )
        return mixed.transpose(1, 2).flatten(2)

    def _rotate(self, x: Tensor, turns: Tensor) -> Tensor:
        cos, sin = turns[:, :, None]
        pairs = x.unflatten(-1, turns.shape[-2:])
        return torch.addcmul(pairs * cos, pairs.flip(self._pair_axis), sin).flatten(-2).to(x.dtype)

    def triton_form(self, qkv: Tensor, turns: Tensor, q: Tensor | None = None, first: int = 0) -> Tensor:
        qkv = qkv.contiguous()
        q = qkv[:, :, : self.heads] if q is None else q.contiguous()
        k, v = qkv[:, :, -2 * self.kv_heads :].chunk(2, 2)
        batch, n, heads, size = q.shape
        mixed = q.new_empty(batch, n, heads * size)
        group, channels = heads // self.kv_heads, max(2 * MIN_DOT, power_of_two(size))
        queries = max(MIN_DOT, min(power_of_two(n * group), _MOST_QUERIES))
        moved = nbytes(q, k, v, mixed) + turns.nbytes // (1 if self.adjacent_pairs else 2)
        launch(
            "short_attention.short_attention",
            (batch * self.kv_heads * blocks(n * group, queries),),
            Cost(moved, 3 * (q.numel() + k.numel()), 4 * q.numel() * self.length),
            q=q,
            k=k,
            v=v,
            turns=turns,
            mixed=mixed,
            q_batch=q.stride(0),
            q_position=q.stride(1),
            kv_batch=k.stride(0),
            kv_position=k.stride(1),
            scale=math.log2(math.e) / math.sqrt(size),
            N=n,
            FIRST=first,
            LENGTH=self.length,
            KV_HEADS=self.kv_heads,
            GROUP=group,
            SIZE=size,
            ADJACENT=self.adjacent_pairs,
            QUERIES=queries,
            KEYS=max(MIN_DOT, power_of_two(self.length)),
            CHANNELS=channels,
        )
        return mixed
