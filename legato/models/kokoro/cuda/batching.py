"""Gathers passages of different lengths into a padded batch, of one of a few shapes.

Each shape has a CUDA graph of its own, or at least convolution plans that cuDNN must first work out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from legato.nn.ladders import ladder, rung

Item = TypeVar("Item")


def padded_length(length: int) -> int:
    """32, 64, 96, 128, 192, 256, 384 and so on."""
    step = max(32, (1 << (length - 1).bit_length()) // 4)
    return length + -length % step


@dataclass(frozen=True)
class BatchLimits:
    """The largest batch. A single passage may be longer, and then runs alone."""

    rows: int
    area: int
    """Rows times their length, with the padding of both."""

    def padded_rows(self, rows: int) -> int:
        return rung(ladder(self.rows), rows)

    def choose(self, lengths: Mapping[Item, int]) -> list[Item]:
        """The first item, which is the most urgent, and each later one that still fits beside it."""
        chosen, longest = list[Item](), 0
        for item, length in lengths.items():
            if len(chosen) == self.rows:
                break
            if (
                not chosen
                or self.padded_rows(len(chosen) + 1) * padded_length(max(longest, length)) <= self.area
            ):
                chosen.append(item)
                longest = max(longest, length)
        return chosen

    def shapes(self) -> Iterator[tuple[int, int]]:
        """The padded rows and length of every batch that fits."""
        for rows in ladder(self.rows):
            length = 0
            while rows * (length := padded_length(length + 1)) <= self.area:
                yield rows, length


def stacked(arrays: Sequence[NDArray[Any]], rows: int, length: int) -> Tensor:
    """`[rows, length, ...]` on the host, with zeros after each array and in the spare rows."""
    batch = np.zeros((rows, length, *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(batch, arrays, strict=False):
        row[: len(array)] = array
    return torch.from_numpy(batch)


def lengths_of(arrays: Sequence[NDArray[Any]], rows: int) -> Tensor:
    """`[rows]` on the host. A spare row counts as one step long, so that its mean is a number."""
    return torch.tensor([*map(len, arrays), *[1] * (rows - len(arrays))])


def mask_of(lengths: Tensor, steps: int) -> Tensor:
    """Float32 `[rows, steps, 1]`: 1 within each row's length, and 0 in its padding."""
    return (torch.arange(steps, device=lengths.device) < lengths[:, None]).float()[..., None]
