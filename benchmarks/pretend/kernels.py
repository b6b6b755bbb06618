"""The kernels that CUDA launches for an operation, and how long each would take on an H100."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

H100_BYTES = 81_559 << 20
BYTES_PER_S = 3.0e12
HALF_FLOPS_PER_S = 600e12
ATTENTION_FLOPS_PER_S = TF32_FLOPS_PER_S = 200e12
FLOAT_FLOPS_PER_S = 45e12
LAUNCH_S = 3e-6
"""What every kernel costs besides its work: the middle of 2 to 4 µs."""

ATTENTION = "scaled_dot_product_attention"
PRODUCTS = {"mm", "addmm", "_addmm_activation", "bmm", "baddbmm", "_grouped_mm", "convolution", ATTENTION}

_NO_KERNEL = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "_unsafe_view"}
_IGNORES_FIRST = {
    *("copy_", "fill_", "zero_"),
    *("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"),
}
_GATHERS = {"embedding", "index_select", "index", "gather"}
_SCATTERS = {"index_copy_", "index_put_", "_index_put_impl_", "index_add_", "scatter_", "scatter_add_"}


@dataclass(frozen=True, slots=True)
class Kernel:
    """One launch, with its traffic and arithmetic."""

    name: str
    nbytes: int
    flops: int = 0
    """In matrix products, convolutions and attention."""
    flops_per_s: float = HALF_FLOPS_PER_S

    @property
    def work_s(self) -> float:
        return max(self.nbytes / BYTES_PER_S, self.flops / self.flops_per_s)


@dataclass(frozen=True)
class Totals:
    """The summed cost of some launches."""

    kernels: float = 0
    flops: float = 0
    nbytes: float = 0
    work_s: float = 0

    @staticmethod
    def of(kernels: Iterable[Kernel]) -> Totals:
        return Totals(*map(sum, zip(*((1, k.flops, k.nbytes, k.work_s) for k in kernels), strict=True)))

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.kernels + other.kernels,
            self.flops + other.flops,
            self.nbytes + other.nbytes,
            self.work_s + other.work_s,
        )

    def __mul__(self, factor: float) -> Totals:
        return Totals(factor * self.kernels, factor * self.flops, factor * self.nbytes, factor * self.work_s)

    def seconds(self, launch_s: float = LAUNCH_S) -> float:
        return self.kernels * launch_s + self.work_s


def kernels_of(
    name: str, args: Sequence[Any], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> tuple[Kernel, ...]:
    """For an operation that is not a view. Each tensor is read or written once, as if no cache helped."""
    if name in _NO_KERNEL or not any(output.numel() for output in outputs):
        return ()
    read, written = [_distinct_bytes(tensor) for tensor in inputs], sum(map(_distinct_bytes, outputs))
    if name in _IGNORES_FIRST:
        read[0] = 0
    elif name in _GATHERS:
        read[0] = min(read[0], written) if name == "embedding" else written
    elif name in _SCATTERS:
        read[0], written = 0, inputs[-1].nbytes
    elif name == "index_fill_":
        read[0], written = 0, written * inputs[1].numel() // inputs[0].shape[args[1]]
    elif name == "_grouped_mm":
        experts = len(inputs[1])
        read[1] = read[1] * min(experts, len(inputs[0])) // experts  # tokens spread evenly over the experts
    if name not in PRODUCTS:
        return (Kernel(name, sum(read) + written),)

    product = Kernel(name, sum(read) + written, _flops(name, args, outputs[0]), rate(name, inputs[0].dtype))
    if name == "convolution" and args[2] is not None:
        return product, Kernel("convolution's bias", 2 * written)  # cuDNN's call does not add it
    return (product,)


def rate(name: str, dtype: torch.dtype) -> float:
    """Floating-point operations a second, as PyTorch's switches now stand."""
    if dtype.itemsize == 2:
        return ATTENTION_FLOPS_PER_S if name == ATTENTION else HALF_FLOPS_PER_S
    convolutions, products = tf32_switches()
    switch = convolutions if name == "convolution" else products
    uses_tf32 = dtype == torch.float32 and name != ATTENTION and switch == "tf32"
    return TF32_FLOPS_PER_S if uses_tf32 else FLOAT_FLOPS_PER_S


def tf32_switches() -> tuple[str, str]:
    return torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision


def _flops(name: str, args: Sequence[Any], output: Tensor) -> int:
    if name == ATTENTION:
        q, k, v = args[:3]
        return 2 * math.prod(q.shape[:-1]) * k.shape[-2] * (q.shape[-1] + v.shape[-1])
    if name == "convolution":
        signal, weight, transposed = args[0], args[1], args[6]
        return 2 * (signal if transposed else output).numel() * math.prod(weight.shape[1:])
    left = args[1] if "add" in name else args[0]
    return 2 * output.numel() * left.shape[-1]


def _distinct_bytes(tensor: Tensor) -> int:
    sizes = (size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride)
    return min(math.prod(sizes) * tensor.itemsize, tensor.untyped_storage().nbytes())
