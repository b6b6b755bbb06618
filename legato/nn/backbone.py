"""A transformer that leaves its cache to the caller."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn

from legato.nn.kernels.paged_attention import PagedAttention, PageTable
from legato.nn.kernels.rope import KvCells, RotateAndStore, Rotation

PAGE_SIZE = 32


@dataclass(frozen=True, eq=False)
class PagedKv:
    """One pass over a paged cache: it stores the new positions, and each sees its row up to itself."""

    pool: Tensor  # [layers, 2, pages * PAGE_SIZE, kv_heads, head_size]
    positions: Tensor  # [rows, n] int64
    cells: Tensor  # [rows * n]: where in a layer each new position goes
    table: PageTable


class Attention(Protocol):
    """An attention rule other than a paged cache's, such as a sliding window. It owns any cache."""

    positions: Tensor  # [rows or 1, n] int64

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """q [rows, n, heads, size] and k, v [rows, n, kv_heads, size] give [rows, n, heads * size]."""


class LayerAttention(nn.Module):
    """Attends from a fused projection [rows, n, (heads + 2 * kv_heads) * size] to [rows, n, heads * size]."""

    def __init__(self, layer: int, heads: int, kv_heads: int, head_size: int, *, rotary: bool) -> None:
        super().__init__()
        self._layer = layer
        self.store = RotateAndStore(heads, kv_heads, head_size, rotary=rotary)
        self.attend = PagedAttention(heads, kv_heads, head_size, PAGE_SIZE, causal=True)

    def forward(
        self, qkv: Tensor, attention: PagedKv | Attention, rotation: Rotation | None = None
    ) -> Tensor:
        if not isinstance(attention, PagedKv):
            return attention(self._layer, *self.store(qkv, rotation, None))
        cache = attention.pool[self._layer]
        [q] = self.store(qkv, rotation, KvCells(cache[0], cache[1], attention.cells))
        return self.attend(q, *cache.unflatten(1, (-1, PAGE_SIZE)), attention.table)


@dataclass(frozen=True)
class KvShape:
    """The sizes of a backbone's keys and values for one position."""

    layers: int
    heads: int
    head_size: int


class Backbone(nn.Module, ABC):
    """A causal transformer from embeddings to hidden states, as the native engine runs it."""

    kv: KvShape
    input_width: int

    @abstractmethod
    def forward(self, x: Tensor, attention: PagedKv | Attention) -> Tensor:
        """[rows, n, input_width] to [rows, n, output_width]."""
