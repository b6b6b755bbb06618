"""From a guided flow's fused projection to its queries, and to a whole page of its cache."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from legato.nn.kernels.launch import Cost, blocks, launch, nbytes, power_of_two
from legato.nn.kernels.op import Draw, Op

_ELEMENTS_PER_PROGRAM = 1024
_ELEMENTS_INTERPRETED = 1 << 13


class StoreBlock(Op):
    """Stores a block's keys and values in their page, and returns its queries: qkv [rows, frames, branches, 3
    * heads * size] to q [rows, frames, branches * heads, size].

    Row i's keys and values go to `store[pages[i]]`, a contiguous [frames, 2, branches * heads, size].
    In each branch only the first head is rotated, channel 2j with 2j + 1, by float32 `cos` and `sin`
    [rows, frames, size], in which the even channels' angles are negated.
    """

    def __init__(self, frames: int, branches: int, heads: int, head_size: int) -> None:
        super().__init__()
        self.frames, self.branches, self.heads, self.head_size = frames, branches, heads, head_size

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (1, 8):
            qkv = draw(rows, self.frames, self.branches, 3 * self.heads * self.head_size)
            cos, sin = draw(2, rows, self.frames, self.head_size, dtype=torch.float32)
            store = draw(8, 2, self.frames, 2, self.branches * self.heads, self.head_size)[:, 1]
            yield qkv, cos, sin, store, draw.permutation(8)[:rows]

    def torch_form(self, qkv: Tensor, cos: Tensor, sin: Tensor, store: Tensor, pages: Tensor) -> Tensor:
        parts = qkv.unflatten(-1, (3, self.heads, -1)).transpose(2, 3)
        parts = parts.clone(memory_format=torch.contiguous_format)  # [rows, frames, 3, branches, heads, size]
        first = parts[:, :, :2, :, 0]
        partners = first.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
        first.copy_(torch.addcmul(first * cos[:, :, None, None], partners, sin[:, :, None, None]))
        parts = parts.flatten(3, 4)
        store.index_copy_(0, pages, parts[:, :, 1:])
        return parts[:, :, 0]

    def triton_form(self, qkv: Tensor, cos: Tensor, sin: Tensor, store: Tensor, pages: Tensor) -> Tensor:
        rows, width = len(qkv), self.heads * self.head_size
        q = qkv.new_empty(rows, self.frames, self.branches * self.heads, self.head_size)
        block = max(
            1, (_ELEMENTS_INTERPRETED if qkv.is_cpu else _ELEMENTS_PER_PROGRAM) // power_of_two(width)
        )
        launch(
            "block_store.store_block",
            (blocks(self.frames * self.branches, block), rows),
            Cost(2 * qkv.nbytes + nbytes(cos, sin, pages), flops=6 * self.branches * cos.numel()),
            qkv=qkv.contiguous(),
            cos=cos.contiguous(),
            sin=sin.contiguous(),
            store=store,
            pages=pages.contiguous(),
            q=q,
            page_stride=store.stride(0),
            FRAMES=self.frames,
            BRANCHES=self.branches,
            WIDTH=width,
            SIZE=self.head_size,
            BLOCK=block,
            COLUMNS=power_of_two(width),
        )
        return q
