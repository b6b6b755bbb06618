"""Attention over a cache that is kept in pages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from legato.nn.kernels.launch import MIN_DOT, Cost, blocks, launch, nbytes, power_of_two
from legato.nn.kernels.op import Draw, Op

_MOST_QUERIES = 64
_KEY_TILE_BYTES = 16 << 10
_MASK_ALIGNMENT = 16
"""CUDA's attention kernel copies a mask whose rows are not so aligned."""


@dataclass(eq=False)
class PageTable:
    """What each row of one pass sees. Every layer uses the same."""

    pages: Tensor  # [rows, pages] int64, in order. Any that are beyond a row's length must exist
    lengths: Tensor  # [rows] int64: at least 1

    def __post_init__(self) -> None:
        self.masks: dict[object, Tensor] = {}


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
    """Grouped-query attention, as [rows, n, heads * size].

    q is [rows, n, heads, size], k and v [rows, length, kv_heads, size], and `bias` broadcasts to
    [rows, 1, n * group, length]. A group's heads go in as further queries of the KV head that they share: no
    key is copied for each head, and the fused kernels that take a mask still apply.
    """
    rows, n, heads, size = q.shape
    kv_heads = k.shape[2]
    folded = q.reshape(rows, n, kv_heads, -1, size).transpose(1, 2).flatten(2, 3)
    mixed = scaled_dot_product_attention(folded, k.transpose(1, 2), v.transpose(1, 2), bias)
    return mixed.unflatten(2, (n, -1)).transpose(1, 2).reshape(rows, n, heads * size)


class PagedAttention(Op):
    """Attends over pages where they lie, from q [rows, n, heads, size] to [rows, n, heads * size].

    `keys` and `values` are [pool pages, page_size, kv_heads, size], strided alike. If `causal`, the n queries
    are their row's last positions, and any that lie before its start are padding. `queries` is a typical n.

    The Triton form reads keys where they lie, and none beyond a row's length. The PyTorch form copies every
    page in the table and masks the excess, which therefore must hold no NaN.
    """

    def __init__(
        self, heads: int, kv_heads: int, head_size: int, page_size: int, *, causal: bool, queries: int = 1
    ) -> None:
        super().__init__()
        self.heads, self.kv_heads, self.head_size, self.page_size = heads, kv_heads, head_size, page_size
        self.causal, self.queries = causal, queries

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        pages = 12
        for rows, n in ((1, self.queries), (8, self.queries), (8, max(16, self.queries))):
            keys, values = draw(2, rows * pages, self.page_size, self.kv_heads, self.head_size)
            lengths = (9 - draw.permutation(rows)) * self.page_size - 3
            table = PageTable(draw.permutation(rows * pages).view(rows, pages), lengths)
            yield draw(rows, n, self.heads, self.head_size), keys, values, table

    def torch_form(self, q: Tensor, keys: Tensor, values: Tensor, table: PageTable) -> Tensor:
        pages = table.pages.flatten()
        k, v = (pool.index_select(0, pages).view(len(q), -1, *pool.shape[2:]) for pool in (keys, values))
        return attend(q, k, v, self._mask(q, table))

    def _mask(self, q: Tensor, table: PageTable) -> Tensor:
        n, group = q.shape[1], self.heads // self.kv_heads
        if (n, group) not in table.masks:
            visible = table.lengths[:, None]
            if self.causal and n > 1:
                visible = (visible + torch.arange(1 - n, 1, device=q.device)).clamp(min=1)
                visible = visible[:, :, None].expand(-1, -1, group).flatten(1)
            length = table.pages.shape[1] * self.page_size
            columns = torch.arange(blocks(length, _MASK_ALIGNMENT) * _MASK_ALIGNMENT, device=q.device)
            hidden = columns >= visible[:, None, :, None]
            table.masks[n, group] = q.new_zeros(hidden.shape).masked_fill_(hidden, -math.inf)[..., :length]
        return table.masks[n, group]

    def triton_form(self, q: Tensor, keys: Tensor, values: Tensor, table: PageTable) -> Tensor:
        rows, n, heads, size = q.shape
        assert keys.stride() == values.stride() and keys.stride(3) == q.stride(3) == 1
        mixed = q.new_empty(rows, n, heads * size)
        group, channels = heads // self.kv_heads, max(MIN_DOT, power_of_two(size))
        queries = min(max(MIN_DOT, power_of_two(n * group)), _MOST_QUERIES)
        # A decode step has too few programs to hide a load's latency, so each takes many keys at a time.
        tile_bytes = _KEY_TILE_BYTES if queries == MIN_DOT else _KEY_TILE_BYTES // 2
        cost = Cost(
            nbytes(q, mixed, table.lengths),
            max_keys=table.pages.shape[1] * self.page_size,
            bytes_per_key=rows * 2 * self.kv_heads * size * keys.itemsize,
            dot_flops_per_key=4 * q.numel(),
        )
        launch(
            "paged_attention.paged_attention",
            (self.kv_heads, blocks(n * group, queries), rows),
            cost,
            q=q,
            keys=keys,
            values=values,
            pages=table.pages.contiguous(),
            lengths=table.lengths.contiguous(),
            mixed=mixed,
            n=n,
            table_width=table.pages.shape[1],
            q_row=q.stride(0),
            q_position=q.stride(1),
            q_head=q.stride(2),
            kv_page=keys.stride(0),
            kv_position=keys.stride(1),
            kv_head=keys.stride(2),
            scale=math.log2(math.e) / math.sqrt(size),
            HEADS=heads,
            GROUP=group,
            SIZE=size,
            PAGE=self.page_size,
            CAUSAL=self.causal,
            QUERIES=queries,
            KEYS=min(128, max(MIN_DOT, tile_bytes // (channels * keys.itemsize))),
            CHANNELS=channels,
            num_warps=4,
            num_stages=3,
        )
        return mixed
