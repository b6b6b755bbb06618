"""`legato.nn.noise` in one kernel instead of two dozen."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from legato.nn import noise
from legato.nn.kernels.launch import Cost, blocks, launch, nbytes
from legato.nn.kernels.op import Draw, Op

_BLOCK = 1024


class Uniform(Op):
    """`noise.uniform`, bit for bit, of `keys` [rows, 2]: each row's seed and position."""

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (1, 16):
            yield draw.permutation(2 * rows).view(rows, 2) * -(3**35), 4000, 1

    def torch_form(self, keys: Tensor, width: int, salt: int = 0) -> Tensor:
        return noise.uniform(keys[:, 0], keys[:, 1], width, salt)

    def triton_form(self, keys: Tensor, width: int, salt: int = 0) -> Tensor:
        draws = keys.new_empty(len(keys), width, dtype=torch.float32)
        launch(
            "noise.uniform",
            (len(keys), blocks(width, _BLOCK)),
            Cost(nbytes(keys, draws), flops=16 * draws.numel()),
            keys=keys.contiguous(),
            draws=draws,
            WIDTH=width,
            SALT=salt,
            BLOCK=_BLOCK,
        )
        return draws
