"""What a solved block leaves for later ones: keys, values and convolution tails, for every solver step.

A page holds one block. A step writes its blocks' pages before it reads any, layer by layer, so one batch
may hold several consecutive blocks of a segment as well as blocks of other segments.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from legato.models.cosyvoice3.geometry import BLOCK_FRAMES, SOLVER_STEPS
from legato.nn.kernels.paged_attention import PageTable

BRANCHES = 2
"""Guidance runs every frame with and without its conditioning."""
POSITION_CONVS = 2
POSITION_KERNEL = 31


@dataclass(frozen=True)
class PageShape:
    """The sizes of one page of the flow's cache, which holds one solved block."""

    layers: int
    heads: int
    head_size: int
    width: int

    @property
    def kv(self) -> tuple[int, ...]:
        """The branches count as further heads, so that one pass of attention serves both."""
        return (SOLVER_STEPS * self.layers, BLOCK_FRAMES, 2, BRANCHES * self.heads, self.head_size)

    @property
    def tails(self) -> tuple[int, ...]:
        return (SOLVER_STEPS * POSITION_CONVS, POSITION_KERNEL - 1, BRANCHES, self.width)

    def nbytes(self, dtype: torch.dtype) -> int:
        return (math.prod(self.kv) + math.prod(self.tails)) * dtype.itemsize


class FlowCache:
    """The device memory of the flow's pages.

    Allocated once, because graphs hold its address. A CPU commits a page only when it is first written.
    """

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
        previous = table.gather(1, (own_column - 1).clamp(min=0))[:, 0]
        self.kv, self.table = cache.kv, PageTable(table, keys)
        self.own_pages = table[:, -1].clone()  # a view's alignment would vary, and compile a kernel anew
        self._is_first = (own_column == 0)[:, :, None, None]
        self._tails, self._previous_pages = cache.tails, previous

    def extend(self, entry: int, x: Tensor) -> Tensor:
        """Prefix `[rows, frames, branches, width]` with the previous block's tail, and keep this one's.

        The result has a signal for each branch: `[rows * branches, 30 + frames, width]`.
        """
        tails = self._tails[:, entry]
        tails.index_copy_(0, self.own_pages, x[:, 1 - POSITION_KERNEL :])
        tail = tails.index_select(0, self._previous_pages).masked_fill_(self._is_first, 0)
        return torch.cat([tail.transpose(1, 2), x.transpose(1, 2)], dim=2).flatten(0, 1)
