"""The gate in the middle of a WaveNet layer."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from legato.nn.kernels.launch import Cost, blocks, launch, nbytes
from legato.nn.kernels.op import Draw, Op

_BLOCK = 1024


class TanhGate(Op):
    """Multiplies tanh of the first half by sigmoid of the second: [rows, steps, 2 * width] to [rows, steps,
    width].

    Each row first gets its own `bias` [rows, 2 * width], whose last stride is 1.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (2, 8):
            yield draw(rows, 128, 2 * self.width), draw(rows, 2 * self.width)

    def torch_form(self, x: Tensor, bias: Tensor) -> Tensor:
        value, gate = (x + bias[:, None]).chunk(2, -1)
        return value.tanh().mul_(gate.sigmoid())

    def triton_form(self, x: Tensor, bias: Tensor) -> Tensor:
        rows, steps, _ = x.shape
        gated = x.new_empty(rows, steps, self.width)
        launch(
            "tanh_gate.tanh_gate",
            (blocks(steps * self.width, _BLOCK), rows),
            Cost(nbytes(x, bias, gated), flops=12 * gated.numel()),
            x=x.contiguous(),
            bias=bias,
            gated=gated,
            steps=steps,
            BIAS_STRIDE=bias.stride(0),
            WIDTH=self.width,
            BLOCK=_BLOCK,
        )
        return gated
