"""Launches a Triton kernel through PyTorch's dispatcher, with a statement of what it costs.

So a dispatch mode sees a kernel as it sees any other operation, and on `meta` tensors nothing runs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

Argument = Tensor | int | float | bool | None
MIN_DOT = 16
"""The least size that `tl.dot` compiles for, on each side."""
GPU_ELEMENTS = 1024
_INTERPRETED_ELEMENTS = 16_384

_LIBRARY = torch.library.Library("legato", "DEF")
_LIBRARY.define(
    "launch(str kernel, int[] grid, int[] cost, str[] names, Tensor(a!)?[] tensors, Scalar[] numbers) -> ()"
)
LAUNCH = torch.ops.legato.launch.default


@dataclass(frozen=True)
class Cost:
    """Bytes of device memory read plus bytes written, each counted once, and floating-point operations."""

    bytes: int
    flops: int = 0
    """Elementwise, in float32."""
    dot_flops: int = 0
    """In matrix products, in the tensors' dtype."""
    max_keys: int = 0
    """How much of a cache is read is known only on the device: the kernel's `lengths`, at most this."""
    bytes_per_key: int = 0
    dot_flops_per_key: int = 0

    def at(self, keys: float | None = None) -> "Cost":
        """The whole cost if rows see this many keys on average. By default, as many as they can."""
        keys = self.max_keys if keys is None else min(keys, self.max_keys)
        return Cost(
            self.bytes + round(keys * self.bytes_per_key),
            self.flops,
            self.dot_flops + round(keys * self.dot_flops_per_key),
        )


@dataclass(frozen=True, eq=False)
class Launch:
    """One launch of a Triton kernel, as the cost model and the tests see it."""

    kernel: str
    """`module.function`, in `legato.nn.kernels.triton`."""
    grid: tuple[int, ...]
    cost: Cost
    arguments: Mapping[str, Argument]

    @staticmethod
    def of(
        kernel: str,
        grid: Sequence[int],
        cost: Sequence[int],
        names: Sequence[str],
        tensors: Sequence[Tensor | None],
        numbers: Sequence[int | float | bool],
    ) -> "Launch":
        """From the arguments with which a dispatch mode sees `LAUNCH`."""
        return Launch(kernel, tuple(grid), Cost(*cost), dict(zip(names, [*tensors, *numbers], strict=True)))

    @property
    def function(self) -> Any:
        module, _, name = self.kernel.partition(".")
        return getattr(import_module(f"legato.nn.kernels.triton.{module}"), name)


def launch(kernel: str, grid: Sequence[int], cost: Cost, /, **arguments: Argument) -> None:
    """`arguments` are the kernel's own, and `num_warps` or `num_stages`."""
    tensors = {name: value for name, value in arguments.items() if not isinstance(value, int | float)}
    numbers = {name: value for name, value in arguments.items() if name not in tensors}
    if all(grid):
        LAUNCH(kernel, grid, astuple(cost), [*tensors, *numbers], [*tensors.values()], [*numbers.values()])


def nbytes(*tensors: Tensor | None) -> int:
    return sum(tensor.nbytes for tensor in tensors if tensor is not None)


def program_elements(tensor: Tensor) -> int:
    """How much of an elementwise job one program takes. The interpreter's time goes by programs."""
    return _INTERPRETED_ELEMENTS if tensor.is_cpu else GPU_ELEMENTS


def blocks(count: int, block: int) -> int:
    return -(-count // block)


def power_of_two(count: int) -> int:
    """The least that holds `count`: Triton's blocks come in no other sizes."""
    return 1 << (count - 1).bit_length()


@torch.library.impl(_LIBRARY, "launch", "CUDA")
def _compiled(*flat: Any) -> None:
    call = Launch.of(*flat)
    device = next(value.device for value in call.arguments.values() if isinstance(value, Tensor))
    # Triton launches on the thread's current device, and a worker thread's is the first.
    with torch.cuda.device(device):
        call.function[call.grid](**call.arguments)


@torch.library.impl(_LIBRARY, "launch", "CPU")
def _interpreted(*flat: Any) -> None:
    from legato.nn.kernels.triton.interpreter import interpret

    call = Launch.of(*flat)
    interpret(call.function, call.grid, call.arguments)


@torch.library.impl(_LIBRARY, "launch", "Meta")
def _shapes_only(*flat: Any) -> None:
    pass
