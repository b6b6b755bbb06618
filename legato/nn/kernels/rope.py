"""From a layer's fused projection to rotated queries, and to keys and values in their cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from legato.nn.kernels.launch import Cost, blocks, launch, nbytes, power_of_two, program_elements
from legato.nn.kernels.op import Draw, Op

Rotation = tuple[Tensor, Tensor]
"""Float32 cosines and sines, each [rows or 1, n, 1, head_size]. Channel i turns with i + head_size / 2, and
the first half's angles are negated."""


@dataclass(frozen=True, eq=False)
class KvCells:
    """Where a pass's new keys and values go."""

    keys: Tensor  # [cells, kv_heads, head_size], contiguous
    values: Tensor
    cells: Tensor  # [rows * n] int64


class RotateAndStore(Op):
    """Applies RoPE and writes the KV cache: qkv [rows, n, (heads + 2 * kv_heads) * size] to q, k and v, each
    [rows, n, its heads, size].

    With a `cache`, k and v are written there and only q is returned.
    """

    def __init__(self, heads: int, kv_heads: int, head_size: int, *, rotary: bool) -> None:
        super().__init__()
        self.heads, self.kv_heads, self.head_size, self.rotary = heads, kv_heads, head_size, rotary

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (1, 128):
            angles = draw(rows, 1, 1, self.head_size // 2, dtype=torch.float32)
            angles = torch.cat((-angles, angles), -1)
            keys, values = draw(2, 128, self.kv_heads, self.head_size)
            yield (
                draw(rows, 1, (self.heads + 2 * self.kv_heads) * self.head_size),
                (angles.cos(), angles.sin()) if self.rotary else None,
                KvCells(keys, values, draw.permutation(128)[:rows]),
            )

    def torch_form(self, qkv: Tensor, rotation: Rotation | None, cache: KvCells | None) -> tuple[Tensor, ...]:
        qk, v = qkv.unflatten(-1, (-1, self.head_size)).split((self.heads + self.kv_heads, self.kv_heads), 2)
        if rotation is not None:
            cos, sin = rotation
            qk = torch.addcmul(qk * cos, qk.roll(self.head_size // 2, -1), sin).to(v.dtype)
        q, k = qk.split((self.heads, self.kv_heads), 2)
        if cache is None:
            return q, k, v
        cache.keys.index_copy_(0, cache.cells, k.flatten(0, 1))
        cache.values.index_copy_(0, cache.cells, v.flatten(0, 1))
        return (q,)

    def triton_form(
        self, qkv: Tensor, rotation: Rotation | None, cache: KvCells | None
    ) -> tuple[Tensor, ...]:
        rows, n, _ = qkv.shape
        qkv, size = qkv.contiguous(), self.head_size
        q, k, v = qkv.unflatten(-1, (-1, size)).split((self.heads, self.kv_heads, self.kv_heads), 2)
        moved = 2 * nbytes(k, v)
        cos = sin = None
        if rotation is not None:
            cos, sin = (part.expand(rows, -1, -1, -1).contiguous() for part in rotation)
            q = q.new_empty(q.shape)
            moved += nbytes(q, q) + nbytes(cos, sin) // 2
        if cache is None:
            keys, values, cells = k.new_empty(k.shape), v.new_empty(v.shape), None
        else:
            keys, values, cells = cache.keys, cache.values, cache.cells.contiguous()
        block = max(1, program_elements(qkv) // (power_of_two(self.heads) * power_of_two(size)))
        launch(
            "rope.rotate_and_store",
            (blocks(rows * n, block),),
            Cost(moved + nbytes(cells), flops=3 * (q.numel() + k.numel()) if rotation else 0),
            qkv=qkv,
            cos=cos,
            sin=sin,
            q=q if rotation else None,
            keys=keys,
            values=values,
            cells=cells,
            tokens=rows * n,
            HEADS=self.heads,
            KV_HEADS=self.kv_heads,
            HALF=size // 2,
            TOKENS=block,
            HEAD_BLOCK=power_of_two(self.heads),
            KV_HEAD_BLOCK=power_of_two(self.kv_heads),
            HALF_BLOCK=power_of_two(size // 2),
        )
        return (q, keys, values) if cache is None else (q,)
