"""What a solved block leaves for later ones: keys, values and convolution tails, for every solver step.

A page holds one block. A step writes its blocks' pages before it reads any, layer by layer, so one batch
may hold several consecutive blocks of a stream as well as blocks of other streams.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from legato.models.cosyvoice3.geometry import BLOCK_FRAMES, SOLVER_STEPS

BRANCHES = 2
"""Guidance runs every frame with and without its conditioning."""
POSITION_CONVS = 2
POSITION_KERNEL = 31


@dataclass(frozen=True)
class PageShape:
    layers: int
    heads: int
    head_size: int
    width: int

    @property
    def kv(self) -> tuple[int, ...]:
        """The branches count as further heads, so that gathered pages are ready for attention."""
        return (SOLVER_STEPS * self.layers, BLOCK_FRAMES, 2, BRANCHES * self.heads, self.head_size)

    @property
    def tails(self) -> tuple[int, ...]:
        return (SOLVER_STEPS * POSITION_CONVS, POSITION_KERNEL - 1, BRANCHES, self.width)

    def nbytes(self, dtype: torch.dtype) -> int:
        return (math.prod(self.kv) + math.prod(self.tails)) * dtype.itemsize


class FlowCache:
    """Allocated once, because graphs hold its address. A CPU commits a page only when it is first written."""

    def __init__(self, shape: PageShape, pages: int, device: torch.device, dtype: torch.dtype) -> None:
        self.kv = torch.empty((pages, *shape.kv), device=device, dtype=dtype)
        self.tails = torch.empty((pages, *shape.tails), device=device, dtype=dtype)


class Past:
    """One batch's view of the cache.

    `table` is `[rows, pages]`: the pages that a row attends to, in order and ending with its own, which is
    repeated as padding. The first `keys[row]` frames of them are real.
    """

    def __init__(self, cache: FlowCache, table: Tensor, keys: Tensor) -> None:
        own_column = (keys[:, None] - 1) // BLOCK_FRAMES
        own = table[:, -1]
        previous = table.gather(1, (own_column - 1).clamp(min=0))[:, 0]
        self._is_first = (own_column == 0)[:, :, None, None]

        self._kv, self._tails = cache.kv.flatten(0, 1), cache.tails.flatten(0, 1)
        self._own_kv, self._seen_kv = _entries(cache.kv, own), _entries(cache.kv, table.flatten())
        self._own_tail, self._previous_tail = _entries(cache.tails, own), _entries(cache.tails, previous)

        # CUDA's attention kernel copies a mask whose rows are not aligned: here, once instead of per layer.
        length = table.shape[1] * BLOCK_FRAMES
        padding = torch.arange(math.ceil(length / 16) * 16, device=keys.device) >= keys[:, None, None, None]
        bias = torch.zeros_like(padding, dtype=cache.kv.dtype).masked_fill_(padding, -math.inf)
        self._bias = bias[..., :length]

    def extend(self, entry: int, x: Tensor) -> Tensor:
        """Prefix `[rows, frames, branches, width]` with the previous block's tail, and keep this one's."""
        self._tails.index_copy_(0, self._own_tail[entry], x[:, 1 - POSITION_KERNEL :])
        tail = self._tails.index_select(0, self._previous_tail[entry]).masked_fill_(self._is_first, 0)
        return torch.cat([tail, x], dim=1)

    def attend(self, entry: int, qkv: Tensor) -> Tensor:
        """`[rows, frames, branches, 3, heads, size]` to `[rows, frames, branches, heads * size]`."""
        rows = len(qkv)
        qkv = qkv.transpose(2, 3).flatten(3, 4)  # [rows, frames, 3, branches * heads, size]
        self._kv.index_copy_(0, self._own_kv[entry], qkv[:, :, 1:])
        seen = self._kv.index_select(0, self._seen_kv[entry]).view(rows, -1, *self._kv.shape[2:])
        key, value = seen.permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(qkv[:, :, 0].transpose(1, 2), key, value, self._bias)
        return mixed.transpose(1, 2).reshape(rows, BLOCK_FRAMES, BRANCHES, -1)


def _entries(store: Tensor, pages: Tensor) -> Tensor:
    """`[entries, len(pages)]`: where each page keeps each entry, with the store's first two axes merged."""
    per_page = store.shape[1]
    return pages * per_page + torch.arange(per_page, device=pages.device)[:, None]
