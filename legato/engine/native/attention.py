"""Two kinds of `Attention`: causal over a paged cache, and bidirectional with none."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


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


class FullAttention:
    """Every position sees its whole row."""

    def __init__(self, positions: Tensor) -> None:
        self.positions = positions  # [rows or 1, n]

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend(q, k, v)


class PagedAttention:
    """One forward pass over the KV pool: stores the new positions, and lets each see its row up to itself."""

    def __init__(self, layers: Sequence[Tensor], positions: Tensor, cells: Tensor, pages: Tensor) -> None:
        self.positions = positions  # [rows, n]
        self._layers = layers  # each [pool pages, page size, 2, kv_heads, size]
        self._cells = cells.flatten()  # [rows * n]: where in a layer each new position goes
        self._pages = pages  # [rows, pages]: each row's, in order
        self._biases: dict[int, Tensor] = {}

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        pool = self._layers[layer]
        pool.flatten(0, 1).index_copy_(0, self._cells, torch.stack((k, v), 2).flatten(0, 1))
        cached = pool.index_select(0, self._pages.flatten()).view(len(q), -1, *pool.shape[2:])
        return attend(q, cached[:, :, 0], cached[:, :, 1], self._bias(q.shape[2] // k.shape[2], cached))

    def _bias(self, group: int, cached: Tensor) -> Tensor:
        if group not in self._biases:
            queries = self.positions[:, :, None].expand(-1, -1, group).flatten(1)[:, None, :, None]
            future = torch.arange(cached.shape[1], device=cached.device) > queries
            self._biases[group] = cached.new_zeros(future.shape).masked_fill_(future, -torch.inf)
        return self._biases[group]
