"""Linear layers whose weights are laid out once for the CPU's matrix kernels.

A plain matmul rearranges its weights on every call. A flow head multiplies a few dozen rows by each matrix,
so that costs about as much as the arithmetic.
"""

from typing import TypeVar

import torch
from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)

# Below this many weights, oneDNN's cost per call outweighs what it saves.
_MIN_WEIGHTS = 1 << 16
_TYPICAL_ROWS = 64


class PackedLinear(nn.Module):
    weight: Tensor
    bias: Tensor | None

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self.register_buffer("weight", packed)
        self.register_buffer("bias", None if linear.bias is None else linear.bias.detach())

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return y


def _worth_packing(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= _MIN_WEIGHTS


def pack_linears(module: Module) -> Module:
    """Replace, in place, each large float32 linear layer that is on an x86 CPU."""
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith(
        "AVX"
    ):
        return module
    for name, child in module.named_children():
        if not isinstance(child, nn.Linear):
            pack_linears(child)
        elif _worth_packing(child.weight):
            module.register_module(name, PackedLinear(child))
    return module


def transpose_linears(module: Module) -> Module:
    """Store each linear layer's matrix as [in, out], which one core streams fastest past a single row."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            layer.weight.data = layer.weight.T.contiguous().T
    return module
