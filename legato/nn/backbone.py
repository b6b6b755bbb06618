"""A transformer that leaves its attention, and so its cache, to the caller."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn


class Attention(Protocol):
    """Decides what each position sees, and owns any cache."""

    positions: Tensor  # [rows, n] int64

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """q [rows, n, heads, size] and k, v [rows, n, kv_heads, size] give [rows, n, heads * size]."""


@dataclass(frozen=True)
class KvShape:
    layers: int
    heads: int
    head_size: int


class Backbone(nn.Module, ABC):
    """A causal transformer from embeddings to hidden states, as the native engine runs it."""

    kv: KvShape
    input_width: int

    @abstractmethod
    def forward(self, x: Tensor, attention: Attention) -> Tensor:
        """[rows, n, input_width] to [rows, n, output_width]."""
