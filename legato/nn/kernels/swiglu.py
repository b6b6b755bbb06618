"""The gate in the middle of a SwiGLU feed-forward layer."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor
from torch.nn.functional import silu

from legato.nn.kernels.launch import Cost, blocks, launch, nbytes, program_elements
from legato.nn.kernels.op import Draw, Op


class SiluGate(Op):
    """Multiplies the SiLU of the first half by the second half: [..., 2 * width] to [..., width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for rows in (1, 256):
            yield (draw(rows, 2 * self.width),)

    def torch_form(self, gate_up: Tensor) -> Tensor:
        gate, up = gate_up.chunk(2, -1)
        return silu(gate) * up

    def triton_form(self, gate_up: Tensor) -> Tensor:
        gated = gate_up.new_empty(*gate_up.shape[:-1], self.width)
        block = program_elements(gated)
        launch(
            "swiglu.silu_gate",
            (blocks(gated.numel(), block),),
            Cost(nbytes(gate_up, gated), flops=5 * gated.numel()),
            gate_up=gate_up.contiguous(),
            gated=gated,
            rows=gated.numel() // self.width,
            WIDTH=self.width,
            BLOCK=block,
        )
        return gated
