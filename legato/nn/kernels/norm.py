"""A transformer's residual add, together with the norm that follows it."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from legato.nn.kernels.launch import Cost, blocks, launch, nbytes, power_of_two, program_elements
from legato.nn.kernels.op import Draw, Op


class AddNorm(Op):
    """Gives `total = x + gate * update`, and `norm(total) * gain + shift`.

    `x` and `update` are [rows, ..., width]. `gain`, `shift` and `gate` are [width], or [rows, 1, width] to
    modulate each row, and have a last stride of 1. All but `x` and `gain` may be None. `centred` makes it a
    layer norm, and otherwise it is an RMS norm.
    """

    def __init__(self, width: int, eps: float, *, centred: bool) -> None:
        super().__init__()
        self.width, self.eps, self.centred = width, eps, centred

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (1, 512):
            shift = draw(self.width) if self.centred else None
            yield draw(rows, self.width), draw(rows, self.width), draw(self.width), shift

    def torch_form(
        self,
        x: Tensor,
        update: Tensor | None,
        gain: Tensor,
        shift: Tensor | None = None,
        gate: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        if update is not None:
            x = x + update if gate is None else torch.addcmul(x, gate, update)
        shape = (self.width,)
        if self.centred and gain.dim() == 1 and (shift is None or shift.dim() == 1):
            return x, functional.layer_norm(x, shape, gain, shift, self.eps)
        norm = functional.layer_norm if self.centred else functional.rms_norm
        normed = (
            norm(x, shape, gain, eps=self.eps) if gain.dim() == 1 else norm(x, shape, eps=self.eps) * gain
        )
        return x, normed if shift is None else normed + shift

    def triton_form(
        self,
        x: Tensor,
        update: Tensor | None,
        gain: Tensor,
        shift: Tensor | None = None,
        gate: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        x = x.contiguous()
        total = None if update is None else torch.empty_like(x)
        normed = torch.empty_like(x)
        rows, columns = x.numel() // self.width, power_of_two(self.width)
        block = max(1, program_elements(x) // columns)
        launch(
            "norm.add_norm",
            (blocks(rows, block),),
            Cost(nbytes(x, update, gain, shift, gate, total, normed), flops=8 * x.numel()),
            x=x,
            update=None if update is None else update.contiguous(),
            gain=gain,
            shift=shift,
            gate=gate,
            total=total,
            normed=normed,
            rows=rows,
            rows_per_batch=rows // max(1, len(x)),
            eps=self.eps,
            GAIN_STRIDE=_batch_stride(gain),
            SHIFT_STRIDE=_batch_stride(shift),
            GATE_STRIDE=_batch_stride(gate),
            WIDTH=self.width,
            CENTRED=self.centred,
            ROWS=block,
            COLUMNS=columns,
            num_warps=4 if columns <= 2048 else 8,
        )
        return x if total is None else total, normed


def _batch_stride(vector: Tensor | None) -> int:
    return 0 if vector is None or vector.numel() == vector.shape[-1] else vector.stride(0)


class Norm(nn.Module):
    """`AddNorm` with learned weights, named as in `nn.RMSNorm` or, if `centred`, `nn.LayerNorm`."""

    def __init__(self, width: int, eps: float, *, centred: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width)) if centred else None
        self.add_norm = AddNorm(width, eps, centred=centred)

    def forward(self, x: Tensor, update: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`x + update`, and its norm."""
        return self.add_norm(x, update, self.weight, self.bias)
